package judge

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

func init() { klog.SetLogger(logr.Discard()) }

// A Scheduler is the real kube-scheduler. Its informers never run: objects go
// straight into their stores and its cache, so each change holds at once.
// Nothing is popped from its queue, so no decision follows another as opportunistic batching would need.
type Scheduler struct {
	*scheduler.Scheduler
	// Snapshot is the view of the cache that the plugins read.
	Snapshot *cache.Snapshot
	// Stop ends its goroutines.
	Stop context.CancelFunc

	ctx          context.Context
	log          klog.Logger
	client       *fake.Clientset
	informers    informers.SharedInformerFactory
	notifying    map[reflect.Type]*notifyingInformer
	last         cycle
	reservations map[types.UID]reservation
	// freed are the claims that the last decision has deallocated or deleted.
	freed []string
}

// NewScheduler returns kube-scheduler's own error for a configuration that it refuses.
// With everyNode it scores every node, and weighs every node for preemption.
func NewScheduler(ctx context.Context, configuration []byte, everyNode bool) (*Scheduler, error) {
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode(configuration, nil, nil)
	if err != nil {
		return nil, err
	}
	settings := decoded.(*config.KubeSchedulerConfiguration)
	if err := validation.ValidateKubeSchedulerConfiguration(settings); err != nil {
		return nil, err
	}
	if everyNode {
		trySampleOfAll(settings)
	}
	s := &Scheduler{log: logr.Discard(), client: fake.NewClientset(), reservations: map[types.UID]reservation{}}
	// Every eviction succeeds and changes nothing, since the caller removes victims itself.
	s.client.PrependReactor("*", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &corev1.Pod{}, nil })
	s.client.PrependReactor("*", "resourceclaims", s.noteFreed)
	s.informers = informers.NewSharedInformerFactory(s.client, 0)
	s.notifying = notifyAtOnce(s.informers)
	s.ctx, s.Stop = context.WithCancel(ctx)
	broadcaster := events.NewBroadcaster(nil) // It is never started, so events go nowhere.
	context.AfterFunc(s.ctx, broadcaster.Shutdown)
	s.Scheduler, err = scheduler.New(s.ctx, s.client, s.informers, nil, profile.NewRecorderFactory(broadcaster),
		scheduler.WithProfiles(settings.Profiles...), scheduler.WithExtenders(settings.Extenders...),
		scheduler.WithPercentageOfNodesToScore(settings.PercentageOfNodesToScore))
	if err != nil {
		s.Stop()
		return nil, err
	}
	s.Snapshot = s.Profiles[settings.Profiles[0].SchedulerName].SnapshotSharedLister().(*cache.Snapshot)
	return s, nil
}

func trySampleOfAll(settings *config.KubeSchedulerConfiguration) {
	settings.PercentageOfNodesToScore = new(int32(100))
	for _, p := range settings.Profiles {
		for _, plugin := range p.PluginConfig {
			if args, ok := plugin.Args.(*config.DefaultPreemptionArgs); ok {
				args.MinCandidateNodesPercentage = 100
			}
		}
	}
}

func (s *Scheduler) informer(obj runtime.Object) (toolscache.SharedIndexInformer, error) {
	kinds, _, err := clientscheme.Scheme.ObjectKinds(obj)
	if err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	informer, err := s.informers.ForResource(resource)
	if err != nil {
		return nil, err
	}
	return informer.Informer(), nil
}

// Set adds an object, or replaces the one with its kind and name.
func (s *Scheduler) Set(obj runtime.Object) error {
	informer, err := s.informer(obj)
	if err != nil {
		return err
	}
	old, known, err := informer.GetStore().Get(obj)
	if err := errors.Join(err, informer.GetStore().Add(obj)); err != nil {
		return err
	}
	for _, handler := range s.handlersOf(obj) {
		if known {
			handler.OnUpdate(old, obj)
		} else {
			handler.OnAdd(obj, false)
		}
	}
	switch obj := obj.(type) {
	case *corev1.Node:
		if known {
			s.Cache.UpdateNode(s.log, old.(*corev1.Node), obj)
		} else {
			s.Cache.AddNode(s.log, obj)
		}
	case *corev1.Pod:
		if known {
			err = s.uncache(old.(*corev1.Pod))
		}
		if obj.Spec.NodeName != "" {
			return errors.Join(err, s.Cache.AddPod(s.log, obj))
		}
		if obj.Status.NominatedNodeName != "" {
			s.call(s.SchedulingQueue.Add, obj) // The queue says whether a nomination holds room.
		}
	default:
		if reflect.TypeOf(obj).Elem().Name() == "ResourceClaim" {
			err = s.endReservationsShownBy(obj)
		}
	}
	return err
}

// Remove forgets an object that Set was given.
func (s *Scheduler) Remove(obj runtime.Object) error {
	informer, err := s.informer(obj)
	if err != nil {
		return err
	}
	switch obj := obj.(type) {
	case *corev1.Node:
		err = s.Cache.RemoveNode(s.log, obj)
	case *corev1.Pod:
		err = s.uncache(obj)
	}
	old, known, _ := informer.GetStore().Get(obj)
	err = errors.Join(err, informer.GetStore().Delete(obj))
	for _, handler := range s.handlersOf(obj) {
		if known {
			handler.OnDelete(old)
		}
	}
	return err
}

func (s *Scheduler) uncache(pod *corev1.Pod) error {
	if pod.Spec.NodeName != "" {
		return s.Cache.RemovePod(s.log, pod)
	}
	if pod.Status.NominatedNodeName != "" {
		s.call(s.SchedulingQueue.Delete, pod)
	}
	return nil
}

// call calls a function whose parameters differ between releases. Each gets the first value that fits it, or the context or logger.
func (s *Scheduler) call(function any, values ...any) []reflect.Value {
	f := reflect.ValueOf(function)
	values = append(values, s.ctx, s.log)
	var arguments []reflect.Value
parameters:
	for parameter := range f.Type().Ins() {
		for _, value := range values {
			if reflect.TypeOf(value).AssignableTo(parameter) {
				arguments = append(arguments, reflect.ValueOf(value))
				continue parameters
			}
		}
		panic(fmt.Sprintf("this release has a new parameter %v in %v", parameter, f.Type()))
	}
	return f.Call(arguments)
}
