package candidates

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

// The actions for a drain that does not get through.
const (
	DrainAgain         fix.Action = "DrainAgain"
	AddDrainFlag       fix.Action = "AddDrainFlag"
	DeleteBudget       fix.Action = "DeleteBudget"
	NarrowBudget       fix.Action = "NarrowBudget"
	LoosenBudget       fix.Action = "LoosenBudget"
	EvictUnhealthyPods fix.Action = "EvictUnhealthyPods"
	AddReplica         fix.Action = "AddReplica"
)

// drainFlags are those that kubectl may ask for.
var drainFlags = []struct {
	name    step.DrainFlag
	givesUp fix.Loss
	cost    fix.Cost
}{
	{step.FlagIgnoreDaemonSets, fix.Loses("the DaemonSets' pods stay on the node"), fix.CostTypo},
	{step.FlagDeleteEmptyDirData, fix.Loses("the data in the pods' emptyDir volumes"), fix.CostRelax},
	{step.FlagForce, fix.Loses("pods without a controller are deleted, and nothing makes them again"), fix.CostData},
}

func forDrain(p *problem.Problem) []fix.Candidate {
	refusal, ok := errors.AsType[*step.DrainError](p.Err)
	if !ok {
		return nil
	}
	candidates := []fix.Candidate{fix.Single(DrainAgain.On(), 0, fix.Change{Does: "run the drain again", GivesUp: fix.LosesNothing("")})}
	for _, flag := range drainFlags {
		if name := string(flag.name); len(refusal.MissingFlags[flag.name]) > 0 {
			candidates = append(candidates, fix.Single(AddDrainFlag.On(name), flag.cost,
				fix.Change{Does: "drain with " + name, GivesUp: flag.givesUp, Flags: []string{name}}))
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
		candidates = append(candidates, fix.Single(DeleteBudget.On(b.Name), fix.CostRelax, fix.Change{
			Does: "delete " + phrase.Object(kube.RefOf(b)), GivesUp: fix.Loses("whatever only that budget protects"),
			Prepare: []fix.Command{{Verb: "delete pdb", Names: []string{b.Name}, Namespace: b.Namespace}},
		}))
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
		if key, value, ok := labelApartFrom(p, b.Unscalable, b.Pods); ok {
			candidates = append(candidates, fix.Single(NarrowBudget.On(key, value), fix.CostTypo, editBudget(b, fmt.Sprintf("add %s=%s to the budget's selector", key, value),
				fix.Loses("the budget no longer covers %s", phrase.Object(p.WorkloadOf(b.Unscalable).Ref)), func(spec *policyv1.PodDisruptionBudgetSpec) {
					spec.Selector.MatchLabels = labels.Merge(spec.Selector.MatchLabels, labels.Set{key: value})
				})))
		}
	}
	if ready := kube.PodCondition(p.Pod, v1.PodReady); ready == nil || ready.Status != v1.ConditionTrue {
		candidates = append(candidates, fix.Single(EvictUnhealthyPods.On(), fix.CostRefine, editBudget(b, "set the budget's unhealthyPodEvictionPolicy to AlwaysAllow",
			fix.Loses("a pod that is not ready gets no time to recover"), func(spec *policyv1.PodDisruptionBudgetSpec) {
				spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			})))
	}
	if awaited := p.Awaited(b); awaited != nil {
		// To uncordon the node that is being drained would undo the drain.
		candidates = append(candidates, lists.Filter(For(awaited), func(c fix.Candidate) bool {
			return c.Action != rules.Uncordon || !slices.Contains(c.At(0).Prepare[0].Names, p.Pod.Spec.NodeName)
		})...)
	} else if w := p.Workload; kinds.SpecOf(w.Object).Replicas != nil && b.Spec.MinAvailable != nil {
		candidates = append(candidates, fix.Single(AddReplica.On(), fix.CostTune, fix.Change{
			Does: fmt.Sprintf("scale %s up to %d", phrase.Object(w.Ref), w.Wanted+1), GivesUp: fix.Loses("the room for one more pod"),
			Prepare: []fix.Command{fix.OnObject("scale", w.Ref, fmt.Sprintf("--replicas=%d", w.Wanted+1))},
		}))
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
		return editBudget(b, fmt.Sprintf("set the budget's %s to %d", field, value), fix.Loses("a drain may leave only %s running", phrase.Count(least, "pod")),
			func(spec *policyv1.PodDisruptionBudgetSpec) {
				if spec.MinAvailable, spec.MaxUnavailable = new(intstr.FromInt(value)), nil; relative {
					spec.MinAvailable, spec.MaxUnavailable = nil, spec.MinAvailable
				}
			})
	}}
}

// labelApartFrom returns a label that one pod lacks, and that the templates of all the scalable workloads among the pods have.
func labelApartFrom(p *problem.Problem, excluded *v1.Pod, pods []*v1.Pod) (key, value string, ok bool) {
	var shared map[string]string
	for _, pod := range pods {
		w := p.WorkloadOf(pod)
		template := kinds.PodTemplate(w.Object)
		if template == nil || w.Kind == kinds.Job.Name || w.Kind == kinds.DaemonSet.Name {
			continue
		}
		if shared == nil {
			shared = maps.Clone(template.Labels)
		}
		maps.DeleteFunc(shared, func(k, v string) bool { return template.Labels[k] != v || excluded.Labels[k] == v })
	}
	if len(shared) == 0 {
		return "", "", false
	}
	key = slices.Min(slices.Collect(maps.Keys(shared)))
	return key, shared[key], true
}
