package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A Choice says why a pod is on its node and not on another.
type Choice struct {
	// Today means that the scores are those of the cluster as it is now, not of when the pod was placed.
	Today bool `json:"today"`
	// Ties is how many nodes have the top total.
	Ties int `json:"ties"`
	// RunnerUp is the best of the other nodes. DecidedBy is the plugin that sets the two furthest apart.
	RunnerUp  string   `json:"runnerUp,omitempty"`
	DecidedBy string   `json:"decidedBy,omitempty"`
	Victims   []string `json:"victims,omitempty"`
	// Ranking has the nodes that fit: the pod's own, and then the others from best to worst.
	Ranking []Node `json:"-"`
}

// explainPlaced says why a pod is where it is. With no pod named, it takes one of the workload's.
func (e *Explainer) explainPlaced(w sim.Workload, pod *v1.Pod) Diagnosis {
	if running := lists.Filter(w.Pods(), kube.IsRunning); pod == nil && len(running) > 0 {
		pod = running[max(0, slices.IndexFunc(running, func(p *v1.Pod) bool {
			_, recorded := e.options.Placements.find(p)
			return recorded
		}))]
	}
	result := about(w.Ref, pod)
	switch {
	case pod == nil:
		result.Outcome, result.Cause = problem.Idle, phrase.Object(w.Ref)+" has no running pod, and none that waits."
		return result
	case kube.IsFinished(pod):
		result.Outcome, result.Message = problem.Finished, pod.Status.Message
		result.Cause = fmt.Sprintf("The pod has ended (%s), and holds no room.", cmp.Or(pod.Status.Reason, string(pod.Status.Phase)))
		return result
	case !kube.IsActive(pod):
		result.Outcome, result.Cause = problem.Evicted, "The pod has been deleted, and stays Terminating until its kubelet answers."
		return result
	}
	record, recorded := e.options.Placements.find(pod)
	if !recorded {
		record.Explanation = e.cluster.Engine().Explain(e.cluster.Handle(pod.Namespace, pod.Name))
	}
	result.Outcome, result.Origins = problem.Scheduled, cause.Origins(&problem.Problem{Finder: e.finder, Workload: w, Pod: pod})
	fit := problem.NewFit(record.Explanation, pod)
	result.addNodes(fit)
	result.Choice = choose(result.Nodes, pod.Spec.NodeName)
	result.Choice.Today, result.Choice.Victims = !recorded, record.victims
	result.Cause = phrase.Sentence(describeChoice(e.cluster, &result, pod, fit))
	return result
}

// choose ranks the nodes that fit, and compares the winner with the best of the others.
func choose(nodes []Node, winner string) *Choice {
	c := &Choice{Ranking: lists.Filter(nodes, func(n Node) bool { return n.Fits })}
	if len(c.Ranking) == 0 {
		return c
	}
	slices.SortStableFunc(c.Ranking, func(a, b Node) int { return cmp.Compare(*b.Total, *a.Total) })
	c.Ties = len(lists.Filter(c.Ranking, func(n Node) bool { return *n.Total == *c.Ranking[0].Total }))
	i := slices.IndexFunc(c.Ranking, func(n Node) bool { return n.Name == winner })
	if i < 0 || len(c.Ranking) == 1 {
		return c
	}
	own := c.Ranking[i]
	c.Ranking = slices.Insert(slices.Delete(c.Ranking, i, i+1), 0, own)
	runnerUp := c.Ranking[1]
	c.RunnerUp = runnerUp.Name
	if lead := cmp.Compare(*own.Total, *runnerUp.Total); lead != 0 {
		c.DecidedBy = slices.MaxFunc(slices.Sorted(maps.Keys(own.Scores)), func(a, b string) int {
			return lead * cmp.Compare(own.Scores[a]-runnerUp.Scores[a], own.Scores[b]-runnerUp.Scores[b])
		})
	}
	return c
}

func describeChoice(cluster *sim.Cluster, result *Diagnosis, pod *v1.Pod, fit *problem.Fit) string {
	c, node := result.Choice, pod.Spec.NodeName
	named := slices.ContainsFunc(cluster.Decisions(), func(e sim.Decision) bool {
		return e.Reason == sim.ReasonNodeName && e.Pod == pod.Name && e.Namespace == pod.Namespace
	})
	switch {
	case named || kube.IsMirror(pod):
		return fmt.Sprintf("the pod is on %s because it names that node, so no scheduler chose it", node)
	case len(c.Victims) > 0:
		return fmt.Sprintf("no node had room, so the pod preempted %s on %s, where that cost least", phrase.Some(c.Victims), node)
	case result.Ref.Kind == kinds.DaemonSet.Name:
		return fmt.Sprintf("the pod is the DaemonSet's for %s, and can go nowhere else", node)
	case !c.Today:
		return describeLead(c, node, len(result.Nodes))
	case len(c.Ranking) > 0 && c.Ranking[0].Name == node:
		return fmt.Sprintf("the pod already runs on %s, and by today's scores %s", node, describeLead(c, node, len(result.Nodes)))
	}
	if i := slices.IndexFunc(fit.Misses, func(m *problem.Miss) bool { return m.Node == node }); i >= 0 {
		return fmt.Sprintf("the pod already runs on %s and may stay, though today that node would not take it: %s", node, fit.Misses[i].Blockers[0].Detail)
	}
	return fmt.Sprintf("the pod already runs on %s, and there are no scores for it today", node)
}

func describeLead(c *Choice, node string, nodes int) string {
	if c.RunnerUp == "" {
		return fmt.Sprintf("only %s, of %s, fits the pod", node, phrase.Count(nodes, "node"))
	}
	own, runnerUp := c.Ranking[0], c.Ranking[1]
	if c.DecidedBy == "" {
		return fmt.Sprintf("it is a tie: %s and %s score %d, and chance decides", node, phrase.Count(c.Ties-1, "other node"), *own.Total)
	}
	verb := "beats"
	if *own.Total < *runnerUp.Total {
		verb = "trails"
	}
	return fmt.Sprintf("%s %s %s by %d to %d, mostly for %s (%d to %d)", node, verb, runnerUp.Name, *own.Total, *runnerUp.Total,
		c.DecidedBy, own.Scores[c.DecidedBy], runnerUp.Scores[c.DecidedBy])
}
