package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Capacity is how far a workload can grow.
type Capacity struct {
	Workload  string `json:"workload"`
	Namespace string `json:"namespace"`
	Running   int    `json:"running"`
	More      int    `json:"more"`
	// Message is what Kubernetes says about the first pod too many. Cause says what runs out.
	Message string `json:"message"`
	Cause   string `json:"cause"`
	// Nodes is where the new pods would go, the most first.
	Nodes []Share `json:"nodes"`
}

// A Share is the new pods on one node.
type Share struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitempty"`
	More int    `json:"more"`
}

// Capacity grows a workload until a pod is stuck, and preempts nobody.
func (d *Doctor) Capacity(ctx context.Context, ref kube.Ref) (Capacity, error) {
	ref, w, found := d.resolve(ref)
	if !found {
		return Capacity{}, notFound(d.cluster, ref)
	}
	result := Capacity{Workload: w.String(), Namespace: w.Namespace, Running: w.Running, Nodes: []Share{}}
	t := d.troubleOf(w)
	switch {
	case t != nil:
		result.Message, result.Cause = t.message, sentence("the workload is stuck already: "+t.cause())
		return result, nil
	case w.Kind == kinds.DaemonSet.Name:
		result.Cause = "A DaemonSet has one pod for each node that suits it, and grows only with the nodes."
		result.Message = result.Cause
		return result, nil
	}

	defer d.cluster.Rollback(d.cluster.Checkpoint())
	defer d.cluster.Engine().SuspendPreemption()()
	g := &growth{Doctor: d, model: w, placed: map[string]int{}}
	// Doubling makes at most twice the pods that fit.
	for batch := 1; t == nil; batch = max(1, min(2*batch, g.freeSlots()+1)) {
		var err error
		if t, err = g.grow(ctx, batch); err != nil {
			return Capacity{}, err
		}
	}
	result.Message, result.Cause = t.message, sentence(t.cause())
	for _, name := range slices.Sorted(maps.Keys(g.placed)) {
		if n := g.placed[name]; n > 0 {
			result.More += n
			result.Nodes = append(result.Nodes, Share{Name: name, Zone: d.node(name).Labels[v1.LabelTopologyZone], More: n})
		}
	}
	slices.SortStableFunc(result.Nodes, func(a, b Share) int { return cmp.Compare(b.More, a.More) })
	return result, nil
}

// A growth is a workload that is being scaled up. One that has no replica count grows by copies of its pod.
type growth struct {
	*Doctor
	model  sim.Workload
	asked  int
	placed map[string]int // by node
}

func (g *growth) freeSlots() int {
	slots := -g.cluster.Counts().Running
	for _, node := range g.nodes {
		slots += int(min(node.Status.Allocatable.Pods().Value(), sim.MaxPods))
	}
	return slots
}

// grow asks for more pods. If they do not all run, it returns the trouble of the first that does not.
func (g *growth) grow(ctx context.Context, by int) (*trouble, error) {
	if g.model.Object == nil || kinds.SpecOf(g.model.Object).Replicas == nil {
		return g.growByCopies(ctx, by)
	}
	before := g.refresh(g.model).RunningOn()
	g.asked += by
	t, err := g.resize(ctx, g.model.Wanted+g.asked)
	if err != nil {
		return nil, err
	}
	grown := g.refresh(g.model)
	for node, n := range grown.RunningOn() {
		g.placed[node] += n - before[node]
	}
	// The pods that were one too many would distort the numbers in the cause.
	if t != nil && grown.Wanted > grown.Running+1 {
		if first, err := g.resize(ctx, grown.Running+1); err != nil || first != nil {
			return first, err
		}
	}
	return t, nil
}

func (g *growth) resize(ctx context.Context, replicas int) (*trouble, error) {
	result, err := g.cluster.Do(ctx, "scale", func(c step.Cluster) step.Result {
		obj := g.refresh(g.model).Object.DeepCopyObject()
		*kinds.SpecOf(obj).Replicas = new(int32(replicas))
		return refusing(c.Update(obj))
	})
	if err = errors.Join(append(result.Refusals, err)...); err != nil {
		return nil, err
	}
	w := g.refresh(g.model)
	t := g.troubleOf(w)
	if t == nil && w.Running < replicas {
		t = &trouble{Doctor: g.Doctor, workload: w, outcome: Stalled, message: "its controller makes no more pods"}
	}
	return t, nil
}

func refusing(err error) step.Result {
	if err == nil {
		return step.Result{}
	}
	return step.Result{Refusals: []error{err}}
}

func (g *growth) growByCopies(ctx context.Context, by int) (*trouble, error) {
	model, err := g.modelPod()
	if err != nil {
		return nil, err
	}
	var copies []*v1.Pod
	result, err := g.cluster.Do(ctx, "create", func(c step.Cluster) step.Result {
		for range by {
			pod := model.DeepCopy()
			if err := c.Create(pod); err != nil {
				return refusing(err)
			}
			copies = append(copies, pod)
		}
		return step.Result{}
	})
	if err != nil {
		return nil, err
	}
	var t *trouble
	for _, made := range copies {
		switch pod := get[*v1.Pod](g.cluster, made.Namespace, made.Name); {
		case pod == nil:
			t = cmp.Or(t, &trouble{Doctor: g.Doctor, workload: g.model, outcome: Evicted, message: "a taint evicts each new pod"})
		case isRunning(pod):
			g.placed[pod.Spec.NodeName]++
		case t == nil:
			t = g.troubleOf(g.workloadOf(pod))
		}
	}
	if t == nil && len(result.Refusals) > 0 {
		w := g.model
		w.Running += g.asked + len(copies)
		w.Wanted = w.Running + 1
		t = &trouble{Doctor: g.Doctor, workload: w, outcome: NotCreated, message: result.Refusals[0].Error(), err: result.Refusals[0]}
	}
	g.asked += by
	return t, nil
}

// modelPod returns a manifest for one more pod like the workload's.
func (g *growth) modelPod() (*v1.Pod, error) {
	var template v1.PodTemplateSpec
	if own := kinds.PodTemplate(g.model.Object); own != nil {
		template = *own.DeepCopy()
	} else if pods := g.model.Pods(); len(pods) > 0 {
		written := asWritten(pods[len(pods)-1]).(*v1.Pod)
		template.Labels, template.Spec = written.Labels, written.Spec
		if pods[len(pods)-1].Annotations[v1.LastAppliedConfigAnnotation] == "" {
			template.Spec.NodeName = "" // The scheduler wrote it.
		}
	} else {
		return nil, fmt.Errorf("the cluster has neither the template of %s nor a pod of it", title(g.model.Ref))
	}
	dropJobLabels(template.Labels)
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: g.model.Namespace, GenerateName: g.model.Name + "-", Labels: template.Labels}, Spec: template.Spec}, nil
}
