package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// Placements keeps the scores of the moment when pods were placed, since each later pod changes them.
type Placements struct {
	of      kube.Ref
	byPod   map[types.UID]placement
	byOwner map[types.UID]int
}

type placement struct {
	engine.Explanation
	victims []string
}

// NewPlacements follows the pod of this name, or the first pods of each revision of the workload.
func NewPlacements(of kube.Ref) *Placements {
	return &Placements{of: of, byPod: map[types.UID]placement{}, byOwner: map[types.UID]int{}}
}

// Record is to be called before each pod is bound, as sim.Options.BeforeBind is.
func (p *Placements) Record(e *engine.Engine, pod *engine.Pod, workload kube.Ref, d engine.Decision) {
	const mostVerdicts = 20_000 // for one revision
	obj := pod.Object()
	if obj.Namespace != p.of.Namespace || workload.Name != p.of.Name && obj.Name != p.of.Name {
		return
	}
	var owner types.UID
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && obj.Name != p.of.Name {
		if owner = ref.UID; p.byOwner[owner] > mostVerdicts {
			return
		}
	}
	record := placement{Explanation: e.Explain(pod), victims: podNames(objectsOf(d.Victims))}
	p.byPod[obj.UID] = record
	p.byOwner[owner] += len(record.Nodes)
}

func (p *Placements) lookup(pod *v1.Pod) (placement, bool) {
	if p == nil {
		return placement{}, false
	}
	record, ok := p.byPod[pod.UID]
	return record, ok
}

// explainPlaced says why a pod is where it is. With no pod named, it takes one of the workload's.
func (d *Doctor) explainPlaced(w sim.Workload, pod *v1.Pod) Diagnosis {
	if running := filter(w.Pods(), isRunning); pod == nil && len(running) > 0 {
		pod = running[max(0, slices.IndexFunc(running, func(p *v1.Pod) bool {
			_, recorded := d.options.Placements.lookup(p)
			return recorded
		}))]
	}
	result := about(w.Ref, pod)
	switch {
	case pod == nil:
		result.Outcome, result.Cause = Idle, title(w.Ref)+" has no running pod, and none that waits."
		return result
	case kube.IsFinished(pod):
		result.Outcome, result.Message = Finished, pod.Status.Message
		result.Cause = fmt.Sprintf("The pod has ended (%s), and holds no room.", cmp.Or(pod.Status.Reason, string(pod.Status.Phase)))
		return result
	case !isActive(pod):
		result.Outcome, result.Cause = Evicted, "The pod has been deleted, and stays Terminating until its kubelet answers."
		return result
	}
	record, then := d.options.Placements.lookup(pod)
	if !then {
		record.Explanation = d.cluster.Engine().Explain(d.cluster.Handle(pod.Namespace, pod.Name))
	}
	t := &trouble{Doctor: d, workload: w, pod: pod}
	for _, origin := range t.origins() {
		result.Origins = append(result.Origins, origin.Detail)
	}
	s := newSurvey(record.Explanation, pod)
	result.Outcome, result.Nodes, result.Groups = Scheduled, s.nodes(), s.printedGroups()
	result.Choice = choose(result.Nodes, pod.Spec.NodeName)
	result.Choice.Today, result.Choice.Victims = !then, record.victims
	result.Cause = sentence(d.describeChoice(&result, pod, s))
	return result
}

func choose(nodes []Node, winner string) *Choice {
	c := &Choice{Ranking: filter(nodes, func(n Node) bool { return n.Fits })}
	if len(c.Ranking) == 0 {
		return c
	}
	slices.SortStableFunc(c.Ranking, func(a, b Node) int { return cmp.Compare(*b.Total, *a.Total) })
	c.Ties = len(filter(c.Ranking, func(n Node) bool { return *n.Total == *c.Ranking[0].Total }))
	i := slices.IndexFunc(c.Ranking, func(n Node) bool { return n.Name == winner })
	if i < 0 || len(c.Ranking) == 1 {
		return c
	}
	own := c.Ranking[i]
	c.Ranking = slices.Insert(slices.Delete(c.Ranking, i, i+1), 0, own)
	rival := c.Ranking[1]
	c.RunnerUp = rival.Name
	if lead := cmp.Compare(*own.Total, *rival.Total); lead != 0 {
		c.DecidedBy = slices.MaxFunc(slices.Sorted(maps.Keys(own.Scores)), func(a, b string) int {
			return lead * cmp.Compare(own.Scores[a]-rival.Scores[a], own.Scores[b]-rival.Scores[b])
		})
	}
	return c
}

func (d *Doctor) describeChoice(result *Diagnosis, pod *v1.Pod, s *survey) string {
	c, node := result.Choice, pod.Spec.NodeName
	named := slices.ContainsFunc(d.cluster.Decisions(), func(e sim.Decision) bool {
		return e.Reason == sim.ReasonNodeName && e.Pod == pod.Name && e.Namespace == pod.Namespace
	})
	_, static := pod.Annotations[v1.MirrorPodAnnotationKey]
	switch {
	case named || static:
		return fmt.Sprintf("the pod is on %s because it names that node, so no scheduler chose it", node)
	case len(c.Victims) > 0:
		return fmt.Sprintf("no node had room, so the pod preempted %s on %s, where that cost least", some(c.Victims), node)
	case result.Ref.Kind == kinds.DaemonSet.Name:
		return fmt.Sprintf("the pod is the DaemonSet's for %s, and can go nowhere else", node)
	case !c.Today:
		return describeLead(c, node, len(result.Nodes))
	case len(c.Ranking) > 0 && c.Ranking[0].Name == node:
		return fmt.Sprintf("the pod already runs on %s, and by today's scores %s", node, describeLead(c, node, len(result.Nodes)))
	}
	if i := slices.IndexFunc(s.misses, func(m *miss) bool { return m.node == node }); i >= 0 {
		return fmt.Sprintf("the pod already runs on %s and may stay, though today that node would not take it: %s", node, s.misses[i].blockers[0].Detail)
	}
	return fmt.Sprintf("the pod already runs on %s, and there are no scores for it today", node)
}

func describeLead(c *Choice, node string, nodes int) string {
	if c.RunnerUp == "" {
		return fmt.Sprintf("only %s, of %s, fits the pod", node, count(nodes, "node"))
	}
	own, rival := c.Ranking[0], c.Ranking[1]
	if c.DecidedBy == "" {
		return fmt.Sprintf("it is a tie: %s and %s score %d, and chance decides", node, count(c.Ties-1, "other node"), *own.Total)
	}
	verb := "beats"
	if *own.Total < *rival.Total {
		verb = "trails"
	}
	return fmt.Sprintf("%s %s %s by %d to %d, mostly for %s (%d to %d)", node, verb, rival.Name, *own.Total, *rival.Total,
		c.DecidedBy, own.Scores[c.DecidedBy], rival.Scores[c.DecidedBy])
}
