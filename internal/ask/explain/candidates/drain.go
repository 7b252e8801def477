package candidates

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// The actions for a drain that does not get through.
const (
	DrainAgain         fix.Action = "DrainAgain"
	AddDrainFlag       fix.Action = "AddDrainFlag"
	DeleteBudget       fix.Action = "DeleteBudget"
	NarrowBudget       fix.Action = "NarrowBudget"
	SetBudgetLimit     fix.Action = "SetBudgetLimit"
	CountBudgetPods    fix.Action = "CountBudgetPods"
	LoosenBudget       fix.Action = "LoosenBudget"
	EvictUnhealthyPods fix.Action = "EvictUnhealthyPods"
	AddReplica         fix.Action = "AddReplica"
)

// drainFlags are those that kubectl may ask for.
var drainFlags = []struct {
	name    step.DrainFlag
	givesUp fix.Loss
	// destroys is a format for the names of the pods.
	destroys string
	cost     fix.Cost
}{
	{step.FlagIgnoreDaemonSets, fix.Loses("the DaemonSets' pods stay on the node"), "", fix.CostTypo},
	{step.FlagDeleteEmptyDirData, fix.Loses("the data in the pods' emptyDir volumes"), "this deletes the emptyDir data of %s, so first copy what you need", fix.CostRelax},
	{step.FlagForce, fix.Loses("the pods that have no controller"), "this deletes %s for good, so first save what you need", fix.CostData},
}

func forDrain(p *problem.Problem) []fix.Candidate {
	refusal, ok := errors.AsType[*step.DrainError](p.Err)
	if !ok {
		return nil
	}
	candidates := []fix.Candidate{fix.Single(DrainAgain.On(), 0, fix.Change{Does: "run the drain again", GivesUp: fix.LosesNothing("")})}
	for _, flag := range drainFlags {
		if name, pods := string(flag.name), refusal.MissingFlags[flag.name]; len(pods) > 0 {
			c := fix.Change{Does: "drain with " + name, GivesUp: flag.givesUp, Flags: []string{name}}
			if flag.destroys != "" {
				c.Warning, c.Destroys = fmt.Sprintf(flag.destroys, phrase.Some(podspec.Names(pods))), true
			}
			candidates = append(candidates, fix.Single(AddDrainFlag.On(name), flag.cost, c))
		}
	}
	if p.Pod == nil {
		return candidates
	}
	budgets := p.Cluster.Budgets(p.Pod)
	if len(budgets) == 1 {
		return append(candidates, forBudget(p, p.Budget(budgets[0]))...)
	}
	for _, b := range budgets {
		candidates = append(candidates, forOverlap(p, p.Budget(b))...)
	}
	return candidates
}

func editBudget(b problem.Budget, does string, givesUp fix.Loss, edit func(*policyv1.PodDisruptionBudgetSpec)) fix.Change {
	return fix.Change{Does: does, GivesUp: givesUp, Target: kube.RefOf(b.PodDisruptionBudget), Edit: func(obj kinds.Object) {
		edit(&obj.(*policyv1.PodDisruptionBudget).Spec)
	}}
}

func forBudget(p *problem.Problem, b problem.Budget) (candidates []fix.Candidate) {
	if b.Unscalable != nil {
		candidates = forUnscalable(p, b)
	}
	if b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil {
		return []fix.Candidate{fix.Single(SetBudgetLimit.On(b.Name), fix.CostRefine, editBudget(b, "set the budget's maxUnavailable to 1",
			fix.Loses("a drain may take one pod at a time"), func(spec *policyv1.PodDisruptionBudgetSpec) { spec.MaxUnavailable = new(intstr.FromInt32(1)) })), loosenBudget(b)}
	}
	if ready := kube.PodCondition(p.Pod, v1.PodReady); ready == nil || ready.Status != v1.ConditionTrue {
		candidates = append(candidates, fix.Single(EvictUnhealthyPods.On(), fix.CostRefine, editBudget(b, "set the budget's unhealthyPodEvictionPolicy to AlwaysAllow",
			fix.Loses("a pod that is not ready gets no time to recover"), func(spec *policyv1.PodDisruptionBudgetSpec) {
				spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			})))
	}
	if awaited := p.Awaited(b); awaited != nil {
		awaited.Leaving = len(lists.Filter(b.Pods, func(pod *v1.Pod) bool {
			node := p.Nodes.Get(pod.Spec.NodeName)
			return node != nil && node.Spec.Unschedulable
		}))
		// To uncordon the node that is being drained would undo the drain.
		candidates = append(candidates, lists.Filter(For(awaited), func(c fix.Candidate) bool {
			return c.Action != rules.Uncordon || !slices.Contains(c.At(0).Prepare[0].Names, p.Pod.Spec.NodeName)
		})...)
	} else if w := p.Workload; kinds.SpecOf(w.Object).Replicas != nil && b.Spec.MinAvailable != nil && !sharesClaim(p.Pod, w) {
		candidates = append(candidates, throughAutoscalers(addReplica(w), w, p.Cluster.AutoscalersOf(w))...)
	}
	return append(candidates, loosenBudget(b))
}

// loosenBudget demands one healthy pod fewer at each strength.
func loosenBudget(b problem.Budget) fix.Candidate {
	healthy := len(lists.Filter(b.Pods, kube.IsRunning))
	relative := b.Spec.MaxUnavailable != nil && b.Unscalable == nil
	return fix.Candidate{ID: LoosenBudget.On(b.Name), Cost: fix.CostRelax, Strongest: max(healthy-1, 0), At: func(strength int) fix.Change {
		least := max(healthy-1-strength, 0)
		field, value := "minAvailable", least
		if relative {
			field, value = "maxUnavailable", int(b.Status.ExpectedPods)-least
		}
		givesUp := fix.Loses("a drain may leave only %s running", phrase.Count(least, "pod"))
		if least == 0 {
			givesUp = fix.Loses("the budget no longer keeps any pod running")
		}
		c := editBudget(b, fmt.Sprintf("set the budget's %s to %d", field, value), givesUp,
			func(spec *policyv1.PodDisruptionBudgetSpec) {
				if spec.MinAvailable, spec.MaxUnavailable = new(intstr.FromInt(value)), nil; relative {
					spec.MinAvailable, spec.MaxUnavailable = nil, spec.MinAvailable
				}
			})
		c.Extra = fix.CostUndo.ByShare(int64(max(int(b.Status.DesiredHealthy)-least, 0)), int64(b.Status.DesiredHealthy))
		return c
	}}
}

// sharesClaim reports whether a second replica would write to the same volume as the only one.
func sharesClaim(pod *v1.Pod, w sim.Workload) bool {
	return w.Wanted == 1 && w.Kind != kinds.StatefulSet.Name && slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func addReplica(w sim.Workload) fix.Candidate {
	cost, c := fix.CostTune, fix.Change{
		Does: fmt.Sprintf("scale %s up to %d", phrase.Object(w.Ref), w.Wanted+1), GivesUp: fix.Loses("the room for one more pod"),
		Prepare: []fix.Command{fix.OnObject("scale", w.Ref, fmt.Sprintf("--replicas=%d", w.Wanted+1))}, Touches: []kube.Ref{w.Ref},
	}
	if set, ok := w.Object.(*appsv1.StatefulSet); ok && len(set.Spec.VolumeClaimTemplates) > 0 {
		c.Warning = "the new replica starts with an empty volume, so it can stand in for another only if the program replicates its data"
		// A program that runs alone probably does not, and two of it would each serve their own data.
		if cost = fix.CostDisrupt; w.Wanted == 1 {
			cost = fix.CostData
		}
	}
	return fix.Single(AddReplica.On(), cost, c)
}
