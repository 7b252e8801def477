package engine

import "github.com/berth-sched/berth/internal/scheduler/engine/nodeset"

// rules lists every rule, in the order of kube-scheduler's default profile.
var rules = []*rule{
	&nodeNameRule,
	&unschedulableRule,
	&taintRule,
	&nodeAffinityRule,
	&portsRule,
	&resourcesRule,
	&volumeRestrictionsRule,
	&volumeLimitsRule,
	&volumeBindingRule,
	&volumeZoneRule,
	&spreadRule,
	&podAffinityRule,
	&balanceRule,
	&imageRule,
	&featuresRule,
}

// The rules' names, which are those of kube-scheduler's plugins.
const (
	NodeName                        = "NodeName"
	NodeUnschedulable               = "NodeUnschedulable"
	TaintToleration                 = "TaintToleration"
	NodeAffinity                    = "NodeAffinity"
	NodePorts                       = "NodePorts"
	NodeResourcesFit                = "NodeResourcesFit"
	VolumeRestrictions              = "VolumeRestrictions"
	NodeVolumeLimits                = "NodeVolumeLimits"
	VolumeBinding                   = "VolumeBinding"
	VolumeZone                      = "VolumeZone"
	PodTopologySpread               = "PodTopologySpread"
	InterPodAffinity                = "InterPodAffinity"
	NodeResourcesBalancedAllocation = "NodeResourcesBalancedAllocation"
	ImageLocality                   = "ImageLocality"
	NodeDeclaredFeatures            = "NodeDeclaredFeatures"
)

// maxScore is the highest score that a rule gives, before its weight.
const maxScore = 100

// A rule is one of kube-scheduler's plugins. Its functions do the work on the pod that comes
// before any node, and return nil when the rule has nothing to say about this pod.
type rule struct {
	name   string
	weight int64 // of its score, by default

	// preFilter may refuse the pod, or name the only nodes worth trying. It runs for each pod.
	preFilter  func(*attempt) *refusal
	filter     func(*attempt) filter
	score      func(*attempt) scorer
	usageScore func(*attempt) usageScorer

	// perPod marks a rule that reads what lies outside the shape, and so cannot be shared by replicas.
	perPod bool
}

func ruleNamed(name string) *rule {
	for _, r := range rules {
		if r.name == name {
			return r
		}
	}
	return &rule{name: name}
}

// A refusal rejects a pod whatever the node.
type refusal struct {
	rule   string
	reason string
	claim  string // the claim at fault, if any
}

// A filter is a rule's test for one pod.
type filter interface {
	// check is the rule's predicate: it adds the node's rejections, if any, to the verdict.
	check(*node, *verdict)
	// narrow drops from the set exactly the nodes that check rejects, many at a time.
	narrow(nodeset.Set)
	// explain says what stands in the way on a node that check rejects.
	explain(*node) []Blocker
}

// A podSensitive filter depends on which pods run, so evictions and nominations can sway it.
type podSensitive interface {
	filter
	// begin starts a decision.
	begin()
	// adjust makes check on this node act as if the pod had come (+1) or gone (-1), until reset.
	adjust(n *node, p *Pod, by int)
	reset()
	// nodeLocal reports whether only a node's own pods bear on its verdict.
	nodeLocal() bool
}

// An awaiting filter can be satisfied by more than a change of nodes or a pod that leaves.
type awaiting interface {
	awaits() []*Trigger
}

// A scorer is a rule's preference among the feasible nodes.
type scorer interface {
	// inputs appends sets such that two nodes that none of them tells apart score the same.
	inputs([]nodeset.Set) []nodeset.Set
	// score fills in the score of each sample. Every feasible node is like one of the samples,
	// so a range over the samples is the range over all.
	score(feasible nodeset.Set, samples []int, scores []int64)
}

// A usageScorer scores a node by its own resources alone, so its scores last until that node changes.
type usageScorer interface {
	// addScores adds weight times the score of the nodes from first on, one for each of the totals.
	// There are at most nodeset.WordSize of them.
	addScores(first int, weight int64, totals []int64)
}

// A verdict is a filter's answer for one node; with no reasons, the node passes.
type verdict struct {
	reasons []string
	// unresolvable means that no eviction could help.
	unresolvable bool
}

func (v *verdict) reject(reason string) { v.reasons = append(v.reasons, reason) }

func (v *verdict) rejectUnresolvable(reason string) {
	v.reject(reason)
	v.unresolvable = true
}

func (v *verdict) passes() bool { return len(v.reasons) == 0 }

func (v *verdict) clear() { v.reasons, v.unresolvable = v.reasons[:0], false }

// A fixedFilter admits a set of nodes that no pod's coming or going changes.
type fixedFilter struct {
	admitted nodeset.Set
	reason   string
	why      func(*node) []Blocker
}

// admitOnly returns a fixedFilter, or nil if every node passes.
func (l *layout) admitOnly(admitted nodeset.Set, reason string, why func(*node) []Blocker) filter {
	if l.all.Within(admitted) {
		return nil
	}
	return &fixedFilter{admitted, reason, why}
}

func (f *fixedFilter) check(n *node, v *verdict) {
	if !f.admitted.Has(n.index) {
		v.rejectUnresolvable(f.reason)
	}
}

func (f *fixedFilter) narrow(nodes nodeset.Set) { nodes.And(f.admitted) }

func (f *fixedFilter) explain(n *node) []Blocker { return f.why(n) }

// narrowByCheck is narrow for a filter that has no quicker way.
func (l *layout) narrowByCheck(f filter, nodes nodeset.Set) {
	var v verdict
	for i := range nodes.All() {
		if f.check(l.nodes[i], &v); !v.passes() {
			nodes.Remove(i)
			v.clear()
		}
	}
}

// scaleToHighest rescales raw scores so that the highest becomes maxScore.
func scaleToHighest(scores []int64) {
	var highest int64
	for _, score := range scores {
		highest = max(highest, score)
	}
	if highest == 0 {
		return
	}
	for i, score := range scores {
		scores[i] = maxScore * score / highest
	}
}

// weightedSets is the start of a scorer whose raw score is the weights of the sets that a node is in.
type weightedSets struct {
	sets    []nodeset.Set
	weights []int64
}

func (w *weightedSets) add(nodes nodeset.Set, weight int64) {
	w.sets, w.weights = append(w.sets, nodes), append(w.weights, weight)
}

func (w *weightedSets) inputs(sets []nodeset.Set) []nodeset.Set { return append(sets, w.sets...) }

func (w *weightedSets) addUp(samples []int, sums []int64) {
	clear(sums)
	for s, nodes := range w.sets {
		for i, node := range samples {
			if nodes.Has(node) {
				sums[i] += w.weights[s]
			}
		}
	}
}
