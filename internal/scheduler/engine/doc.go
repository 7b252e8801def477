// Package engine decides where a pod goes, and why not elsewhere, as kube-scheduler
// does when it scores every node. It does no I/O and reads no clock.
//
// A caller:
//
//  1. makes an Engine with New;
//  2. tells it of the cluster with Set and AddPod, and of each later change with Set,
//     Remove, UpdatePod and RemovePod;
//  3. asks Schedule, or Filter and then Choose, about a pending pod, which changes nothing;
//  4. acts on the Decision: ReserveNode for a pod that fits, and Release if binding it fails;
//     Nominate, and removing the victims, for one that preempts.
//
// Each change is undone by its opposite. Objects are never copied, so they must not
// change once the engine has them. An Engine is not safe for concurrent use.
//
// Each of kube-scheduler's plugins is a rule: a file named rule_*.go and a line of rules.go. The type in
// rule.go says what a rule can declare, and rule_features.go is a small example. The other files are
// the core, which knows rules only through that type, and the structures that several rules use.
// Scheduling gates (precheck.go) and preemption (preempt.go) are steps of the core itself.
//
// Comments call kube-scheduler "upstream".
package engine
