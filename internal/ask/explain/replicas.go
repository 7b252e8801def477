package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// A contest is why one pod has its node and not one of the rivals. Where the replicas are apart, the rivals are
// the nodes of its siblings. Where they are together, the rivals are all the other nodes.
type contest struct {
	pod   *v1.Pod
	today bool
	factor
	evidence string
}

// A factor is a filter that ruled the rivals out, or else the plugin whose score decided. It is zero for a tie.
type factor struct {
	blocker  engine.BlockerKind
	resource v1.ResourceName
	plugin   string
	// partly means that other filters ruled out some of the rivals.
	partly bool
}

// contestsOf looks at some of a workload's running pods. The first to be placed had no sibling to join or to avoid.
func (e *Explainer) contestsOf(running []*v1.Pod, together bool) (contests []contest) {
	const mostContests = 12
	earlier := map[string]bool{}
	for i, pod := range running {
		node := pod.Spec.NodeName
		if record, recorded := e.options.Placements.find(pod); recorded && i > 0 && earlier[node] == together && len(contests) < mostContests {
			if c, ok := contestOf(pod, record.Nodes, func(rival string) bool { return together || earlier[rival] }); ok {
				contests = append(contests, c)
			}
		}
		earlier[node] = true
	}
	if len(contests) > 0 {
		return contests
	}
	for _, pods := range lists.GroupBy(running, func(pod *v1.Pod) string { return pod.Spec.NodeName })[:min(mostContests, len(earlier))] {
		pod := pods[len(pods)-1]
		if c, ok := contestOf(pod, e.today(pod).Nodes, func(rival string) bool { return together || earlier[rival] }); ok {
			c.today = true
			contests = append(contests, c)
		}
	}
	return contests
}

// contestOf reports false if the verdicts do not account for the pod's node, since a rival would do better.
func contestOf(pod *v1.Pod, verdicts []engine.Verdict, isRival func(node string) bool) (contest, bool) {
	var own, best *engine.Verdict
	var blocked []*engine.Verdict
	for i := range verdicts {
		switch v := &verdicts[i]; {
		case v.Node == pod.Spec.NodeName:
			own = v
		case !isRival(v.Node):
		case v.Fits && (best == nil || v.Total > best.Total):
			best = v
		case len(v.Blockers) > 0:
			blocked = append(blocked, v)
		}
	}
	c := contest{pod: pod}
	switch {
	case best == nil && len(blocked) > 0:
		groups := lists.GroupBy(blocked, func(v *engine.Verdict) string { return blockerNoun(factorOf(firmest(v))) })
		rival := slices.MaxFunc(groups, func(a, b []*engine.Verdict) int { return len(a) - len(b) })[0]
		c.factor, c.evidence = factorOf(firmest(rival)), fmt.Sprintf("%s is ruled out (%s)", rival.Node, firmest(rival).Detail)
		c.partly = len(groups) > 1
	case best == nil || own == nil || !own.Fits || own.Total < best.Total:
		return c, false
	case own.Total == best.Total:
		c.evidence = fmt.Sprintf("%s and %s both score %d", own.Node, best.Node, own.Total)
	default:
		c.plugin = decidingPlugin(own.Scores, best.Scores)
		c.evidence = fmt.Sprintf("%s beats %s by %d to %d, mostly for %s (%d to %d)",
			own.Node, best.Node, own.Total, best.Total, c.plugin, own.Scores[c.plugin], best.Scores[c.plugin])
	}
	return c, true
}

// firmest prefers a rule to a lack of room, which comes and goes.
func firmest(v *engine.Verdict) *engine.Blocker {
	return &v.Blockers[max(0, slices.IndexFunc(v.Blockers, func(b engine.Blocker) bool { return b.Kind != engine.TooLittleFree }))]
}

func factorOf(b *engine.Blocker) factor {
	return factor{blocker: b.Kind, resource: b.Resource, plugin: b.Rule}
}

func blockerNoun(f factor) string {
	switch f.blocker {
	case engine.TooLittleFree, engine.NodeTooSmall:
		if f.resource == v1.ResourcePods {
			return "a lack of pod slots"
		}
		return "a lack of " + string(f.resource)
	case engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return "a required pod anti-affinity"
	case engine.AffinityUnmet:
		return "their required pod affinity"
	case engine.SpreadSkewed, engine.SpreadLabelMissing:
		return "their DoNotSchedule spread constraint"
	case engine.NodeSelectorLabel:
		return "their nodeSelector"
	case engine.NodeAffinityLabel, engine.NodeAffinityName, engine.EnforcedAffinity:
		return "a required node affinity"
	case engine.UntoleratedTaint:
		return "a taint that they do not tolerate"
	case engine.Cordoned:
		return "a cordon"
	case engine.PortInUse:
		return "a host port"
	case engine.VolumeElsewhere:
		return "the place of their volumes"
	}
	return "the rule " + f.plugin
}

func scoreNoun(plugin string, pod *v1.Pod) string {
	switch plugin {
	case engine.PodTopologySpread:
		if len(pod.Spec.TopologySpreadConstraints) == 0 {
			return "the scheduler's default spreading"
		}
		return "their ScheduleAnyway spread constraint"
	case engine.InterPodAffinity:
		return "a preferred pod affinity or anti-affinity"
	case engine.NodeAffinity:
		return "a preferred node affinity"
	case engine.TaintToleration:
		return "the score for PreferNoSchedule taints"
	case engine.NodeResourcesFit:
		return "the score for how full a node is"
	case engine.NodeResourcesBalancedAllocation:
		return "the score for balanced cpu and memory"
	case engine.ImageLocality:
		return "the score for images that a node already has"
	}
	return "a score"
}

// reason completes "the pods are apart because", or "together because".
func (c contest) reason(together bool) string {
	switch {
	case c.blocker != "" && together && c.partly:
		return "no other node takes them, mostly for " + blockerNoun(c.factor)
	case c.blocker != "" && together:
		return blockerNoun(c.factor) + " keeps them off every other node"
	case c.blocker == engine.SpreadSkewed || c.blocker == engine.TooLittleFree:
		return blockerNoun(c.factor) + " spreads them out"
	case c.blocker != "":
		return blockerNoun(c.factor) + " keeps them apart"
	case c.plugin == "":
		return "the nodes tie, and chance decides"
	case together:
		return fmt.Sprintf("%s (%s) favours that node", scoreNoun(c.plugin, c.pod), c.plugin)
	}
	return fmt.Sprintf("%s (%s) favours the nodes with fewer of them", scoreNoun(c.plugin, c.pod), c.plugin)
}

// explainReplicas says why a workload's pods are on several nodes or all on one, with the pod that shows it best.
func (e *Explainer) explainReplicas(w sim.Workload, running []*v1.Pod) Diagnosis {
	counts := w.RunningOn()
	together := len(counts) == 1
	where := fmt.Sprintf("the %d pods run on %d nodes", len(running), len(counts))
	if together {
		where = fmt.Sprintf("all %d pods run on %s", len(running), running[0].Spec.NodeName)
	}
	if together && len(running) == 2 {
		where = "both pods run on " + running[0].Spec.NodeName
	}
	groups := lists.GroupBy(e.contestsOf(running, together), func(c contest) string { return c.reason(together) })
	slices.SortStableFunc(groups, func(a, b []contest) int { return len(b) - len(a) })
	pod := e.samplePod(running)
	if len(groups) > 0 {
		pod = groups[0][0].pod
	}
	d := e.explainRunning(w, pod)
	var details []string
	if !together {
		details = append(details, "they are on "+podsByNode(counts))
	}
	switch {
	case together && e.finder.NamesItsNode(w, pod):
		where += " because their template names that node, so no scheduler chose it"
	case together && len(e.finder.Nodes.All) == 1:
		where += ", which is the only node"
	case len(groups) == 0:
		where += ", which today's rules and scores do not account for"
		details = append(details, "the scheduler never moves a running pod, so they stay where the cluster of their time put them")
	default:
		where += " because " + groups[0][0].reason(together)
		details = append(details, contestClauses(groups, together)...)
	}
	d.lead(where, append(details, e.unsettledClauses(running)...)...)
	return d
}

// contestClauses gives an example of the commonest reason, and names the others.
func contestClauses(groups [][]contest, together bool) []string {
	first := groups[0][0]
	when := "when " + first.pod.Name + " was placed"
	if first.today {
		when = "for " + first.pod.Name + ", as the cluster is today"
	}
	clauses := []string{when + ": " + first.evidence}
	if first.blocker == "" && first.plugin != "" && !together {
		clauses = append(clauses, "a score is only a preference, so it does not stop them from sharing a node")
	}
	for _, group := range groups[1:min(3, len(groups))] {
		clauses = append(clauses, fmt.Sprintf("for %s the reason is that %s", group[0].pod.Name, group[0].reason(together)))
	}
	return clauses
}

func podsByNode(counts map[string]int) string {
	const mostNamed = 6
	nodes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	var words []string
	for _, node := range nodes[:min(mostNamed, len(nodes))] {
		words = append(words, fmt.Sprintf("%s (%d)", node, counts[node]))
	}
	if len(nodes) > mostNamed {
		words = append(words, phrase.Count(len(nodes)-mostNamed, "more node"))
	}
	return phrase.Series(words, "and")
}
