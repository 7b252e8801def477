// Package engine decides where a pod goes, and why not elsewhere, as kube-scheduler
// does when it scores every node. It does no I/O and reads no clock.
//
// A caller:
//
//  1. makes an Engine with New;
//  2. tells it of the cluster with Set and AddPod, and of each later change with Set,
//     Remove, UpdatePod and RemovePod;
//  3. asks Schedule about a pending pod, which changes nothing;
//  4. acts on the Decision: Reserve for a pod that fits, and Release if binding it fails;
//     Nominate, and removing the victims, for one that preempts.
//
// Each change is undone by its opposite. Objects are never copied, so they must not
// change once the engine has them. An Engine is not safe for concurrent use.
//
// Each of kube-scheduler's plugins is a rule, in a file named rule_*.go and a line of rules.go.
package engine
