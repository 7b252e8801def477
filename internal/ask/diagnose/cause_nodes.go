package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// An obstacle is one reason, and the nodes that it rules out when those before it have had their turn.
type obstacle struct {
	*engine.Blocker // that of the nearest of the nodes
	nodes           []*miss
	// everywhere means that it is all that there is to tell, on more than one node.
	everywhere bool
}

// funnel is the order in which people narrow the nodes down: where the pod may go, which of those
// nodes let it in, and what is left on them. Each stage has its wording, and its place in the sentence.
var funnel = []stage{
	{of(engine.VolumeElsewhere), false, 0, (*trouble).volumeClause},
	{selectionKinds, true, 1, (*trouble).selectionClause},
	{of(engine.AffinityUnmet), true, 2, (*trouble).affinityClause},
	{of(engine.Cordoned), false, placeOfClosedNodes, (*trouble).cordonClause},
	{of(engine.UntoleratedTaint), false, placeOfClosedNodes, (*trouble).taintClause},
	{of(engine.SpreadLabelMissing), false, 7, (*trouble).unlabelledClause},
	{of(engine.PortInUse), false, 3, (*trouble).portClause},
	{of(engine.AntiAffinityOwn, engine.AntiAffinityOthers), false, 3, (*trouble).repulsionClause},
	{of(engine.NodeTooSmall, engine.TooLittleFree), false, 4, (*trouble).resourceClause},
	{of(engine.VolumeUnavailable, engine.ClaimUnusable), false, 3, (*trouble).unavailableClause},
	{of(engine.VolumeInUse, engine.VolumeLimit, engine.FeatureMissing), false, 3, (*trouble).plainClause},
	{of(engine.SpreadSkewed), false, 6, (*trouble).skewClause},
}

const placeOfClosedNodes = 5

type stage struct {
	kinds []engine.BlockerKind
	// together makes one obstacle of all the stage's blockers.
	together bool
	place    int
	clause   func(*trouble, obstacle) string
}

var selectionKinds = []engine.BlockerKind{
	engine.NodeSelectorLabel, engine.NodeAffinityLabel, engine.NodeAffinityName, engine.EnforcedAffinity, engine.NodeAffinityVoid,
}

func of(kinds ...engine.BlockerKind) []engine.BlockerKind { return kinds }

// nodeClauses accounts for every node, each by the first stage that rules it out.
func (t *trouble) nodeClauses() []string {
	const mostClauses = 4
	type told struct {
		obstacle
		stage
	}
	var all []told
	left := t.survey.open()
	for i, s := range funnel {
		// That a few nodes are closed is beside the point if something else rules out all of them.
		rulesOutAll := func(s stage) bool {
			return !slices.ContainsFunc(left, func(m *miss) bool { return !m.has(s.kinds...) })
		}
		if s.place == placeOfClosedNodes && !rulesOutAll(s) && slices.ContainsFunc(funnel[i+1:], rulesOutAll) {
			continue
		}
		key := func(m *miss) string {
			if b := m.first(s.kinds...); !s.together {
				return cmp.Or(string(b.Resource), identity(b))
			}
			return ""
		}
		for _, nodes := range groupBy(filter(left, func(m *miss) bool { return m.has(s.kinds...) }), key) {
			all = append(all, told{obstacle{nodes[0].first(s.kinds...), nodes, len(nodes) == len(t.survey.verdicts) && len(nodes) > 1}, s})
		}
		left = filter(left, func(m *miss) bool { return !m.has(s.kinds...) })
	}
	slices.SortStableFunc(all, func(a, b told) int { return cmp.Compare(a.place, b.place) })
	var clauses []string
	if t.isDaemon() && len(all) > 0 && t.pod.Spec.NodeName == "" {
		clauses = append(clauses, "the pod is the DaemonSet's for "+all[0].nodes[0].node)
	}
	var others []*miss
	for i, o := range all {
		if i < mostClauses {
			clauses = append(clauses, o.clause(t, o.obstacle))
		} else {
			others = append(others, o.nodes...)
		}
	}
	if len(others) > 0 {
		clauses = append(clauses, count(len(others), "other node")+agree(len(others), " has", " have")+" other blockers")
	}
	return clauses
}

// who names the nodes as a subject, and gives its verb in the form that agrees with it.
func (o obstacle) who(singular, plural string) string {
	if o.everywhere {
		return "every node " + singular
	}
	return nameNodes(namesOf(o.nodes)) + " " + agree(len(o.nodes), singular, plural)
}

func (o obstacle) where() string {
	if o.everywhere {
		return "every node"
	}
	return nameNodes(namesOf(o.nodes))
}

// passing returns the nodes that have no blocker of these kinds.
func (t *trouble) passing(kinds ...engine.BlockerKind) []string {
	return namesOf(filter(t.survey.open(), func(m *miss) bool { return !m.has(kinds...) }))
}

func (t *trouble) plainClause(o obstacle) string {
	if strings.HasPrefix(o.Detail, "has ") || strings.HasPrefix(o.Detail, "does ") {
		if len(o.nodes) > 1 {
			return fmt.Sprintf("%s, like %s, %s", o.nodes[0].node, count(len(o.nodes)-1, "other node"), o.Detail)
		}
		return o.nodes[0].node + " " + o.Detail
	}
	if o.everywhere {
		return o.Detail
	}
	return "on " + o.where() + " " + o.Detail
}

func (t *trouble) cordonClause(o obstacle) string { return o.who("is", "are") + " cordoned" }

func (t *trouble) taintClause(o obstacle) string {
	switch o.Taint.Key {
	case v1.TaintNodeUnreachable:
		return o.who("is", "are") + " unreachable"
	case v1.TaintNodeNotReady:
		return o.who("is", "are") + " not ready"
	}
	taint := o.Taint.ToString()
	if slices.ContainsFunc(o.nodes, func(m *miss) bool { return m.like(o.Blocker).Taint.Value != o.Taint.Value }) {
		taint = o.Taint.Key + ":" + string(o.Taint.Effect)
	}
	clause := fmt.Sprintf("%s the untolerated taint %s", o.who("has", "have"), taint)
	for _, own := range t.pod.Spec.Tolerations {
		switch {
		case own.Key == o.Taint.Key && own.Operator != v1.TolerationOpExists && own.Value != o.Taint.Value:
			return fmt.Sprintf("%s (the pod tolerates only %s=%s)", clause, own.Key, own.Value)
		case own.Key == o.Taint.Key:
			return fmt.Sprintf("%s (the pod tolerates only the effect %s)", clause, own.Effect)
		case isSlip(own.Key, o.Taint.Key):
			return fmt.Sprintf("%s (the pod's toleration spells it %s)", clause, own.Key)
		}
	}
	return clause
}

func (t *trouble) selectionClause(o obstacle) string {
	source := "the pod's " + ruleName(o.Blocker)
	if o.Kind == engine.EnforcedAffinity {
		source = "the " + ruleName(o.Blocker)
	}
	if o.Requirement == nil {
		return "the pod's " + o.Detail
	}
	var needs []string
	terms := map[int]bool{}
	for _, group := range t.survey.groups {
		for _, b := range group[0].blockers {
			if b.Requirement == nil || group[0].barred {
				continue
			}
			if needs = append(needs, engine.DescribeRequirement(b.Requirement)); ruleName(&b) != ruleName(o.Blocker) {
				source = "the pod"
			}
			terms[b.Index] = terms[b.Index] || b.Kind == engine.NodeAffinityLabel
		}
	}
	needs = distinct(needs)
	wanted := some(needs) + t.originOf(o.Requirement)
	if len(terms) > 1 {
		wanted = "a node that matches one of its terms (" + some(needs) + ")"
	}
	if matching := t.passing(selectionKinds...); len(matching) > 0 {
		return fmt.Sprintf("%s needs %s, which leaves only %s", source, wanted, nameNodes(matching))
	}
	if t.pod.Spec.NodeName != "" {
		return fmt.Sprintf("%s needs %s, which that node lacks", source, wanted)
	}
	for _, b := range o.nodes[0].blockers {
		if r := b.Requirement; r != nil && !slices.ContainsFunc(o.nodes, func(m *miss) bool { return m.like(&b) == nil }) {
			return fmt.Sprintf("the pod's %s needs %s%s, which no node has%s", ruleName(&b), engine.DescribeRequirement(r), t.originOf(r), t.whatNodesHave(r))
		}
	}
	return fmt.Sprintf("%s needs %s, and no node meets it all (%s, the nearest, fails on %s)", source, wanted, o.nodes[0].node, engine.DescribeRequirement(o.Requirement))
}

// originOf notes a requirement that the pod got from its RuntimeClass.
func (t *trouble) originOf(r *v1.NodeSelectorRequirement) string {
	for _, origin := range t.admissionOrigins() {
		if class, ok := strings.CutPrefix(origin.Source, "RuntimeClass/"); ok && strings.Contains(origin.Detail, r.Key+"=") {
			return " (from RuntimeClass " + class + ")"
		}
	}
	return ""
}

func (t *trouble) whatNodesHave(r *v1.NodeSelectorRequirement) string {
	labels := t.nodeLabels()
	if meant, ok := labels.correct(r); ok {
		return " (the nodes spell it " + engine.DescribeRequirement(&meant) + ")"
	}
	if values := labels.values(r.Key); len(values) > 0 {
		return fmt.Sprintf(" (%s is %s)", r.Key, strings.Replace(some(values), " and ", " or ", 1))
	}
	return ""
}

func (t *trouble) volumeClause(o obstacle) string {
	bound := fmt.Sprintf("claim %s is bound to volume %s", o.Claim, o.Volume)
	if volume := get[*v1.PersistentVolume](t.cluster, "", o.Volume); volume != nil && volume.Spec.Local != nil {
		bound = fmt.Sprintf("claim %s is bound to local volume %s", o.Claim, o.Volume)
	}
	key, value, simple := t.homeOf(o.Volume)
	switch reach := t.passing(engine.VolumeElsewhere); {
	case len(reach) > 0 && simple && key != v1.LabelHostname:
		return fmt.Sprintf("%s in %s, which leaves only %s", bound, nameDomains(key, []string{value}), nameNodes(reach))
	case len(reach) > 0:
		return fmt.Sprintf("%s, which only %s can reach", bound, nameNodes(reach))
	case simple && key == v1.LabelHostname && !t.nodeLabels()[key][value]:
		return fmt.Sprintf("%s, whose node %s no longer exists", bound, value)
	case simple && !t.nodeLabels()[key][value]:
		return fmt.Sprintf("%s in %s, which has no node", bound, nameDomains(key, []string{value}))
	}
	return "no node can reach all of the pod's volumes: " + o.Detail
}

func (t *trouble) unavailableClause(o obstacle) string {
	where := "on " + o.where()
	if o.everywhere {
		where = "on any node"
	}
	return strings.NewReplacer(" here", " "+where, "this node", o.where()).Replace(o.Detail)
}

// claimClause is for a claim that stops the pod whatever the node.
func (t *trouble) claimClause(b *engine.Blocker) string {
	claim := get[*v1.PersistentVolumeClaim](t.cluster, t.pod.Namespace, b.Claim)
	if claim == nil {
		return fmt.Sprintf("the pod mounts claim %s, which does not exist in namespace %s", b.Claim, t.pod.Namespace)
	}
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return b.Detail
	}
	unbound := fmt.Sprintf("claim %s is not bound, because no free volume offers it %s", claim.Name, claim.Spec.Resources.Requests.Storage())
	switch class := ptr.Deref(claim.Spec.StorageClassName, ""); {
	case class == "":
		return unbound + " and it has no StorageClass to provision one"
	case get[*storagev1.StorageClass](t.cluster, "", class) == nil:
		return fmt.Sprintf("%s and its StorageClass %s does not exist", unbound, class)
	case !t.provisions(claim):
		return fmt.Sprintf("%s and its StorageClass %s has no provisioner", unbound, class)
	}
	return b.Detail
}
