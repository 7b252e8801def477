package cause

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/sim"
)

func attachmentClauses(p *problem.Problem, err *sim.MultiAttachError) []string {
	volume := "volume " + err.Volume.Name
	if err.Volume.Claim != "" {
		volume = "claim " + err.Volume.Claim
	}
	clause := fmt.Sprintf("%s attaches to one node at a time, and %s", volume, p.Nodes.Short(err.Node))
	waits := "the pod waits for it on " + p.Nodes.Short(p.Pod.Spec.NodeName)
	users := phrase.Some(podspec.Names(err.Users))
	isSibling := func(user *v1.Pod) bool { return p.WorkloadOf(user).Ref == p.Workload.Ref && !p.IsOutdated(user) }
	switch {
	case len(err.Users) == 0:
		return []string{clause + " still has it, though no pod there needs it", waits}
	case err.NodeDown:
		return []string{fmt.Sprintf("%s, which is down, keeps it for %s", clause, users), waits}
	case slices.ContainsFunc(err.Users, isSibling):
		return []string{fmt.Sprintf("%s has it for %s", clause, users), waits, "replicas on several nodes need a claim each, as in a StatefulSet, or a ReadWriteMany one"}
	case !slices.ContainsFunc(err.Users, func(user *v1.Pod) bool { return !p.IsOldPod(user) }):
		return []string{fmt.Sprintf("%s has it for the old %s, which the rollout keeps until the new pod is ready", clause, users), waits}
	}
	return []string{fmt.Sprintf("%s has it for %s", clause, users), waits}
}

func ofMissingDriver(p *problem.Problem, d *problem.MissingDriver) Cause {
	node, needs := p.Nodes.Short(d.Node.Name), "the pod's volume"
	if d.Claim != "" {
		needs = "claim " + d.Claim
	}
	c := Cause{Kind: Kubelet, Clause: fmt.Sprintf("%s needs the storage driver %s, which is not on %s", needs, d.Name, node)}
	switch {
	case d.DaemonSet == nil:
		c.Details = []string{fmt.Sprintf("the CSINode of %s does not list the driver, and berth finds no DaemonSet that runs it", node)}
	case len(d.Taints) > 0:
		c.Clause += fmt.Sprintf(" because DaemonSet %s does not tolerate the taint %s", d.DaemonSet.Name, d.Taints[0].ToString())
	case d.Deselected:
		c.Clause += fmt.Sprintf(" because DaemonSet %s does not select that node", d.DaemonSet.Name)
	default:
		c.Details = []string{fmt.Sprintf("the pod of DaemonSet %s in namespace %s has not registered it there", d.DaemonSet.Name, d.DaemonSet.Namespace)}
	}
	if p.Fit != nil {
		c.Kind = Scheduler
		c.Blockers, _ = nodeClauses(p)
		c.Details = append(c.Details, fmt.Sprintf("the driver gives a node the labels that its volumes ask for, so %s seems out of their reach; nothing else keeps the pod off it", node))
	}
	return c
}
