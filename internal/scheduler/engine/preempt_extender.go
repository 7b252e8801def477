package engine

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A Candidate is a node where evicting some pods makes room. It stays valid when the engine changes.
type Candidate struct {
	Victims       []*corev1.Pod
	BudgetsBroken int
	// Pods are all those on the node, from which an extender may choose other victims.
	Pods []*corev1.Pod
}

// Candidates go by the names of their nodes.
type Candidates map[string]Candidate

// A PreemptionAnswer is what a pod's extenders have made of its candidates.
type PreemptionAnswer struct {
	// Kept has some of the nodes that were Offered, each with at least one victim.
	Offered, Kept Candidates
	// Err is the failure of an extender that may not be ignored.
	Err error
}

// Candidates returns every node where the pod could preempt. It is for a pod of which ScheduleWith has just said Preempts.
func (e *Engine) Candidates(p *Pod, answer *Answer) Candidates {
	a, candidates := e.prepare(p, ""), Candidates{}
	for n := range a.withEvictable(a.diagnoseWith(&failure{}, answer)) {
		if victims, broken := a.victimsOn(n, nil); len(victims) > 0 {
			candidates[n.name] = Candidate{Victims: objectsOf(victims), BudgetsBroken: broken, Pods: objectsOf(n.pods)}
		}
	}
	return candidates
}

func objectsOf(pods []*Pod) []*corev1.Pod {
	objects := make([]*corev1.Pod, len(pods))
	for i, p := range pods {
		objects[i] = p.obj
	}
	return objects
}

// withEvictable yields, in order of name, those of the nodes that have a pod of lower priority.
func (a *attempt) withEvictable(nodes nodeset.Set) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for n := range a.layout.byName(nodes) {
			if n.lowestPriority < a.shape.priority && !yield(n) {
				return
			}
		}
	}
}

// preemptAmong picks the cheapest of the candidates that the extenders kept. It returns false if all of them have changed since.
func (a *attempt) preemptAmong(answer *PreemptionAnswer, f *failure) (d Decision, current bool) {
	switch {
	case answer.Err != nil:
		d = a.failPreemption(f, answer.Err)
	case len(answer.Kept) == 0:
		f.preemptionRemark = "no candidate node for preemption"
		a.postFilterClaims(f, true)
		a.postFilterClaims(f, false)
		d = Decision{Outcome: Unschedulable, Node: a.pod.NominatedNodeName(), failure: f}
	default:
		s := nodeSearch{attempt: a}
		for name, kept := range answer.Kept {
			n := a.engine.named(name)
			if n == nil || !a.stillNeeds(n, answer.Offered[name]) {
				continue
			}
			if victims := n.among(kept.Victims); len(victims) > 0 {
				if c := costOf(victims, kept.BudgetsBroken); s.wouldWin(&c, n) {
					s.best, s.lowest, s.victims = n, c, victims
				}
			}
		}
		if s.best == nil {
			return Decision{}, false
		}
		d = a.preemptOn(s.best, s.victims, f)
	}
	d.ByExtender = true
	return d, true
}

// stillNeeds reports whether the pod would evict the same pods from the node as when that was offered.
func (a *attempt) stillNeeds(n *node, offered Candidate) bool {
	if n.lowestPriority >= a.shape.priority {
		return false
	}
	victims, broken := a.victimsOn(n, nil)
	return broken == offered.BudgetsBroken && len(victims) == len(offered.Victims) && slices.Equal(victims, n.among(offered.Victims))
}

// among returns those of the pods that are still on the node, most important first.
func (n *node) among(pods []*corev1.Pod) []*Pod {
	return slices.DeleteFunc(slices.Clone(n.byImportance()), func(p *Pod) bool {
		return !slices.ContainsFunc(pods, func(obj *corev1.Pod) bool { return obj.UID == p.obj.UID })
	})
}

// lackOfVictims is the error that upstream's preemption meets on the nodes that only an extender has refused, or nil.
func (a *attempt) lackOfVictims(resolvable nodeset.Set) error {
	var errs []error
	for n := range a.withEvictable(resolvable) {
		if victims, _ := a.victimsOn(n, nil); len(victims) == 0 && a.verdict.passes() {
			errs = append(errs, NoVictimsError(n.name))
		}
	}
	return utilerrors.NewAggregate(errs)
}

// failPreemption is the decision after an error in preemption, which upstream puts in place of every other remark.
func (a *attempt) failPreemption(f *failure, err error) Decision {
	f.preemptionRemark, f.preemptionFailed, f.remarksBefore, f.remarksAfter = err.Error(), true, nil, nil
	return Decision{Outcome: Unschedulable, Node: a.pod.NominatedNodeName(), failure: f}
}
