package statefulset

import (
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

func (s statefulSet) withStatus() *appsv1.StatefulSet {
	obj, o, current := store.Copy(s.object), s.owner, s.currentRevision[s.owner]
	obj.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount,
		Replicas: int32(o.All), ReadyReplicas: int32(o.Ready), AvailableReplicas: int32(o.Available),
		CurrentRevision: current, CurrentReplicas: countRevision(o, current),
		UpdateRevision: s.latest, UpdatedReplicas: countRevision(o, s.latest),
	}
	return obj
}

func countRevision(o *store.Owner, revision string) int32 {
	return int32(len(store.Filter(o.Pods, func(p *store.Pod) bool {
		return p.Is(store.Active) && p.Object.Labels[workload.RevisionLabel] == revision
	})))
}

func (s statefulSet) stalled() store.Finding {
	gap, blocked := s.firstUnavailable()
	blocker := s.pods[gap]
	if !blocked {
		i, _ := s.condemnedUnavailable.Min()
		blocker = s.pods[i]
	}
	outdated := len(highest(s.outdated, s.firstUpdated(), math.MaxInt))
	switch {
	case blocker == nil || blocker.Is(store.Available): // Another finding tells why a pod is missing.
		return store.Finding{}
	case s.ordered() && s.missing.Len() > index.One(blocker.Is(store.Finished)):
		missing := s.missing.Len() - index.One(blocker.Is(store.Finished))
		return s.workloads.StalledOnPod(missing, blocker, fmt.Sprintf("%s not created, because pods start in order", workload.CountPods(missing)))
	case s.condemnedActive.Len() > 0:
		return s.workloads.StalledOnPod(s.condemnedActive.Len(), blocker, fmt.Sprintf("the scale-down is stuck with %s to go", workload.CountPods(s.condemnedActive.Len())))
	}
	if outdated += len(highest(s.outdatedUnavailable, s.firstUpdated(), math.MaxInt)); outdated == 0 {
		return store.Finding{}
	}
	f := s.workloads.StalledOnPod(outdated, blocker, fmt.Sprintf("the rollout is stuck with %s to update", workload.CountPods(outdated)))
	if blocker.Is(store.Active) && blocker.Object.Labels[workload.RevisionLabel] != s.latest && s.ordered() {
		f.Message += "; that pod has an old template, and is replaced only if you delete it"
	}
	return f
}
