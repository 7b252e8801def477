package rules

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
)

// ForceDeletePods is the action for pods on nodes that are down.
const ForceDeletePods fix.Action = "ForceDeletePods"

// ForceDelete proposes it for some pods of one namespace.
func ForceDelete(stranded []*v1.Pod) []fix.Candidate {
	if len(stranded) == 0 || len(stranded) > fix.MostNames {
		return nil
	}
	nodes := lists.GroupBy(stranded, func(pod *v1.Pod) string { return pod.Spec.NodeName })
	return []fix.Candidate{fix.Single(ForceDeletePods.On(), fix.CostRelax, fix.Change{
		Does:    fmt.Sprintf("force-delete %s once you know that %s off", phrase.Some(podspec.Names(stranded)), phrase.Agree(len(nodes), "the node is", "the nodes are")),
		GivesUp: fix.Loses("the guarantee that only one copy of each pod runs"),
		Warning: "if the node is only cut off, two copies run at once and may corrupt their data",
		Finish:  []fix.Command{fix.OnPods("delete", stranded, "--force", "--grace-period=0")},
	})}
}
