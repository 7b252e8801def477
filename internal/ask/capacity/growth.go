package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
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

func (g *growth) freeSlots() int {
	slots := -g.Cluster.Counts().Running
	for _, node := range g.Nodes.All {
		slots += int(min(node.Status.Allocatable.Pods().Value(), sim.MaxPods))
	}
	return slots
}

// grow asks for more pods. If they do not all run, it returns the problem of the first that does not.
func (g *growth) grow(ctx context.Context, by int) (*problem.Problem, error) {
	if kinds.SpecOf(g.model.Object).Replicas == nil {
		return g.growByCopies(ctx, by)
	}
	before := lookup.Again(g.Cluster, g.model).RunningOn()
	g.asked += by
	p, err := g.resize(ctx, g.model.Wanted+g.asked)
	if err != nil {
		return nil, err
	}
	grown := lookup.Again(g.Cluster, g.model)
	for node, n := range grown.RunningOn() {
		g.placed[node] += n - before[node]
	}
	// The cause should count one pod too many, and not the rest of the batch.
	if p != nil && grown.Wanted > grown.Running+1 {
		if first, err := g.resize(ctx, grown.Running+1); err != nil || first != nil {
			return first, err
		}
	}
	return p, nil
}

func (g *growth) resize(ctx context.Context, replicas int) (*problem.Problem, error) {
	result, err := g.trial.Do(ctx, "scale", func(c step.Cluster) error {
		obj := lookup.Again(g.Cluster, g.model).Object.DeepCopyObject()
		*kinds.SpecOf(obj).Replicas = new(int32(replicas))
		return c.Update(obj)
	})
	if err = errors.Join(append(result.Refusals, err)...); err != nil {
		return nil, err
	}
	w := lookup.Again(g.Cluster, g.model)
	p := g.OfWorkload(w)
	if p == nil && w.Running < replicas {
		p = &problem.Problem{Finder: g.Finder, Workload: w, Outcome: problem.Stalled, Message: "its controller makes no more pods"}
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
