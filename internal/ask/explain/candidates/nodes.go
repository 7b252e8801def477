package candidates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// The actions that give a pod another node, or free it from one.
const (
	AddNodes          fix.Action = "AddNodes"
	AddNodesPerDomain fix.Action = "AddNodesPerDomain"
	DropNodeName      fix.Action = "DropNodeName"
	MarkOutOfService  fix.Action = "MarkOutOfService"
)

// mostNewNodes bounds the nodes that a fix adds.
const mostNewNodes = 1000

// newNodes proposes nodes like the nearest miss, or like the nearest miss of each domain that the pod spreads over.
func newNodes(p *problem.Problem) []fix.Candidate {
	if p.IsDaemon() || p.Pod.Spec.NodeName != "" {
		return nil
	}
	// Nodes with the same blockers and size have the same DaemonSets, as a rule, so the pods of only one are read.
	copyWouldDo, bySize := map[*problem.Class]bool{}, map[string]bool{}
	for _, group := range p.Fit.Groups {
		clear(bySize)
		for _, m := range problem.OnePerClass(group) {
			size := sizeOf(m)
			if _, known := bySize[size]; !known {
				bySize[size] = !m.Ineligible && len(lastingBlockers(p, m)) == 0
			}
			copyWouldDo[m.Class] = bySize[size]
		}
	}
	models := problem.Where(p.Fit.Misses, func(c *problem.Class) bool { return copyWouldDo[c] })
	models = lists.Filter(models, func(m *problem.Miss) bool { return p.Nodes.Get(m.Node) != nil })
	if len(models) == 0 {
		return otherKindOfNode(p)
	}
	// A new node in a domain that has too many of the pods helps only once the other domains have caught up.
	lead := func(m *problem.Miss) (skew int) {
		for i := range m.Blockers {
			if b := &m.Blockers[i]; b.TopologyKey != v1.LabelHostname {
				skew += b.Skew
			}
		}
		return skew
	}
	slices.SortStableFunc(models, func(a, b *problem.Miss) int { return cmp.Compare(lead(a), lead(b)) })
	models = slices.Collect(problem.WorkersFirst(models))
	// The pods of a StatefulSet may each need a node in the zone of their own volume.
	candidates := []fix.Candidate{addNodes(p, AddNodes.On(kube.ZoneOf(p.Nodes.Get(models[0].Node))), fix.CostNodes, models[:1])}
	for _, c := range p.Pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != v1.DoNotSchedule || c.TopologyKey == v1.LabelHostname {
			continue
		}
		var spread []*problem.Miss
		for _, domain := range lists.GroupBy(models, func(m *problem.Miss) string { return p.Nodes.Get(m.Node).Labels[c.TopologyKey] }) {
			spread = append(spread, domain[0])
		}
		if len(spread) > 1 {
			candidates = append(candidates, addNodes(p, AddNodesPerDomain.On(kube.TopologyLevel(c.TopologyKey)), fix.CostNodes+1, spread))
		}
	}
	return candidates
}

// sizeOf is equal for nodes that have as much in all of what the pod lacks.
func sizeOf(m *problem.Miss) (size string) {
	for i := range m.Blockers {
		size += strconv.FormatInt(m.Blockers[i].Allocatable.MilliValue(), 10) + " "
	}
	return size
}

// costPerDoubling is what twice as many new nodes, or nodes twice the size, add to a fix's cost.
const costPerDoubling fix.Cost = 3

// moreNodes adds one more node at each strength, of each of some models in turn. add words and makes n nodes of the i-th.
func moreNodes(p *problem.Problem, id fix.ID, cost fix.Cost, models int, add func(i, n int) (string, fix.Command)) fix.Candidate {
	// The workload alone can need a node for each pod, and one turn of the models for a spread.
	own := max(trial.Shortfall(p.Workload), 1) + p.Leaving + models
	return fix.Candidate{ID: id, Cost: cost, Strongest: min(own+p.Peers, mostNewNodes) - 1, At: func(strength int) fix.Change {
		total := strength + 1
		// Any number of nodes stays cheaper than giving up a rule, since many are needed only for many pods.
		c := fix.Change{GivesUp: fix.PaysFor(total), Extra: min(costPerDoubling.ByDoubling(int64(total), 1), fix.CostRelax-fix.CostNodes-1)}
		c.GivesUp.Shared = total > own
		var parts []string
		for i := range min(total, models) {
			part, command := add(i, shareOf(total, i, models))
			parts, c.Prepare = append(parts, part), append(c.Prepare, command)
		}
		c.Does = "add " + phrase.Some(parts)
		return c
	}}
}

// shareOf is how many of a total the i-th of some models gets, when they take turns.
func shareOf(total, i, models int) int { return (total - i + models - 1) / models }

// addNodes adds copies of the models.
func addNodes(p *problem.Problem, id fix.ID, cost fix.Cost, models []*problem.Miss) fix.Candidate {
	return moreNodes(p, id, cost, len(models), func(i, n int) (string, fix.Command) {
		model := models[i].Node
		part := phrase.Count(n, "node") + " like " + p.Nodes.Short(model)
		if zone := p.Nodes.Get(model).Labels[v1.LabelTopologyZone]; zone != "" {
			part += " in " + phrase.Domains(v1.LabelTopologyZone, []string{zone})
		}
		return part, fix.AddNodes(n, model)
	})
}

func forNodeName(p *problem.Problem) []fix.Candidate {
	if p.Pod.Spec.NodeName == "" {
		return nil
	}
	return []fix.Candidate{fix.EditPod(p, DropNodeName.On(), fix.CostTune, "remove nodeName so that the scheduler chooses a node",
		fix.Loses("the pod is no longer tied to %s", p.Nodes.Short(p.Pod.Spec.NodeName)), func(spec *v1.PodSpec) { spec.NodeName = "" })}
}

// forStrandedPods frees a controller from its pods on nodes that are down.
func forStrandedPods(p *problem.Problem) []fix.Candidate {
	isStranded := func(pod *v1.Pod) bool {
		node := lookup.Get[*v1.Node](p.Cluster, "", pod.Spec.NodeName)
		return node != nil && kube.IsDown(node)
	}
	if p.Pod == nil || p.Workload.Kind == kinds.Pod.Name || !isStranded(p.Pod) {
		return nil
	}
	return rules.ForceDelete(lists.Filter(p.Workload.Pods(), func(pod *v1.Pod) bool { return !kube.IsFinished(pod) && isStranded(pod) }))
}

// forStrandedVolume frees a volume from a node that is down.
func forStrandedVolume(p *problem.Problem) []fix.Candidate {
	err, ok := errors.AsType[*sim.MultiAttachError](p.Err)
	if !ok || !err.NodeDown || p.Nodes.Get(err.Node) == nil {
		return nil
	}
	return []fix.Candidate{fix.Single(MarkOutOfService.On(err.Node), fix.CostRelax, fix.Change{
		Does:    fmt.Sprintf("mark %s as out of service once you know that it is off", p.Nodes.Short(err.Node)),
		GivesUp: fix.Loses("the wait for the node to release its disks"),
		Warning: "if the node is only cut off, its pods lose their disks while they write, which may corrupt their data",
		Finish:  []fix.Command{{Verb: "taint node", Names: []string{err.Node}, Args: []string{v1.TaintNodeOutOfService + "=nodeshutdown:NoExecute"}}},
	})}
}
