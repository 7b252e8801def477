package size

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/strip"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Stay is one of the cluster's nodes that is in the answer.
type Stay struct {
	Node    string     `json:"node"`
	Reason  StayReason `json:"reason"`
	Message string     `json:"message"`
}

// A StayReason says why a node stays.
type StayReason string

// The reasons. With any but the first two, the node stays whatever other nodes there are.
const (
	RoomNeeded      StayReason = "RoomNeeded"
	LastOfDaemonSet StayReason = "LastOfDaemonSet"
	ControlPlane    StayReason = "ControlPlane"
	NodeDown        StayReason = "NodeDown"
	DoNotDisrupt    StayReason = "DoNotDisrupt"
	BarePod         StayReason = "BarePod"
	DrainBlocked    StayReason = "DrainBlocked"
	PodTied         StayReason = "PodTied"
)

// The annotations by which people keep autoscalers from taking a node away, each with the value that does so.
var (
	keepsNode = [][2]string{{"karpenter.sh/do-not-disrupt", "true"}, {"cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"}}
	keepsPod  = [][2]string{{"karpenter.sh/do-not-disrupt", "true"}, {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"}}
)

// A load is what a drain of a node would move.
type load struct {
	pods int
	// largest is the greatest share of the node's CPU or memory that one of them requests.
	largest     float64
	hasEmptyDir bool
}

func (s *sizer) loadOf(node *v1.Node) (l load) {
	for _, pod := range s.podsToMove(node) {
		l.pods, l.hasEmptyDir = l.pods+1, l.hasEmptyDir || step.HasEmptyDir(pod)
		requests := podspec.Requests(&pod.Spec)
		for _, name := range cpuAndMemory {
			l.largest = max(l.largest, kube.Thousandths(requests[name])/max(kube.Thousandths(node.Status.Allocatable[name]), 1))
		}
	}
	return l
}

// findStays finds the nodes that cannot go, and puts each group's nodes in the order in which to keep them.
// It starts from an ample set, so that no pod that waits takes the room that is meant for a node's own.
func (s *sizer) findStays(ctx context.Context, ample set) error {
	s.stays, s.loads = map[string]Stay{}, map[string]load{}
	defer s.given.Rollback(s.given.Checkpoint())
	if _, err := (&play{sizer: s, set: ample, cluster: s.given}).migrate(ctx); err != nil {
		return err
	}
	before := trial.Observe(s.given)
	// Under another seed or on other nodes, a pod that the plan itself has placed may be on any node.
	anywhere := (s.running || s.someWait) && slices.ContainsFunc(s.given.Decisions(), func(d sim.Decision) bool {
		pod := lookup.Get[*v1.Pod](s.given, d.Namespace, d.Pod)
		return pod != nil && d.Workload.Kind != kinds.DaemonSet.Name && step.HasEmptyDir(pod)
	})
	for _, g := range s.groups {
		for _, node := range g.existing {
			s.showProgress()
			l, stay := s.loadOf(node), s.markedToStay(node)
			l.hasEmptyDir = l.hasEmptyDir || anywhere
			if s.loads[node.Name] = l; stay.Reason == "" && l.pods > 0 {
				var err error
				if stay, err = s.tryToReplace(ctx, node, before); err != nil {
					return err
				}
			}
			if stay.Reason != "" {
				stay.Node = node.Name
				s.stays[node.Name], g.stay = stay, g.stay+1
			}
		}
		slices.SortStableFunc(g.existing, func(a, b *v1.Node) int {
			return cmp.Or(cmp.Compare(s.stays[b.Name].Reason, s.stays[a.Name].Reason), cmp.Compare(s.loads[b.Name].pods, s.loads[a.Name].pods))
		})
	}
	return nil
}

// podsToMove returns the pods that need another node if this one goes.
func (s *sizer) podsToMove(node *v1.Node) []*v1.Pod {
	return lists.Filter(s.given.PodsOn(node.Name), func(pod *v1.Pod) bool {
		return kube.IsActive(pod) && !kube.IsMirror(pod) && s.given.WorkloadRef(pod).Kind != kinds.DaemonSet.Name
	})
}

func (s *sizer) markedToStay(node *v1.Node) Stay {
	markOf := func(obj metav1.Object, marks [][2]string) string {
		if i := slices.IndexFunc(marks, func(mark [2]string) bool { return strip.Says(obj.GetAnnotations()[mark[0]], mark[1]) }); i >= 0 {
			return marks[i][0] + "=" + marks[i][1]
		}
		return ""
	}
	switch mark := markOf(node, keepsNode); {
	case kube.IsControlPlane(node.Labels):
		return Stay{Reason: ControlPlane, Message: "it is part of the control plane"}
	case mark != "":
		return Stay{Reason: DoNotDisrupt, Message: "it has the annotation " + mark}
	}
	for _, pod := range s.podsToMove(node) {
		switch mark := markOf(pod, keepsPod); {
		case kube.IsDown(node):
			return Stay{Reason: NodeDown, Message: "it is not ready, so a drain would never see its pods end"}
		case mark != "":
			return Stay{Reason: DoNotDisrupt, Message: fmt.Sprintf("pod %s/%s has the annotation %s", pod.Namespace, pod.Name, mark)}
		case metav1.GetControllerOfNoCopy(pod) == nil:
			return Stay{Reason: BarePod, Message: fmt.Sprintf("pod %s/%s has no controller, so nothing would start it elsewhere", pod.Namespace, pod.Name)}
		}
	}
	return Stay{}
}

// tryToReplace drains a node while two empty ones like it stand by, so that what goes wrong is not for lack of room.
func (s *sizer) tryToReplace(ctx context.Context, node *v1.Node, before *trial.Before) (Stay, error) {
	t := trial.Begin(s.given)
	defer t.Rollback()
	for _, line := range []string{addStep(2, node.Name), s.drainStep(node), deleteStep(node)} {
		result, err := t.Run(ctx, line, "")
		if err != nil {
			return Stay{}, err
		}
		if len(result.Refusals) > 0 {
			return Stay{Reason: DrainBlocked, Message: cause.OfRefusal(problem.NewFinder(s.given).OfRefusal(line, result.Refusals[0])).Clause}, nil
		}
	}
	for _, ref := range t.Harmed(before, trial.Intent{}) {
		if w, ok := s.given.Workload(ref); ok && ref.Kind != kinds.DaemonSet.Name {
			stay := Stay{Reason: PodTied, Message: phrase.Object(ref) + " would not run without it"}
			if p := problem.NewFinder(s.given).OfWorkload(w); p != nil {
				stay.Message += ": " + cause.Of(p).Clause
			}
			return stay, nil
		}
	}
	return Stay{}, nil
}
