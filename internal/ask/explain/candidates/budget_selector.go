package candidates

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// forOverlap takes a budget off the pods that another one covers too.
func forOverlap(p *problem.Problem, b problem.Budget) []fix.Candidate {
	name := phrase.Object(kube.RefOf(b.PodDisruptionBudget))
	remove := fix.Change{
		Does: "delete " + name, Touches: []kube.Ref{kube.RefOf(b.PodDisruptionBudget)},
		Prepare: []fix.Command{{Verb: "delete pdb", Names: []string{b.Name}, Namespace: b.Namespace}},
	}
	isShared := func(pod *v1.Pod) bool { return len(p.Cluster.Budgets(pod)) > 1 }
	own := lists.Filter(b.Pods, func(pod *v1.Pod) bool { return !isShared(pod) })
	if len(own) == 0 {
		remove.GivesUp = fix.Loses("that budget's limit, though each of its pods keeps another budget")
		return []fix.Candidate{fix.Single(DeleteBudget.On(b.Name), fix.CostNodes, remove)}
	}
	remove.GivesUp, remove.Warning = fix.Loses("all that only this budget protects"), "no budget then protects "+workloadsOf(p, own)
	return append(narrowBudget(p, b, lists.Filter(b.Pods, isShared), fix.LosesNothing("since every pod keeps one budget")),
		fix.Single(DeleteBudget.On(b.Name), fix.CostDisrupt+10, remove))
}

// forUnscalable is for a budget that cannot tell how many pods to expect. It can leave out the pods
// that have no replica count, or demand a plain number.
func forUnscalable(p *problem.Problem, b problem.Budget) []fix.Candidate {
	ref := p.WorkloadOf(b.Unscalable).Ref
	unscalable := lists.Filter(b.Pods, func(pod *v1.Pod) bool { return p.WorkloadOf(pod).Ref == ref })
	var candidates []fix.Candidate
	if ref != p.Workload.Ref {
		candidates = narrowBudget(p, b, unscalable, fix.Loses("the budget no longer covers %s", phrase.Object(ref)))
	}
	pods := len(lists.Filter(b.Pods, kube.IsActive))
	field, value, least := "minAvailable", b.Spec.MinAvailable, kube.Scaled(b.Spec.MinAvailable, pods, kube.RoundUp)
	if b.Spec.MaxUnavailable != nil {
		field, value, least = "maxUnavailable", b.Spec.MaxUnavailable, max(pods-kube.Scaled(b.Spec.MaxUnavailable, pods, kube.RoundUp), 0)
	}
	does := fmt.Sprintf("replace the budget's %s %s with minAvailable %d, which is the same for %s", field, value, least, phrase.Count(pods, "pod"))
	return append(candidates, fix.Single(CountBudgetPods.On(b.Name), fix.CostRefine, editBudget(b, does, fix.Loses("the number must be changed when that of the pods does"),
		func(spec *policyv1.PodDisruptionBudgetSpec) {
			spec.MinAvailable, spec.MaxUnavailable = new(intstr.FromInt(least)), nil
		})))
}

// narrowBudget proposes a selector that leaves some of a budget's pods out, and keeps all the others.
func narrowBudget(p *problem.Problem, b problem.Budget, excluded []*v1.Pod, givesUp fix.Loss) []fix.Candidate {
	out := sets.New(excluded...)
	kept := lists.Filter(b.Pods, func(pod *v1.Pod) bool { return !out.Has(pod) })
	if len(kept) == 0 {
		return nil
	}
	narrow := func(label string, edit func(*metav1.LabelSelector)) []fix.Candidate {
		does := fmt.Sprintf("add %s to the selector of %s", label, phrase.Object(kube.RefOf(b.PodDisruptionBudget)))
		narrowed := b.Spec.DeepCopy()
		edit(narrowed.Selector)
		// A number that counted the pods which leave could never be met again.
		if least := narrowed.MinAvailable; least != nil && least.Type == intstr.Int {
			leaving := len(b.Pods) - len(p.Cluster.SelectPods(b.Namespace, narrowed.Selector))
			if lowered := max(least.IntValue()-leaving, min(least.IntValue(), 1)); lowered < least.IntValue() {
				does += fmt.Sprintf(", with minAvailable %d in place of %s for the pods that remain", lowered, least)
				narrowed.MinAvailable = new(intstr.FromInt(lowered))
			}
		}
		return []fix.Candidate{fix.Single(NarrowBudget.On(b.Name, label), fix.CostUndo,
			editBudget(b, does, givesUp, func(spec *policyv1.PodDisruptionBudgetSpec) { narrowed.DeepCopyInto(spec) }))}
	}
	if key, value, ok := labelApartFrom(p, kept, excluded); ok {
		return narrow(key+"="+value, func(s *metav1.LabelSelector) { s.MatchLabels = labels.Merge(s.MatchLabels, labels.Set{key: value}) })
	}
	// The pod that holds up the drain comes first. The search goes on to the others if they do too.
	mine := lists.Filter(excluded, func(pod *v1.Pod) bool { return p.WorkloadOf(pod).Ref == p.Workload.Ref })
	for _, pods := range [][]*v1.Pod{excluded, mine} {
		if key, value, ok := labelApartFrom(p, pods, kept); ok {
			return narrow(key+"!="+value, func(s *metav1.LabelSelector) {
				s.MatchExpressions = append(s.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}})
			})
		}
	}
	return nil
}

// labelApartFrom returns a label that all of some pods have and none of the others. It is one from their
// templates, since a controller's own labels change with each revision.
func labelApartFrom(p *problem.Problem, pods, others []*v1.Pod) (key, value string, ok bool) {
	if len(pods) == 0 {
		return "", "", false
	}
	for _, key := range slices.Sorted(maps.Keys(pods[0].Labels)) {
		value := pods[0].Labels[key]
		lacks := func(pod *v1.Pod) bool {
			written := labels.Set(pod.Labels)
			if template := kinds.PodTemplate(p.WorkloadOf(pod).Object); template != nil {
				written = template.Labels
			}
			return !written.Has(key) || written[key] != value
		}
		if !isPassing(key) && !slices.ContainsFunc(pods, lacks) && !slices.ContainsFunc(others, func(pod *v1.Pod) bool { return pod.Labels[key] == value }) {
			return key, value, true
		}
	}
	return "", "", false
}

// isPassing reports whether a label's value is likely to be another after the next release or run.
func isPassing(key string) bool {
	return slices.ContainsFunc(suggest.Words(key), func(word string) bool {
		return slices.Contains([]string{"hash", "uid", "version", "revision", "chart", "index", "generation"}, word)
	})
}

func workloadsOf(p *problem.Problem, pods []*v1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, phrase.Object(p.Cluster.WorkloadRef(pod)))
	}
	return phrase.Some(lists.Distinct(names))
}
