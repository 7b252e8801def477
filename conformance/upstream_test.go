package conformance

import (
	"context"
	"fmt"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	listers "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

func init() { klog.SetLogger(logr.Discard()) }

// upstream is the real kube-scheduler. Its informers never run: objects go
// straight into their stores and its cache, so each change holds at once.
type upstream struct {
	*scheduler.Scheduler
	tb        testing.TB
	ctx       context.Context
	stop      context.CancelFunc
	log       klog.Logger
	informers informers.SharedInformerFactory
	snapshot  *cache.Snapshot
	evictions *evictions
}

// newUpstream returns kube-scheduler's own error for a configuration that it refuses.
func newUpstream(tb testing.TB, configuration []byte, percentageOfNodesToScore int32) (*upstream, error) {
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode(configuration, nil, nil)
	if err != nil {
		return nil, err
	}
	settings := decoded.(*config.KubeSchedulerConfiguration)
	if err := validation.ValidateKubeSchedulerConfiguration(settings); err != nil {
		return nil, err
	}
	client := fake.NewClientset()
	u := &upstream{tb: tb, log: logr.Discard(), informers: informers.NewSharedInformerFactory(client, 0), snapshot: cache.NewEmptySnapshot()}
	u.ctx, u.stop = context.WithCancel(tb.Context())
	u.Scheduler, err = scheduler.New(u.ctx, client, u.informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(settings.Profiles...),
		scheduler.WithPercentageOfNodesToScore(&percentageOfNodesToScore),
		scheduler.WithNodeInfoSnapshot(u.snapshot))
	if err != nil {
		u.stop()
		return nil, err
	}
	for _, profile := range u.Profiles {
		profile.SetPodNominator(nominator{u.SchedulingQueue, u.informers.Core().V1().Pods().Lister()})
	}
	u.evictions = watchEvictions(u.Profiles, percentageOfNodesToScore == 100)
	return u, nil
}

// A nominator finds nominated pods in the informer's store. Upstream's looks in its queue, which these tests leave empty.
type nominator struct {
	fwk.PodNominator
	pods listers.PodLister
}

func (n nominator) NominatedPodsForNode(node string) (nominees []fwk.PodInfo) {
	for _, named := range n.PodNominator.NominatedPodsForNode(node) {
		if pod, err := n.pods.Pods(named.GetPod().Namespace).Get(named.GetPod().Name); err == nil {
			info, _ := framework.NewPodInfo(pod)
			nominees = append(nominees, info)
		}
	}
	return nominees
}

func (u *upstream) must(err error) {
	if err != nil {
		u.tb.Helper()
		u.tb.Fatal(err)
	}
}

func (u *upstream) store(obj randomcluster.Object) toolscache.Store {
	core, apps, storage := u.informers.Core().V1(), u.informers.Apps().V1(), u.informers.Storage().V1()
	var typed interface {
		Informer() toolscache.SharedIndexInformer
	}
	switch obj.(type) {
	case *corev1.Pod:
		typed = core.Pods()
	case *corev1.Node:
		typed = core.Nodes()
	case *corev1.Namespace:
		typed = core.Namespaces()
	case *corev1.Service:
		typed = core.Services()
	case *corev1.ReplicationController:
		typed = core.ReplicationControllers()
	case *corev1.PersistentVolume:
		typed = core.PersistentVolumes()
	case *corev1.PersistentVolumeClaim:
		typed = core.PersistentVolumeClaims()
	case *appsv1.ReplicaSet:
		typed = apps.ReplicaSets()
	case *appsv1.StatefulSet:
		typed = apps.StatefulSets()
	case *policyv1.PodDisruptionBudget:
		typed = u.informers.Policy().V1().PodDisruptionBudgets()
	case *storagev1.StorageClass:
		typed = storage.StorageClasses()
	case *storagev1.CSINode:
		typed = storage.CSINodes()
	case *storagev1.CSIDriver:
		typed = storage.CSIDrivers()
	case *storagev1.CSIStorageCapacity:
		typed = storage.CSIStorageCapacities()
	case *storagev1.VolumeAttachment:
		typed = storage.VolumeAttachments()
	default:
		u.must(fmt.Errorf("no informer for %T", obj))
	}
	return typed.Informer().GetStore()
}

func (u *upstream) Set(obj randomcluster.Object) {
	store := u.store(obj)
	old, known, err := store.Get(obj)
	u.must(err)
	u.must(store.Add(obj))
	switch obj := obj.(type) {
	case *corev1.Node:
		if known {
			u.Cache.UpdateNode(u.log, old.(*corev1.Node), obj)
		} else {
			u.Cache.AddNode(u.log, obj)
		}
	case *corev1.Pod:
		if known {
			u.uncache(old.(*corev1.Pod))
		}
		if obj.Spec.NodeName != "" {
			u.must(u.Cache.AddPod(u.log, obj))
		} else if obj.Status.NominatedNodeName != "" {
			u.SchedulingQueue.AddNominatedPod(u.log, u.podInfo(obj), &fwk.NominatingInfo{NominatingMode: fwk.ModeNoop})
		}
	}
}

func (u *upstream) Remove(obj randomcluster.Object) {
	u.must(u.store(obj).Delete(obj))
	switch obj := obj.(type) {
	case *corev1.Node:
		u.must(u.Cache.RemoveNode(u.log, obj))
	case *corev1.Pod:
		u.uncache(obj)
	}
}

func (u *upstream) uncache(pod *corev1.Pod) {
	if pod.Spec.NodeName != "" {
		u.must(u.Cache.RemovePod(u.log, pod))
	} else {
		u.SchedulingQueue.DeleteNominatedPodIfExists(pod)
	}
}

func (u *upstream) podInfo(pod *corev1.Pod) *framework.PodInfo {
	info, err := framework.NewPodInfo(pod)
	u.must(err)
	return info
}

// forgetSnapshot has the next cycle take a new one. An old one depends on history in two ways that berth does
// not: it remembers how common an image was when each node last changed, and it counts the claims
// of pods that arrived on a missing node, until any node comes or goes.
func (u *upstream) forgetSnapshot() { *u.snapshot = *cache.NewEmptySnapshot() }

// A cycle is one pass of upstream's algorithm, preemption included.
type cycle struct {
	profile framework.Framework
	state   fwk.CycleState
	result  scheduler.ScheduleResult
	err     error
	// nomination is what preemption says should become of the pod's; nil leaves it.
	nomination *fwk.NominatingInfo
}

func (u *upstream) schedule(info *framework.QueuedPodInfo) cycle {
	u.must(u.Cache.UpdateSnapshot(u.log, u.snapshot))
	c := cycle{profile: u.Profiles[info.Pod.Spec.SchedulerName], state: framework.NewCycleState()}
	c.result, c.err = u.SchedulePod(u.ctx, c.profile, c.state, info)
	if unfit, ok := c.err.(*framework.FitError); ok && c.profile.HasPostFilterPlugins() { //nolint:errorlint // Upstream returns it bare.
		u.evictions.reset()
		result, status := c.profile.RunPostFilterPlugins(u.ctx, c.state, info.Pod, unfit.Diagnosis.NodeToStatus)
		if unfit.Diagnosis.PostFilterMsg = status.Message(); result != nil {
			c.nomination = result.NominatingInfo
		}
	} else if c.err != nil {
		c.nomination = &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride}
	}
	return c
}
