// Package hpa plays what a HorizontalPodAutoscaler does whatever the load: it keeps its workload within its bounds.
// The real controller takes up to 15 seconds for that. Here the pods that it would take back are never made.
package hpa

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Controller is the actor.
type Controller struct {
	store    *store.Store
	byTarget index.Sets[autoscale.Target, *autoscale.Autoscaler]
	queue    *store.Queue[autoscale.Target]
}

// New starts the controller.
func New(s *store.Store) *Controller {
	c := &Controller{store: s, byTarget: index.Sets[autoscale.Target, *autoscale.Autoscaler]{}, queue: store.NewQueue(s, autoscale.Target.Compare)}
	store.Index(s, func(a *autoscale.Autoscaler, in bool) { c.byTarget.Include(autoscale.TargetOf(a), a, in) })
	store.Watch(s, func(a *autoscale.Autoscaler, _ bool) { c.queue.Add(autoscale.TargetOf(a)) })
	for _, kind := range autoscale.Scalable {
		s.WatchKind(kind, c.workloadChanged)
	}
	return c
}

func (c *Controller) workloadChanged(old, updated kinds.Object) {
	if updated == nil || len(c.byTarget) == 0 || old != nil && autoscale.Replicas(old) == autoscale.Replicas(updated) {
		return
	}
	target := autoscale.AsTarget(updated)
	if owner, owned := autoscale.ControllerOf(updated); owned && kinds.Of(updated) == kinds.ReplicaSet {
		target = owner
	}
	if len(c.byTarget[target]) > 0 {
		c.queue.Add(target)
	}
}

// Sync looks at the targets whose count or whose autoscalers have changed.
func (c *Controller) Sync() {
	for _, target := range c.queue.Take() {
		if autoscalers := c.byTarget[target].Sorted(byName); len(autoscalers) > 0 {
			c.sync(target, autoscalers)
		}
	}
}

func byName(a, b *autoscale.Autoscaler) int { return cmp.Compare(a.Name, b.Name) }

func (c *Controller) sync(target autoscale.Target, autoscalers []*autoscale.Autoscaler) {
	s, subject := c.store, fmt.Sprintf("%s %s/%s", target.Kind, target.Namespace, target.Name)
	workload := target.Workload(s)
	if workload == nil {
		c.noteWrongGroup(target, autoscalers[0])
		return
	}
	// A count of zero switches an autoscaler off.
	count := autoscale.Replicas(workload)
	if count == 0 || workload.GetDeletionTimestamp() != nil {
		return
	}
	// A Deployment would put its ReplicaSet's count back, and the two would take turns for ever.
	if parent := s.OwnerOf(workload).Parent; parent != nil && parent.Object != nil {
		return
	}
	bounds, agreed := autoscale.BoundsOf(autoscalers)
	if !agreed {
		s.NotJudged(target.Ref, fmt.Sprintf("no count is within the bounds of all its HorizontalPodAutoscalers (%s), so they scale it back and forth; the plan has it at %d",
			names(autoscalers), bounds.Min))
	}
	wanted := min(max(count, bounds.Min), bounds.Max)
	if wanted == count {
		return
	}
	scaled := autoscale.WithReplicas(workload, wanted)
	if err := s.Admission.Update(workload, scaled); err != nil {
		s.NotJudged(target.Ref, fmt.Sprintf("its HorizontalPodAutoscaler would scale it to %d, which is refused: %v", wanted, err))
		return
	}
	s.Warn("autoscaler's bounds", subject, "%s is scaled from %d to %d, to be within the bounds of its HorizontalPodAutoscaler", subject, count, wanted)
	s.Put(scaled)
}

// noteWrongGroup finds the common slip of an apiVersion that is left out, or left over from extensions/v1beta1.
func (c *Controller) noteWrongGroup(target autoscale.Target, a *autoscale.Autoscaler) {
	kind, isCustom := kinds.Named(target.Kind), strings.Contains(target.Group, ".")
	if kind.IsWorkload() && !isCustom && kind.GroupVersionKind().Group != target.Group {
		subject := kube.RefOf(a).String() + " in " + a.Namespace
		c.store.Warn("autoscaler's target", subject, "%s scales nothing, since its scaleTargetRef has the apiVersion %q and a %s is in %s",
			subject, a.Spec.ScaleTargetRef.APIVersion, kind, kind.APIVersion)
	}
}

func names(autoscalers []*autoscale.Autoscaler) string {
	all := make([]string, len(autoscalers))
	for i, a := range autoscalers {
		all[i] = a.Name
	}
	return strings.Join(all, ", ")
}
