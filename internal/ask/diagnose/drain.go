package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// refusalTrouble is about a step that kubectl would end with an error.
func (d *Doctor) refusalTrouble(command string, err error) *trouble {
	t := &trouble{Doctor: d, outcome: StepRefused, message: err.Error(), command: command, err: err}
	if command == "" {
		t.command = "apply" // the inputs
	}
	if eviction, ok := errors.AsType[*step.EvictionError](err); ok {
		// A later step may have dealt with the pod.
		if pod := get[*v1.Pod](d.cluster, eviction.Pod.Namespace, eviction.Pod.Name); pod != nil && pod.UID == eviction.Pod.UID {
			t.outcome, t.pod, t.workload = NotEvicted, pod, d.workloadOf(pod)
		}
	}
	return t
}

// drainTroubleOf returns the drain that a workload holds up, or that one of its pods does if pod is not nil.
func (d *Doctor) drainTroubleOf(w sim.Workload, pod *v1.Pod) *trouble {
	for _, f := range slices.Backward(d.findings) {
		if f.Kind == sim.StepRefused {
			if t := d.refusalTrouble(f.Command, f.Err); t.pod != nil && t.workload.Ref == w.Ref && (pod == nil || pod == t.pod) {
				return t
			}
		}
	}
	return nil
}

func (t *trouble) isDrain() bool { return strings.HasPrefix(t.message, "unable to drain node") }

func (t *trouble) budgets() []*policyv1.PodDisruptionBudget { return t.cluster.Budgets(t.pod) }

func (t *trouble) guardedBy(budget *policyv1.PodDisruptionBudget) []*v1.Pod {
	return t.cluster.SelectPods(budget.Namespace, budget.Spec.Selector)
}

// uncountable returns a pod under the budget whose workload has no replica count, if the budget needs one.
func (t *trouble) uncountable(budget *policyv1.PodDisruptionBudget) *v1.Pod {
	if budget.Spec.MaxUnavailable == nil && (budget.Spec.MinAvailable == nil || budget.Spec.MinAvailable.Type == intstr.Int) {
		return nil
	}
	for _, pod := range t.guardedBy(budget) {
		if kind := t.workloadOf(pod).Kind; kind == kinds.Job.Name || kind == kinds.DaemonSet.Name {
			return pod
		}
	}
	return nil
}

func describeDemand(budget *policyv1.PodDisruptionBudget) (field, value string) {
	if budget.Spec.MaxUnavailable != nil {
		return "maxUnavailable", budget.Spec.MaxUnavailable.String()
	}
	return "minAvailable", budget.Spec.MinAvailable.String()
}

func (t *trouble) refusalCause() string {
	cause := t.budgetCause()
	if t.pod != nil && len(t.budgets()) == 1 {
		if waiting := t.waitingUnder(t.budgets()[0]); waiting != nil {
			return fmt.Sprintf("%s until %s runs, but %s", cause, waiting.pod.Name, waiting.cause())
		}
	}
	return cause
}

func (t *trouble) budgetCause() string {
	if t.pod == nil {
		return "the step is refused: " + t.message
	}
	budgets := t.budgets()
	if len(budgets) == 0 {
		return "the step was refused: " + t.message
	}
	if len(budgets) > 1 {
		var names []string
		for _, b := range budgets {
			names = append(names, b.Name)
		}
		return fmt.Sprintf("PodDisruptionBudgets %s each select %s, and a pod under more than one can never be evicted", some(names), t.pod.Name)
	}
	budget := budgets[0]
	field, value := describeDemand(budget)
	name, status := title(kube.RefOf(budget)), budget.Status
	if stray := t.uncountable(budget); stray != nil {
		return fmt.Sprintf("%s also selects the pod of %s, which has no replica count for %s to be taken from, so it allows no eviction at all, not even that of %s from %s",
			name, title(t.workloadOf(stray).Ref), field, t.pod.Name, t.pod.Spec.NodeName)
	}
	if status.DisruptionsAllowed > 0 {
		return fmt.Sprintf("%s kept %s on %s when the drain ran, though it allows an eviction now", name, t.pod.Name, t.pod.Spec.NodeName)
	}
	return fmt.Sprintf("%s (%s %s) needs %s and has %d, so %s may not leave %s",
		name, field, value, count(int(status.DesiredHealthy), "healthy pod"), status.CurrentHealthy, t.pod.Name, t.pod.Spec.NodeName)
}

// waitingUnder returns the trouble of a pod that the budget waits for, or nil.
func (t *trouble) waitingUnder(budget *policyv1.PodDisruptionBudget) *trouble {
	if waiting := filter(t.guardedBy(budget), isWaiting); len(waiting) > 0 {
		return t.waitingTrouble(t.workloadOf(waiting[0]), waiting[0])
	}
	return nil
}

// drainFlags are what kubectl asks for, and what each of them gives up.
var drainFlags = []struct {
	name, givesUp string
	cost          cost
}{
	{"--ignore-daemonsets", "the DaemonSets' pods stay on the node", costSlip},
	{"--delete-emptydir-data", "the data in the pods' emptyDir volumes", costRelax},
	{"--force", "pods without a controller are deleted, and nothing makes them again", costData},
}

func (t *trouble) drainRemedies() (remedies []remedy) {
	if !t.isDrain() {
		return nil
	}
	remedies = []remedy{single("drain again", 0, change{does: "run the drain again", givesUp: "nothing"})}
	for _, flag := range drainFlags {
		if strings.Contains(t.message, "(use "+flag.name+" ") {
			remedies = append(remedies, single(flag.name, flag.cost, change{does: "drain with " + flag.name, givesUp: flag.givesUp, flags: []string{flag.name}}))
		}
	}
	if t.pod == nil {
		return remedies
	}
	budgets := t.budgets()
	for _, budget := range budgets {
		if len(budgets) > 1 {
			does := "delete " + title(kube.RefOf(budget))
			remedies = append(remedies, single(does, costRelax, change{
				does: does, givesUp: "whatever only that budget protects", prepare: []string{t.kubectl(budget.Namespace, "delete", "pdb", budget.Name)},
			}))
		} else {
			remedies = append(remedies, t.budgetRemedies(budget)...)
		}
	}
	return remedies
}

func (t *trouble) budgetRemedies(budget *policyv1.PodDisruptionBudget) (remedies []remedy) {
	editBudget := func(does, givesUp string, edit func(*policyv1.PodDisruptionBudgetSpec)) change {
		return change{does: does, givesUp: givesUp, target: kube.RefOf(budget), edit: func(obj kinds.Object) { edit(&obj.(*policyv1.PodDisruptionBudget).Spec) }}
	}
	pods := t.guardedBy(budget)
	if stray := t.uncountable(budget); stray != nil {
		if key, value, ok := t.labelApartFrom(stray, pods); ok {
			does := fmt.Sprintf("add %s=%s to the budget's selector", key, value)
			remedies = append(remedies, single(does, costSlip, editBudget(does, "the budget no longer covers "+title(t.workloadOf(stray).Ref),
				func(spec *policyv1.PodDisruptionBudgetSpec) {
					spec.Selector.MatchLabels = labels.Merge(spec.Selector.MatchLabels, labels.Set{key: value})
				})))
		}
	}
	if !slices.ContainsFunc(t.pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady && c.Status == v1.ConditionTrue }) {
		does := "set the budget's unhealthyPodEvictionPolicy to AlwaysAllow"
		remedies = append(remedies, single(does, costRefine, editBudget(does, "a pod that is not ready gets no time to recover",
			func(spec *policyv1.PodDisruptionBudgetSpec) {
				spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			})))
	}
	if waiting := t.waitingUnder(budget); waiting != nil {
		// To uncordon the node would undo the drain.
		remedies = append(remedies, filter(waiting.remedies(), func(r remedy) bool {
			return !strings.HasPrefix(r.name, "uncordon") || !slices.Contains(strings.Fields(r.dose(0).prepare[0]), t.pod.Spec.NodeName)
		})...)
	} else if t.workload.Object != nil && kinds.SpecOf(t.workload.Object).Replicas != nil && budget.Spec.MinAvailable != nil {
		does := fmt.Sprintf("scale %s up to %d", title(t.workload.Ref), t.workload.Wanted+1)
		remedies = append(remedies, single("add a replica", costTune, change{does: does, givesUp: "the room for one more pod", prepare: []string{
			t.kubectl(t.workload.Namespace, "scale", kubectlName(t.workload.Ref), fmt.Sprintf("--replicas=%d", t.workload.Wanted+1)),
		}}))
	}
	healthy := len(filter(pods, isRunning))
	relative := budget.Spec.MaxUnavailable != nil && t.uncountable(budget) == nil
	return append(remedies, remedy{name: "loosen " + title(kube.RefOf(budget)), cost: costRelax, strongest: max(healthy-1, 0), dose: func(strength int) change {
		least := max(healthy-1-strength, 0)
		field, value := "minAvailable", least
		if relative {
			field, value = "maxUnavailable", int(budget.Status.ExpectedPods)-least
		}
		return editBudget(fmt.Sprintf("set the budget's %s to %d", field, value), "a drain may leave only "+count(least, "pod")+" running",
			func(spec *policyv1.PodDisruptionBudgetSpec) {
				if spec.MinAvailable, spec.MaxUnavailable = new(intstr.FromInt(value)), nil; relative {
					spec.MinAvailable, spec.MaxUnavailable = nil, spec.MinAvailable
				}
			})
	}})
}

// labelApartFrom returns a label that the stray pod lacks, and that the templates of all other workloads among the pods have.
func (t *trouble) labelApartFrom(stray *v1.Pod, pods []*v1.Pod) (key, value string, ok bool) {
	var shared map[string]string
	for _, pod := range pods {
		w := t.workloadOf(pod)
		template := kinds.PodTemplate(w.Object)
		if template == nil || w.Kind == kinds.Job.Name || w.Kind == kinds.DaemonSet.Name {
			continue
		}
		if shared == nil {
			shared = maps.Clone(template.Labels)
		}
		maps.DeleteFunc(shared, func(k, v string) bool { return template.Labels[k] != v || stray.Labels[k] == v })
	}
	if len(shared) == 0 {
		return "", "", false
	}
	key = slices.Min(slices.Collect(maps.Keys(shared)))
	return key, shared[key], true
}
