package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/printable"
)

// mostNewNodes bounds the nodes that a fix adds.
const mostNewNodes = 1000

var labelNode = []string{"label", "node"}

func (t *trouble) taintRemedies(taint *v1.Taint, group []*miss) []remedy {
	if isCondition(taint) {
		return nil
	}
	toleration := v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		toleration.Operator = v1.TolerationOpExists
	}
	tolerate, remove, whose := costRefine+5, costRelax, "nodes that the taint keeps for others"
	if isControlPlane(taint) {
		tolerate, remove, whose = costDisrupt, costDisrupt+10, "the control plane's nodes"
	}
	text := verbatim(taint.ToString())
	group = filter(group, func(m *miss) bool {
		return slices.ContainsFunc(m.blockers, func(b engine.Blocker) bool { return b.Taint != nil && b.Taint.ToString() == taint.ToString() })
	})
	return append(
		t.onNodes(group, remove, "remove the taint "+text+" from %s", "every pod may then run on %s",
			[]string{"taint", "node"}, taint.Key+":"+string(taint.Effect)+"-"),
		t.editPod(tolerate, "tolerate the taint "+taint.ToString(), "the pods may run on "+whose, func(spec *v1.PodSpec) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}))
}

// factLabels say what a node is. To change one would be a lie, and the kubelet would put it right.
var factLabels = []string{
	v1.LabelHostname, v1.LabelOSStable, v1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	v1.LabelInstanceType, v1.LabelInstanceTypeStable, v1.LabelWindowsBuild,
	v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion,
}

// labelRemedies change the nodes to suit a requirement, or the requirement to suit the nodes.
func (t *trouble) labelRemedies(b *engine.Blocker, group []*miss) (remedies []remedy) {
	r := b.Requirement
	if r == nil {
		return nil
	}
	if b.Kind != engine.NodeAffinityName {
		remedies = t.relabelRemedies(r, group)
	}
	if b.Kind == engine.EnforcedAffinity {
		return remedies
	}
	wanted, source := engine.DescribeRequirement(r), ruleName(b)
	if meant, ok := t.nodeLabels().correct(r); ok {
		does := fmt.Sprintf("change %s to %s in the %s", wanted, engine.DescribeRequirement(&meant), source)
		remedies = append(remedies, t.editPod(costSlip, does, "nothing, if that is the label that was meant", func(spec *v1.PodSpec) {
			replaceRequirement(spec, b.Kind, r, &meant)
		}))
	}
	return append(remedies, t.editPod(costRelax, fmt.Sprintf("drop %s from the %s", wanted, source), "the pods may run on nodes without "+wanted,
		func(spec *v1.PodSpec) { replaceRequirement(spec, b.Kind, r, nil) }))
}

func ruleName(b *engine.Blocker) string {
	switch b.Kind {
	case engine.NodeSelectorLabel:
		return "nodeSelector"
	case engine.EnforcedAffinity:
		return "scheduler's addedAffinity"
	}
	return "node affinity"
}

func (t *trouble) relabelRemedies(r *v1.NodeSelectorRequirement, group []*miss) []remedy {
	value, wanted := satisfyingValue(r)
	if wanted {
		return t.setLabelRemedies(r.Key, value, group)
	}
	if slices.Contains(factLabels, r.Key) {
		return nil
	}
	return t.onNodes(group, costRelax+5, "remove the label "+verbatim(r.Key)+" from %s", "pods that select that label no longer go to %s", labelNode, r.Key+"-")
}

// setLabelRemedies would rather label nodes that lack the key than overwrite the value of others.
func (t *trouble) setLabelRemedies(key, value string, group []*miss) (remedies []remedy) {
	label := key + "=" + value
	labelled := func(m *miss) bool {
		_, has := get[*v1.Node](t.cluster, "", m.node).Labels[key]
		return has
	}
	if key != v1.LabelHostname {
		remedies = t.onNodes(filter(group, func(m *miss) bool { return !labelled(m) }), costRefine,
			"label %s with "+verbatim(label), "nothing, if that is true of %s", labelNode, label)
	}
	if slices.Contains(factLabels, key) {
		return remedies
	}
	return append(remedies, t.onNodes(filter(group, labelled), costRelax+5,
		"relabel %s as "+verbatim(label), "the new value must be true, and pods that select the old one no longer go to %s", labelNode, label, "--overwrite")...)
}

// satisfyingValue returns a value with which a node meets a requirement, unless it does so best without the label.
func satisfyingValue(r *v1.NodeSelectorRequirement) (value string, wanted bool) {
	if len(r.Values) == 0 {
		return "true", r.Operator == v1.NodeSelectorOpExists
	}
	bound, _ := strconv.ParseInt(r.Values[0], 10, 64)
	switch r.Operator {
	case v1.NodeSelectorOpGt:
		return strconv.FormatInt(bound+1, 10), true
	case v1.NodeSelectorOpLt:
		return strconv.FormatInt(bound-1, 10), true
	}
	return r.Values[0], r.Operator == v1.NodeSelectorOpIn
}

// replaceRequirement puts another requirement in the place of one, or with nil drops it.
func replaceRequirement(spec *v1.PodSpec, kind engine.BlockerKind, old, replacement *v1.NodeSelectorRequirement) {
	if kind == engine.NodeSelectorLabel {
		if value, has := spec.NodeSelector[old.Key]; has && slices.Contains(old.Values, value) {
			delete(spec.NodeSelector, old.Key)
			if replacement != nil {
				spec.NodeSelector[replacement.Key] = replacement.Values[0]
			}
		}
		return
	}
	replace := func(list []v1.NodeSelectorRequirement) (changed []v1.NodeSelectorRequirement) {
		for _, r := range list {
			if r.Key != old.Key || r.Operator != old.Operator || !slices.Equal(distinct(r.Values), distinct(old.Values)) {
				changed = append(changed, r)
			} else if replacement != nil {
				changed = append(changed, *replacement)
			}
		}
		return changed
	}
	editNodeTerms(spec, func(term *v1.NodeSelectorTerm) {
		term.MatchExpressions, term.MatchFields = replace(term.MatchExpressions), replace(term.MatchFields)
	})
}

// editNodeTerms edits each term of the required node affinity. A term that it leaves asking for
// nothing would match no node, so then the whole rule goes.
func editNodeTerms(spec *v1.PodSpec, edit func(*v1.NodeSelectorTerm)) {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return
	}
	affinity := spec.Affinity.NodeAffinity
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		if edit(&terms[i]); len(terms[i].MatchExpressions)+len(terms[i].MatchFields) == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil && len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0 {
		spec.Affinity.NodeAffinity = nil
	}
	if *spec.Affinity == (v1.Affinity{}) {
		spec.Affinity = nil
	}
}

// unpinRemedies are for a pod that names its node.
func (t *trouble) unpinRemedies() []remedy {
	if t.pod.Spec.NodeName == "" {
		return nil
	}
	return []remedy{t.editPod(costTune, "remove nodeName so that the scheduler chooses a node", "the pod is no longer tied to "+t.pod.Spec.NodeName,
		func(spec *v1.PodSpec) { spec.NodeName = "" })}
}

// newNodeRemedies add nodes like the nearest miss, or like the nearest of each zone in turn.
func (t *trouble) newNodeRemedies() []remedy {
	if t.isDaemon() || t.pod.Spec.NodeName != "" {
		return nil
	}
	models := filter(t.survey.open(), func(m *miss) bool { return t.node(m.node) != nil && !slices.ContainsFunc(m.blockers, outlastsNewNode) })
	if len(models) == 0 {
		return nil
	}
	// A new node in a domain that is ahead helps only once the others have caught up.
	lead := func(m *miss) (skew int) {
		for _, b := range m.blockers {
			if b.TopologyKey != v1.LabelHostname {
				skew += b.Skew
			}
		}
		return skew
	}
	slices.SortStableFunc(models, func(a, b *miss) int { return cmp.Compare(lead(a), lead(b)) })
	remedies := []remedy{t.addNodes("add nodes", costNodes, models[:1])}
	for _, c := range t.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != v1.DoNotSchedule || c.TopologyKey == v1.LabelHostname {
			continue
		}
		var spread []*miss
		for _, domain := range groupBy(models, func(m *miss) string { return t.node(m.node).Labels[c.TopologyKey] }) {
			spread = append(spread, domain[0])
		}
		if len(spread) > 1 {
			remedies = append(remedies, t.addNodes("add nodes to each "+domainNoun(c.TopologyKey), costNodes+1, spread))
		}
	}
	return remedies
}

// outlastsNewNode reports whether a fresh node from the same pool would have the blocker too.
func outlastsNewNode(b engine.Blocker) bool {
	switch b.Kind {
	case engine.Cordoned, engine.TooLittleFree, engine.PortInUse, engine.VolumeLimit, engine.SpreadSkewed:
		return false
	case engine.UntoleratedTaint:
		return !isCondition(b.Taint)
	case engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return b.TopologyKey != v1.LabelHostname
	}
	return true
}

// addNodes deals more and more new nodes over the models.
func (t *trouble) addNodes(name string, cost cost, models []*miss) remedy {
	most := min(max(shortfall(t.workload), 1)+len(models), mostNewNodes)
	return remedy{name: name, cost: cost, strongest: most - 1, dose: func(strength int) change {
		total := strength + 1
		c := change{givesUp: "the cost of " + count(total, "more node")}
		var parts []string
		for i, model := range models[:min(total, len(models))] {
			n := (total - i + len(models) - 1) / len(models)
			part := count(n, "node") + " like " + model.node
			if zone := t.node(model.node).Labels[v1.LabelTopologyZone]; zone != "" {
				part += " in " + nameDomains(v1.LabelTopologyZone, []string{zone})
			}
			parts = append(parts, part)
			c.prepare = append(c.prepare, addNodesStep(n, model.node))
		}
		c.does = "add " + some(parts)
		return c
	}}
}

func addNodesStep(n int, model string) string {
	return printable.Command("add", "nodes", strconv.Itoa(n), "--like", model)
}
