package rules

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
)

// The actions on the labels of nodes.
const (
	LabelNodes   fix.Action = "LabelNodes"
	RelabelNodes fix.Action = "RelabelNodes"
	UnlabelNodes fix.Action = "UnlabelNodes"
)

// onNodes returns a candidate that runs a command on one more node at each strength, or none if there is no node to name.
func onNodes(p *problem.Problem, group []*problem.Miss, id fix.ID, cost fix.Cost, command fix.Command, describe func(nodes string) (string, fix.Loss)) []fix.Candidate {
	var names []string
	for _, m := range group {
		if len(names) < fix.MostNames && p.Nodes.Get(m.Node) != nil {
			names = append(names, m.Node)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []fix.Candidate{{ID: id, Cost: cost, Strongest: len(names) - 1, At: func(strength int) fix.Change {
		command := command
		command.Names = slices.Sorted(slices.Values(names[:strength+1]))
		does, givesUp := describe(phrase.Nodes(command.Names))
		return fix.Change{Does: does, GivesUp: givesUp, Prepare: []fix.Command{command}}
	}}}
}

func labelCommand(args ...string) fix.Command { return fix.Command{Verb: "label node", Args: args} }

// factLabels say what a node is. A changed one would be false, and the kubelet would change it back.
var factLabels = []string{
	v1.LabelHostname, v1.LabelOSStable, v1.LabelArchStable, "beta.kubernetes.io/os", "beta.kubernetes.io/arch",
	v1.LabelInstanceType, v1.LabelInstanceTypeStable, v1.LabelWindowsBuild,
	v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion,
}

// labelNodes proposes to give nodes a label. It costs less where they lack the key than where they have another value.
func labelNodes(p *problem.Problem, key, value string, group []*problem.Miss) (candidates []fix.Candidate) {
	label := key + "=" + value
	labelled := func(m *problem.Miss) bool {
		_, has := m.Labels[key]
		return has
	}
	if key != v1.LabelHostname {
		unlabelled := lists.Filter(group, func(m *problem.Miss) bool { return !labelled(m) })
		candidates = onNodes(p, unlabelled, LabelNodes.On(label), fix.CostRefine, labelCommand(label), func(nodes string) (string, fix.Loss) {
			return "label " + nodes + " with " + label, fix.LosesNothing("if that is true of " + nodes)
		})
	}
	if slices.Contains(factLabels, key) {
		return candidates
	}
	return append(candidates, onNodes(p, lists.Filter(group, labelled), RelabelNodes.On(label), fix.CostRelax+5, labelCommand(label, "--overwrite"),
		func(nodes string) (string, fix.Loss) {
			return "relabel " + nodes + " as " + label, fix.Loses("the new value must be true, and pods that select the old one no longer go to %s", nodes)
		})...)
}

func unlabelNodes(p *problem.Problem, key string, group []*problem.Miss) []fix.Candidate {
	if slices.Contains(factLabels, key) {
		return nil
	}
	return onNodes(p, group, UnlabelNodes.On(key), fix.CostRelax+5, labelCommand(key+"-"), func(nodes string) (string, fix.Loss) {
		return "remove the label " + key + " from " + nodes, fix.Loses("pods that select that label no longer go to %s", nodes)
	})
}
