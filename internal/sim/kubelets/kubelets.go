// Package kubelets plays the kubelets of all nodes: they admit, start and stop the pods that are bound
// to them. Starting and stopping take no time.
package kubelets

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// ReasonNodeName is the reason of a Scheduled decision about a pod that named its node, and skipped the scheduler.
const ReasonNodeName = "NodeName"

// Kubelets is the actor.
type Kubelets struct {
	// Predict, if set, may change the status with which a pod is about to start.
	Predict func(p *store.Pod, obj *v1.Pod)

	store              *store.Store
	starting, stopping *store.Queue[*store.Pod]
	minReady           *store.Timers[*store.Pod]
	gracePeriod        *store.Timers[*store.Pod]
	rejected           index.Set[*store.Pod]
	stuck              map[*store.Pod]time.Duration // set while a dump is read, and never changed after
	unready            index.Set[*store.Pod]
	checkVolumes       func(*v1.Pod, *store.Node) *Wait
	checkClaims        func(*store.Pod, *store.Node) *Wait
	shared             *sharedConditions
}

// New starts the kubelets.
func New(s *store.Store) *Kubelets {
	k := &Kubelets{
		store: s, starting: store.NewQueue(s, store.ByOrder), stopping: store.NewQueue(s, store.ByOrder), rejected: index.Set[*store.Pod]{},
		stuck: map[*store.Pod]time.Duration{}, unready: index.Set[*store.Pod]{},
	}
	k.minReady, k.gracePeriod = store.NewTimers(s, k.markAvailable), store.NewTimers(s, k.markOverdue)
	s.IndexPods(func(p *store.Pod, in bool) {
		if p.Rejected {
			k.rejected.Include(p, in)
		}
		if IsUnready(p) {
			k.unready.Include(p, in)
		}
	})
	s.WatchPods(k.podChanged)
	store.Watch(s, func(claim *v1.PersistentVolumeClaim, _ bool) {
		for p := range s.ClaimUsers(store.KeyOf(claim)) {
			k.Retry(p)
		}
	})
	s.AddFinder(k)
	s.AddFinder(readiness{k})
	return k
}

func (k *Kubelets) podChanged(p, was *store.Pod) {
	if store.Lost(p, was) {
		k.minReady.Cancel(p)
	}
	switch {
	case p.Object == nil:
	case p.Object.DeletionTimestamp != nil:
		k.stopping.Add(p)
	case p.Is(store.Unstarted) && p.Node != nil:
		k.starting.Add(p)
	}
}

// Register has the kubelet of a new node report that it is ready, unless the node says otherwise.
func Register(obj *v1.Node, now metav1.Time) {
	if kube.NodeCondition(obj, v1.NodeReady, "") == "" {
		obj.Status.Conditions = append(slices.Clip(obj.Status.Conditions), v1.NodeCondition{
			Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status",
			LastHeartbeatTime: now, LastTransitionTime: now,
		})
	}
}

// StopPods finishes the deletion of pods whose kubelets answer.
func (k *Kubelets) StopPods() {
	for _, p := range k.stopping.Take() {
		switch {
		case p.Object == nil:
		case k.stuck[p] > 0 && p.Object.DeletionTimestamp.Time.Before(k.store.Epoch()):
		case !p.Unreachable || p.Is(store.Finished):
			k.store.RemovePod(p)
		case !p.Overdue && k.store.HasQuota(p.Object.Namespace) && !k.gracePeriod.Pending(p):
			k.gracePeriod.Set(p, p.Object.DeletionTimestamp.Sub(k.store.Now().Time))
		}
	}
}

func (k *Kubelets) markOverdue(p *store.Pod) {
	if state := p.PodState; state.Object != nil {
		state.Overdue = true
		k.store.SetPodState(p, state)
	}
}
