package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A growth is a workload that is being scaled up. One that has no replica count grows by copies of its pod.
type growth struct {
	problem.Finder
	trial  *trial.Trial
	model  sim.Workload
	asked  int
	placed map[string]int // by node
}

func newGrowth(c *sim.Cluster, w sim.Workload) *growth {
	return &growth{Finder: problem.NewFinder(c), trial: trial.Begin(c), model: w, placed: map[string]int{}}
}

// failing returns the pods that have their room and fail there, as by crashing. They count as placed.
func (g *growth) failing(w sim.Workload) []*v1.Pod {
	if w.Waiting == 0 {
		return nil
	}
	return lists.Filter(w.Pods(), g.Cluster.IsStuckInItself)
}

// placedOn counts by node the pods that have their room.
func (g *growth) placedOn(w sim.Workload) map[string]int {
	counts := w.RunningOn()
	for _, pod := range g.failing(w) {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// problemOf returns what keeps the workload from having all of its pods on nodes, or nil.
func (g *growth) problemOf(w sim.Workload) *problem.Problem {
	failing := len(g.failing(w))
	if w.Waiting > failing && failing > 0 {
		waiting := lists.Filter(w.Pods(), func(pod *v1.Pod) bool { return kube.IsWaiting(pod) && !g.Cluster.IsStuckInItself(pod) })
		return g.OfPod(w, waiting[0])
	}
	if w.Waiting > failing {
		return g.OfWorkload(w)
	}
	return g.OfFindings(w, lists.Filter(g.Cluster.FindingsOf(w), func(f sim.Finding) bool {
		return f.Kind != sim.NotReady && (f.Kind != sim.Stalled || failing == 0)
	}))
}

func (g *growth) freeSlots() int {
	slots := -g.Cluster.Counts().Running
	for _, node := range g.Nodes.All {
		slots += int(min(node.Status.Allocatable.Pods().Value(), sim.MaxPods))
	}
	return slots
}

// growUntilStuck returns the problem of the first pod too many. Only with pools can there be none.
func (g *growth) growUntilStuck(ctx context.Context) (p *problem.Problem, err error) {
	if g.Cluster.HasPools() {
		return g.growWithPools(ctx)
	}
	// By doubling, it creates at most twice the pods that fit.
	for batch := 1; p == nil && err == nil; batch = max(1, min(2*batch, g.freeSlots()+1)) {
		p, err = g.grow(ctx, batch)
	}
	return p, err
}

// grow asks for more pods. If they do not all run, it returns the problem of the first that does not.
func (g *growth) grow(ctx context.Context, by int) (*problem.Problem, error) {
	if g.model.Scalable() == nil {
		return g.growByCopies(ctx, by)
	}
	before := g.placedOn(lookup.Again(g.Cluster, g.model))
	g.asked += by
	p, err := g.resize(ctx, g.model.Wanted+g.asked)
	if err != nil {
		return nil, err
	}
	grown := lookup.Again(g.Cluster, g.model)
	for node, n := range g.placedOn(grown) {
		g.placed[node] += n - before[node]
	}
	// The cause should count one pod too many, and not the rest of the batch.
	if oneTooMany := grown.Running + len(g.failing(grown)) + 1; p != nil && grown.Wanted > oneTooMany {
		if first, err := g.resize(ctx, oneTooMany); err != nil || first != nil {
			return first, err
		}
	}
	return p, nil
}

func (g *growth) resize(ctx context.Context, replicas int) (*problem.Problem, error) {
	result, err := g.trial.Do(ctx, "scale", func(c step.Cluster) error {
		w := lookup.Again(g.Cluster, g.model)
		if err := g.liftBounds(c, w); err != nil {
			return err
		}
		obj := w.Scalable().DeepCopyObject()
		size := kinds.SpecOf(obj).Replicas
		*size = new(ptr.Deref(*size, 0) + int32(replicas-w.Wanted)) // Other ReplicaSets may have some of the pods.
		return c.Update(obj)
	})
	if err = errors.Join(append(result.Refusals, err)...); err != nil {
		return nil, err
	}
	w := lookup.Again(g.Cluster, g.model)
	p := g.problemOf(w)
	if failing := len(g.failing(w)); p == nil && w.Running+failing < replicas {
		p = &problem.Problem{Finder: g.Finder, Workload: w, Outcome: problem.Stalled, Message: "its controller makes no more pods"}
		if failing > 0 {
			p.Message += " until those that it has are ready"
		}
	}
	return p, nil
}

func (g *growth) growByCopies(ctx context.Context, by int) (*problem.Problem, error) {
	model, err := g.modelPod()
	if err != nil {
		return nil, err
	}
	var copies []*v1.Pod
	result, err := g.trial.Do(ctx, "create", func(c step.Cluster) error {
		for range by {
			pod := model.DeepCopy()
			if err := c.Create(pod); err != nil {
				return err
			}
			copies = append(copies, pod)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var p *problem.Problem
	for _, made := range copies {
		switch pod := lookup.Get[*v1.Pod](g.Cluster, made.Namespace, made.Name); {
		case pod == nil:
			p = cmp.Or(p, &problem.Problem{Finder: g.Finder, Workload: g.model, Outcome: problem.Evicted, Message: "a taint evicts each new pod"})
		case kube.IsRunning(pod):
			g.placed[pod.Spec.NodeName]++
		case p == nil:
			p = g.OfWorkload(g.WorkloadOf(pod))
		}
	}
	if p == nil && len(result.Refusals) > 0 {
		w := g.model
		w.Running += g.asked + len(copies)
		w.Wanted = w.Running + 1
		p = &problem.Problem{Finder: g.Finder, Workload: w, Outcome: problem.NotCreated, Message: result.Refusals[0].Error(), Err: result.Refusals[0]}
	}
	g.asked += by
	return p, nil
}

// modelPod returns a manifest for one more pod like the workload's.
func (g *growth) modelPod() (*v1.Pod, error) {
	var template v1.PodTemplateSpec
	if own := kinds.PodTemplate(g.model.Object); own != nil {
		template = *own.DeepCopy()
	} else if pods := g.model.Pods(); len(pods) > 0 {
		written := podspec.AsWritten(pods[len(pods)-1]).(*v1.Pod)
		template.Labels, template.Spec = written.Labels, written.Spec
		if pods[len(pods)-1].Annotations[v1.LastAppliedConfigAnnotation] == "" {
			template.Spec.NodeName = "" // The scheduler wrote it.
		}
	} else {
		return nil, fmt.Errorf("the cluster has neither the template of %s nor a pod of it", phrase.Object(g.model.Ref))
	}
	podspec.DropJobLabels(template.Labels)
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: g.model.Namespace, GenerateName: g.model.Name + "-", Labels: template.Labels}, Spec: template.Spec}, nil
}
