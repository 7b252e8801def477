package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube/kinds"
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
	if *own.Total > *runnerUp.Total {
		c.DecidedBy = decidingPlugin(own.Scores, runnerUp.Scores)
	} else if *own.Total < *runnerUp.Total {
		c.DecidedBy = decidingPlugin(runnerUp.Scores, own.Scores)
	}
	return c
}

// decidingPlugin returns the plugin that gives the winner most of its lead.
func decidingPlugin(winner, loser map[string]int64) string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(winner)), func(a, b string) int { return cmp.Compare(winner[a]-loser[a], winner[b]-loser[b]) })
}

func describeChoice(d *Diagnosis, namesItsNode bool) string {
	c, node := d.Choice, d.Node
	switch {
	case namesItsNode:
		return fmt.Sprintf("the pod is on %s because it names that node, so no scheduler chose it", node)
	case len(c.Victims) > 0:
		return fmt.Sprintf("no node had room, so the pod preempted %s on %s, where that cost least", phrase.Some(c.Victims), node)
	case d.Ref.Kind == kinds.DaemonSet.Name:
		return fmt.Sprintf("the pod is the DaemonSet's for %s, and can go nowhere else", node)
	case !c.Today:
		return describeLead(c, node, len(d.Nodes))
	case len(c.Ranking) > 0 && c.Ranking[0].Name == node:
		return fmt.Sprintf("the pod already runs on %s, and by today's scores %s", node, describeLead(c, node, len(d.Nodes)))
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
