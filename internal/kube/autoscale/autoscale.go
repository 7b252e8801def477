// Package autoscale says what HorizontalPodAutoscalers scale, and within which bounds.
package autoscale

import (
	"cmp"
	"iter"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// An Autoscaler is a HorizontalPodAutoscaler.
type Autoscaler = autoscalingv2.HorizontalPodAutoscaler

// A Target is what an autoscaler scales. The controller finds it by group and kind, whatever the version.
type Target struct {
	kube.Ref
	Group string
}

func newTarget(apiVersion, kind, namespace, name string) Target {
	return Target{kube.Ref{Kind: kind, Namespace: namespace, Name: name}, schema.FromAPIVersionAndKind(apiVersion, kind).Group}
}

// TargetOf returns what an autoscaler names.
func TargetOf(a *Autoscaler) Target {
	ref := a.Spec.ScaleTargetRef
	return newTarget(ref.APIVersion, ref.Kind, a.Namespace, ref.Name)
}

// AsTarget returns the target that names a workload.
func AsTarget(workload kinds.Object) Target {
	kind := kinds.Of(workload)
	return newTarget(kind.APIVersion, kind.Name, workload.GetNamespace(), workload.GetName())
}

// ControllerOf returns the target that names an object's controller.
func ControllerOf(obj kinds.Object) (Target, bool) {
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil {
		return Target{}, false
	}
	return newTarget(owner.APIVersion, owner.Kind, obj.GetNamespace(), owner.Name), true
}

// Compare orders by namespace and name.
func (t Target) Compare(other Target) int {
	return cmp.Or(t.Ref.Compare(other.Ref), cmp.Compare(t.Group, other.Group))
}

// Scalable are the kinds that berth holds and that have a replica count.
var Scalable = []*kinds.Kind{kinds.Deployment, kinds.StatefulSet, kinds.ReplicaSet, kinds.ReplicationController}

// HeldKind returns the target's kind if it is one of Scalable, or nil.
func (t Target) HeldKind() *kinds.Kind {
	if kind := kinds.Named(t.Kind); slices.Contains(Scalable, kind) && kind.GroupVersionKind().Group == t.Group {
		return kind
	}
	return nil
}

// Objects is where targets are looked for.
type Objects interface {
	// Get returns nil for an object that is not there.
	Get(kind *kinds.Kind, namespace, name string) kinds.Object
	All(kind *kinds.Kind, namespace string) iter.Seq[kinds.Object]
}

// Workload returns the object that has a target's replica count, or nil. For a target that berth does not hold, such as an
// Argo Rollout, that is its ReplicaSet. If several have replicas, only the target's own controller knows how to share them.
func (t Target) Workload(in Objects) kinds.Object {
	if kind := t.HeldKind(); kind != nil {
		if obj := in.Get(kind, t.Namespace, t.Name); obj != nil || kind != kinds.Deployment {
			return obj
		}
	}
	var sets []kinds.Object
	for set := range in.All(kinds.ReplicaSet, t.Namespace) {
		if owner, _ := ControllerOf(set); owner == t {
			sets = append(sets, set)
		}
	}
	if len(sets) > 1 {
		sets = slices.DeleteFunc(sets, func(set kinds.Object) bool { return Replicas(set) == 0 })
	}
	if len(sets) != 1 {
		return nil
	}
	return sets[0]
}

// Replicas returns the count of a workload of a Scalable kind.
func Replicas(workload kinds.Object) int32 { return ptr.Deref(*kinds.SpecOf(workload).Replicas, 1) }

// WithReplicas returns a copy of such a workload that has another count.
func WithReplicas(workload kinds.Object, count int32) kinds.Object {
	scaled := workload.DeepCopyObject().(kinds.Object)
	*kinds.SpecOf(scaled).Replicas = &count
	return scaled
}

// Bounds are the least and the most replicas that autoscalers allow, whatever the load.
type Bounds struct{ Min, Max int32 }

// BoundsOf returns the counts that none of a target's autoscalers would change. If there is no such count they undo each
// other's work for ever, and agreed is false. The bounds are then the most that one of them insists on.
func BoundsOf(autoscalers []*Autoscaler) (b Bounds, agreed bool) {
	b.Max = autoscalers[0].Spec.MaxReplicas
	for _, a := range autoscalers {
		b = Bounds{max(b.Min, ptr.Deref(a.Spec.MinReplicas, 1)), min(b.Max, a.Spec.MaxReplicas)}
	}
	return Bounds{b.Min, max(b.Min, b.Max)}, b.Min <= b.Max
}

// ScalesFromZero reports whether load brings back a target that has no replicas. Otherwise a count of 0 switches the
// autoscaler off. KEDA takes the first step itself, and leaves the rest to an autoscaler that it owns.
func ScalesFromZero(a *Autoscaler) bool {
	owner, _ := ControllerOf(a)
	return ptr.Deref(a.Spec.MinReplicas, 1) == 0 || owner.Group == "keda.sh"
}
