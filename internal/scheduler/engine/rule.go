package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// A rule is one of kube-scheduler's plugins. All but its name and its points are optional.
type rule struct {
	name string
	// points, filterNeeds and scoreNeeds are as in Plugin.
	points, filterNeeds, scoreNeeds Points
	weight                          int64 // of its score, by default
	// onlyWith are the behaviours without which a release lacks the rule.
	onlyWith []release.Behaviour
	// defaults sets the rule's arguments in the default profile.
	defaults func(*Profile)

	// These are all that the rule may read, beside a pod's namespace, labels and priority and a node's name
	// and labels. Rules that read the same thing list the same pointer.
	podFields  []*podField
	nodeFields []*nodeField
	watches    []*watch

	// unsupported says why the engine cannot judge the attempt's pods, or returns "".
	unsupported func(*attempt) string
	// preEnqueue says why a pod is not worth trying yet, and what could change that, or returns nil.
	preEnqueue func(*Engine, *Pod) (*Blocker, []*Trigger)
	// preFilter is called for every decision. It may name the only nodes worth trying, with
	// narrowTo, or refuse the pod whatever the node, by returning a Kind and a Reason.
	preFilter func(*attempt) *Blocker

	// These prepare what depends on the pod alone, as PreFilter and PreScore do, and return nil to skip the rule.
	// What they return also serves the pod's replicas, unless one of the podFields is the pod's own.
	filter     func(*attempt) filter
	score      func(*attempt) scorer
	usageScore func(*attempt) usageScorer
	// needs lists the resources that must be free, for the usage table.
	needs func(*attempt) []need
	// scoreError is the error that upstream meets if it has to score the pod, or nil.
	scoreError func(*attempt) error

	// awaits returns what could make a pod that the rule rejected fit on a node, or end its filter's obstacle
	// there, beside a change of that very node or a pod that leaves it.
	awaits func(*attempt) []*Trigger
	// reserve sets aside what the pod needs on its chosen node, and returns nil if that is nothing.
	reserve func(*Engine, *Pod, *node) hold
}

func (r *rule) isIn(kubernetes release.Release) bool {
	return !slices.ContainsFunc(r.onlyWith, func(b release.Behaviour) bool { return !kubernetes.Has(b) })
}

// A podField is something that rules read from a pod. Set fingerprint if replicas have it in common,
// and perPod if each has its own.
type podField struct {
	// fingerprint writes all that the rules read of the field. Pods with the same fingerprints share a shape,
	// so a list needs its length written too, or it could run into the next field.
	fingerprint func(*fingerprinter, *podInfo)
	// readsStatus is for a field that may take more from a pod than its spec, namespace and owners. It reports whether it does.
	readsStatus func(*corev1.Pod) bool
	// compile, if set, derives the field's part of a new shape. Its error is about a label selector.
	compile func(*Engine, *shape, *podInfo) error

	// perPod reports whether the pod has the field, and may note it in the podState.
	perPod func(*podInfo) bool
	// readOnUse means that filters keep no copy of the field but read the pod at each call, so replicas can share them.
	readOnUse bool
	// count, if set, is told when a pod that has the field comes to a node (+1) or leaves it (-1).
	count func(e *Engine, p *Pod, by int)
}

// A fieldSet has a bit for each of a ruleSet's ownFields.
type fieldSet uint32

// A nodeField is something that rules read from a node. When it changes, attempts are made anew and pods are tried again.
type nodeField struct {
	equal func(a, b *corev1.Node) bool
	// update, if set, brings what the rules keep up to date. The node's object, or old, is nil if it goes or comes.
	update func(e *Engine, n *node, old *corev1.Node)
	// readOnUse means that filters and scorers keep no copy of the field, so they stay valid when it changes.
	readOnUse bool
	// onlyScored means that no filter reads the field, so that a change cannot alter which pods fit.
	onlyScored bool
}

// A watch takes in the objects of one kind. It fires a trigger if their change could make a pod fit.
type watch struct {
	kind  *kinds.Kind
	apply func(e *Engine, obj kinds.Object, exists bool)
}

func watching[T kinds.Object](apply func(e *Engine, obj T, exists bool)) *watch {
	var none T
	return &watch{kinds.Of(none), func(e *Engine, obj kinds.Object, exists bool) { apply(e, obj.(T), exists) }}
}

// A ruleSet is a list of rules, with each thing that they read listed once. A rule counts
// here even if no profile enables it, so that shapes and nodes are the same for all profiles.
type ruleSet struct {
	all                    []*rule
	shapeFields, ownFields []*podField
	nodeFields             []*nodeField
	watches                map[*kinds.Kind][]*watch
}

func newRuleSet(all []*rule) ruleSet {
	s := ruleSet{all: all, watches: map[*kinds.Kind][]*watch{}}
	for _, r := range all {
		for _, f := range r.podFields {
			if f.perPod != nil {
				s.ownFields = appendNew(s.ownFields, f)
			} else {
				s.shapeFields = appendNew(s.shapeFields, f)
			}
		}
		for _, f := range r.nodeFields {
			s.nodeFields = appendNew(s.nodeFields, f)
		}
		for _, w := range r.watches {
			s.watches[w.kind] = appendNew(s.watches[w.kind], w)
		}
	}
	return s
}

// named returns a rule that does nothing if there is none of that name.
func (s *ruleSet) named(name string) *rule {
	if at := slices.IndexFunc(s.all, func(r *rule) bool { return r.name == name }); at >= 0 {
		return s.all[at]
	}
	return &rule{name: name}
}

// perPodFields returns the fields for which a pod needs a filter and a scorer of its own from the rule.
func (s *ruleSet) perPodFields(r *rule) (fields fieldSet) {
	for i, f := range s.ownFields {
		if !f.readOnUse && slices.Contains(r.podFields, f) {
			fields |= 1 << i
		}
	}
	return fields
}

// Kinds returns the kinds of object that the engine reads, in the order of their table.
func Kinds() []*kinds.Kind {
	watches := newRuleSet(rules).watches
	return slices.DeleteFunc(slices.Clone(kinds.All), func(k *kinds.Kind) bool {
		return k != kinds.Pod && k != kinds.Node && watches[k] == nil
	})
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
