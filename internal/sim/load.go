package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

// Load takes the facts among the inputs as the cluster's state, applies the other objects to it
// together, and lets it settle. It changes none of the inputs.
func (c *Cluster) Load(ctx context.Context, inputs []*manifest.Object) (Result, error) {
	c.ctx, c.ids.inputs = ctx, len(inputs)
	c.readEpoch(inputs)
	facts, applied := map[*kinds.Kind][]int{}, map[*kinds.Kind][]int{}
	for i, input := range inputs {
		if input.Fact {
			facts[input.Kind] = append(facts[input.Kind], i)
			c.ids.avoid(input.Object.GetUID())
		} else {
			applied[input.Kind] = append(applied[input.Kind], i)
		}
	}
	// Each goes through inputs by kind, so that what an object needs is there before it.
	each := func(positions map[*kinds.Kind][]int, take func(*manifest.Object)) {
		for _, kind := range kinds.All {
			for _, i := range positions[kind] {
				if c.err != nil {
					break
				}
				c.ids.position = i
				if take(inputs[i]); c.err != nil && ctx.Err() == nil {
					c.err = fmt.Errorf("%s: %s: %w", inputs[i].Source, inputs[i], c.err)
				}
			}
		}
		c.ids.position = notLoading
	}

	each(facts, c.addFact)
	if c.err != nil {
		return Result{}, c.err
	}
	c.completeFacts()
	return c.play(ctx, "", func(server step.Cluster) (result step.Result) {
		each(applied, func(input *manifest.Object) {
			_, err := step.Apply(server, input)
			if _, refused := errors.AsType[*apierrors.StatusError](err); !refused {
				c.stop(err)
			} else if c.refusedPods[keyOf(input.Object)] == nil || input.Kind != kinds.Pod {
				result.Refusals = append(result.Refusals, fmt.Errorf("%s: %w", input.Source, err))
			}
		})
		c.ensureNamespace(metav1.NamespaceDefault)
		return result
	})
}

// readEpoch starts the clock at the last moment that the facts mention.
func (c *Cluster) readEpoch(inputs []*manifest.Object) {
	var latest time.Time
	see := func(t metav1.Time) {
		if t.After(latest) {
			latest = t.Time
		}
	}
	for _, input := range inputs {
		if !input.Fact {
			continue
		}
		see(input.Object.GetCreationTimestamp())
		switch obj := input.Object.(type) {
		case *v1.Node:
			for _, condition := range obj.Status.Conditions {
				see(condition.LastHeartbeatTime)
				see(condition.LastTransitionTime)
			}
			for _, taint := range obj.Spec.Taints {
				if taint.TimeAdded != nil {
					see(*taint.TimeAdded)
				}
			}
		case *v1.Pod:
			if obj.Status.StartTime != nil {
				see(*obj.Status.StartTime)
			}
			for i := range obj.Status.Conditions {
				see(obj.Status.Conditions[i].LastTransitionTime)
			}
		}
	}
	if !latest.IsZero() {
		c.clock.epoch = latest.UTC()
	}
}

func (c *Cluster) addFact(input *manifest.Object) {
	obj := input.Object
	if o := c.owners[obj.GetUID()]; o != nil && o.ref != kube.RefOf(obj) && input.Kind.IsWorkload() {
		c.stop(fmt.Errorf("metadata.uid: %q is also the uid of %s", obj.GetUID(), o.ref))
		return
	}
	if old := c.Get(input.Kind, obj.GetNamespace(), obj.GetName()); old != nil && old.GetUID() != obj.GetUID() {
		c.stop(fmt.Errorf("metadata.uid: %q, but an earlier object of this name has %q", obj.GetUID(), old.GetUID()))
		return
	}
	c.ensureNamespace(obj.GetNamespace())
	if p, ok := obj.(*v1.Pod); ok {
		obj = c.reconcileClasses(p)
	}
	c.put(obj)
}

// reconcileClasses makes the classes that a dump lacks from what they did to a pod, so that the
// pod's successors are admitted. It also gives a pod that was written by hand its class's priority.
func (c *Cluster) reconcileClasses(obj *v1.Pod) *v1.Pod {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, UID: c.ids.uid(), CreationTimestamp: c.clock.now()}
	}
	if name := obj.Spec.RuntimeClassName; name != nil && c.Get(kinds.RuntimeClass, "", *name) == nil {
		class := &nodev1.RuntimeClass{ObjectMeta: meta(*name), Handler: *name}
		if obj.Spec.Overhead != nil {
			class.Overhead = &nodev1.Overhead{PodFixed: obj.Spec.Overhead}
		}
		c.put(class)
	}
	name := obj.Spec.PriorityClassName
	if name == "" || strings.HasPrefix(name, "system-") {
		return obj
	}
	switch class := lookup[*schedulingv1.PriorityClass](c, "", name); {
	case class == nil && obj.Spec.Priority != nil:
		class = &schedulingv1.PriorityClass{ObjectMeta: meta(name), Value: *obj.Spec.Priority, PreemptionPolicy: obj.Spec.PreemptionPolicy}
		c.put(class)
	case class != nil && obj.Spec.Priority == nil:
		obj = shallowCopy(obj)
		obj.Spec.Priority = &class.Value
	}
	return obj
}

// completeFacts restores what the controllers of the dumped cluster knew.
func (c *Cluster) completeFacts() {
	c.noteAbsentOwners()
	for _, o := range slices.SortedFunc(maps.Values(c.owners), ownersByBirth) {
		if o.finished > 0 {
			o.recallRejections()
		}
		c.reunite(o, true)
	}
}
