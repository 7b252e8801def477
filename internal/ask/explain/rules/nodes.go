package rules

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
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
	for m := range problem.WorkersFirst(group) {
		if p.Nodes.Get(m.Node) != nil {
			names = append(names, m.Node)
		}
		if len(names) == fix.MostNames {
			break
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []fix.Candidate{{ID: id, Cost: cost, Strongest: len(names) - 1, At: func(strength int) fix.Change {
		command := command
		command.Names = slices.Sorted(slices.Values(names[:strength+1]))
		c := fix.Change{Prepare: []fix.Command{command}}
		c.Does, c.GivesUp = describe(nameNodes(p.Nodes, command.Names))
		for _, name := range command.Names {
			if id.Action != Uncordon { // A cordon is no setting of a node's pool.
				c.Touches = append(c.Touches, kube.Ref{Kind: kinds.Node.Name, Name: name})
			}
		}
		return c
	}}}
}

func labelCommand(args ...string) fix.Command { return fix.Command{Verb: "label node", Args: args} }

// labelNodes proposes to give nodes a label, unless that states a fact. It is cheap only for a key that
// no node has: where some have it, the others were probably left out on purpose.
func labelNodes(p *problem.Problem, key, value string, group []*problem.Miss) []fix.Candidate {
	if statesAFact(p, key) {
		return nil
	}
	// To label the control plane would only make it look like the pod's choice.
	group = problem.Where(group, func(c *problem.Class) bool { return !hasSystemTaint(c) })
	cost, label, values := fix.CostRefine, key+"="+value, p.Nodes.Labels()[key]
	hasOthers := len(values) > 1 || len(values) == 1 && !values[value]
	if hasOthers {
		cost = fix.CostDisrupt
	} else if len(values) > 0 {
		cost = fix.CostRelax - 2
	}
	labelled := lists.Filter(group, func(m *problem.Miss) bool { return labels.Set(m.Labels).Has(key) })
	candidates := append(addLabel(p, key, value, cost, group), onNodes(p, labelled, RelabelNodes.On(label), fix.CostDisrupt+10, labelCommand(label, "--overwrite"),
		func(nodes string) (string, fix.Loss) {
			return "relabel " + nodes + " as " + label, fix.Loses("the new value must be true, and pods that select the old one no longer go to %s", nodes)
		})...)
	for i := range candidates {
		candidates[i].Late = hasOthers
	}
	return candidates
}

// addLabel proposes a label for the nodes that lack its key.
func addLabel(p *problem.Problem, key, value string, cost fix.Cost, group []*problem.Miss) []fix.Candidate {
	label, unlabelled := key+"="+value, lists.Filter(group, func(m *problem.Miss) bool { return !labels.Set(m.Labels).Has(key) })
	return onNodes(p, unlabelled, LabelNodes.On(label), cost, labelCommand(label), func(nodes string) (string, fix.Loss) {
		if p.Nodes.Labels()[key] != nil {
			return "label " + nodes + " with " + label, fix.Loses("the label must be true of %s, and it bears on every pod that goes by %s", nodes, key)
		}
		return "label " + nodes + " with " + label, fix.LosesNothing("if that is true of " + nodes)
	})
}

func unlabelNodes(p *problem.Problem, key string, group []*problem.Miss) []fix.Candidate {
	if statesAFact(p, key) {
		return nil
	}
	return onNodes(p, group, UnlabelNodes.On(key), fix.CostDisrupt+10, labelCommand(key+"-"), func(nodes string) (string, fix.Loss) {
		return "remove the label " + key + " from " + nodes, fix.Loses("pods that select that label no longer go to %s", nodes)
	})
}
