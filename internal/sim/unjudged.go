package sim

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Unjudged returns, with repeats, what the simulation has had to guess so far. Unsupported pods are not among it.
func (c *Cluster) Unjudged() []Unjudged { return c.store.Unjudged() }

// NotesSince returns the warnings, and what Unjudged has gained, since a checkpoint. They outlast a rollback.
func (c *Cluster) NotesSince(from Checkpoint) ([]Warning, []Unjudged) {
	return c.store.NotesSince(from)
}

// Mutations words what a workload's new pods get beyond its template because its pods in the dump have it, or is "".
func (c *Cluster) Mutations(w kube.Ref) string { return c.observed.Differences(w) }

// ScaleFailure returns why one of the cluster's budgets cannot tell how many pods to expect, or nil.
func (c *Cluster) ScaleFailure(budget *policyv1.PodDisruptionBudget) *ScaleError {
	return c.budgets.ScaleFailure(budget)
}

// IsStuckInItself reports whether one of the cluster's pods has a node, and waits for something that neither
// that node nor its volumes are known to cause.
func (c *Cluster) IsStuckInItself(obj *v1.Pod) bool {
	p := c.store.PodOf(obj)
	return p.Is(store.Unstarted) && p.Node.Exists() && !p.Unreachable && c.kubelets.IsStuck(p)
}

// IsUnsupported reports whether one of the cluster's pods waits for a decision that berth cannot make:
// a scheduler's, or an autoscaler's.
func (c *Cluster) IsUnsupported(obj *v1.Pod) bool {
	p := c.store.PodOf(obj)
	return p != nil && p.Unscheduled() && (c.store.Engine.IsUnsupported(p.Handle) || c.pools.WhyNot(p).Doubt != "")
}

// WhyNotReady explains a pod that runs and is not ready.
func WhyNotReady(obj *v1.Pod) string { return kubelets.WhyNotReady(obj) }
