package dump

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/daemonset"
	"github.com/berth-sched/berth/internal/sim/deployment"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// UIDFor returns the uid that a new workload must have to take over from the absent owner of its name, or "".
func (d *Dump) UIDFor(obj kinds.Object) types.UID {
	if o := d.Absent(kube.RefOf(obj)); o != nil && !o.Custom && kinds.Of(obj).IsWorkload() {
		return o.UID
	}
	return ""
}

// Created is told of each object that is applied, which may be the workload of pods in the dump.
func (d *Dump) Created(obj kinds.Object) {
	if !kinds.Of(obj).IsWorkload() {
		return
	}
	o := d.store.OwnerOf(obj)
	if d.relink(o, false); len(o.Pods)+len(o.Children) > 0 {
		d.Observer.ObserveWorkload(o)
	}
	if o.Parent != nil && !o.Parent.Seen {
		d.addToAbsent(o)
	}
}

// relink makes the ReplicaSets or the revision that a dump lacks between a workload and its pods, so that
// the pods that were made from its template are not replaced. A workload that is itself a fact is taken
// to have made its newest pod, whatever a webhook did to that, unless its status says that no pod is up to date.
func (d *Dump) relink(o *store.Owner, fact bool) {
	switch obj := o.Object.(type) {
	case *appsv1.Deployment:
		d.recoverReplicaSets(obj, fact && len(o.Children) == 0 && (obj.Status.ObservedGeneration == 0 || obj.Status.UpdatedReplicas > 0))
	case *appsv1.StatefulSet:
		d.recoverRevision(o, obj.Status.UpdateRevision, fact)
	case *appsv1.DaemonSet:
		d.recoverRevision(o, "", fact && (obj.Status.ObservedGeneration == 0 || obj.Status.UpdatedNumberScheduled > 0))
	}
}

func (d *Dump) recoverReplicaSets(owner *appsv1.Deployment, trusted bool) {
	var pods []*store.Pod
	for _, set := range d.sets[store.KeyOf(owner)] {
		if !set.Seen && len(set.Pods) > 0 && index.Selects(owner.Spec.Selector, set.Pods[0].Object.Labels) {
			pods = append(pods, slices.MaxFunc(set.Pods, byAge))
		}
	}
	current := madeFrom(&owner.Spec.Template, pods, trusted)
	for _, p := range pods {
		template := &owner.Spec.Template
		if p != current {
			copied := replacementFor(p.Object)
			template = &v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: copied.Labels, Annotations: copied.Annotations}, Spec: copied.Spec}
		}
		set := deployment.NewReplicaSet(owner, template, p.Object.Labels[workload.TemplateHashLabel], p.Owner.Active+d.Unreplaced(p.Owner))
		set.UID, set.CreationTimestamp = p.Owner.UID, slices.MinFunc(p.Owner.Pods, byAge).Object.CreationTimestamp
		d.store.Put(set)
	}
}

// recoverRevision records the template under the label of the pods that were made from it.
func (d *Dump) recoverRevision(o *store.Owner, label string, trusted bool) {
	if len(o.Pods) == 0 || len(d.workloads.History(o)) > 0 {
		return
	}
	if label == "" {
		p := madeFrom(kinds.PodTemplate(o.Object), o.Pods, trusted)
		if p == nil {
			return
		}
		label = p.Object.Labels[workload.RevisionLabel]
	}
	recovered := d.workloads.Of(o).Revisions.PodLabel(d.workloads.AddRevision(o, strings.TrimPrefix(label, o.Ref.Name+"-"), 1))
	for _, p := range o.SortedPods() {
		if was := p.Object.Labels[workload.RevisionLabel]; was != recovered && (was == label || was == "") {
			obj := store.Copy(p.Object)
			obj.Labels = store.With(obj.Labels, workload.RevisionLabel, recovered)
			d.store.UpdatePod(p, obj)
		}
	}
}

func byAge(a, b *store.Pod) int {
	return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), store.ByOrder(a, b))
}

// madeFrom returns the newest pod that seems to come from a template, or nil.
func madeFrom(template *v1.PodTemplateSpec, pods []*store.Pod, trusted bool) *store.Pod {
	pods = slices.SortedFunc(slices.Values(pods), byAge)
	for _, p := range slices.Backward(pods) {
		if resembles(template, p.Object) {
			return p
		}
	}
	if trusted && len(pods) > 0 {
		return pods[len(pods)-1]
	}
	return nil
}

// resembles reports whether a pod has all that a template says about images and placement.
// Admission may have added more.
func resembles(template *v1.PodTemplateSpec, obj *v1.Pod) bool {
	t, p := &template.Spec, &obj.Spec
	sameContainer := func(a, b v1.Container) bool {
		return a.Name == b.Name && a.Image == b.Image &&
			within(a.Resources.Requests, b.Resources.Requests) && within(a.Resources.Limits, b.Resources.Limits)
	}
	sameSpread := func(a, b v1.TopologySpreadConstraint) bool {
		return a.TopologyKey == b.TopologyKey && a.MaxSkew == b.MaxSkew && a.WhenUnsatisfiable == b.WhenUnsatisfiable
	}
	affinity := t.Affinity
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && ref.Kind == kinds.DaemonSet.Name && p.Affinity != nil {
		affinity = daemonset.PinTo(daemonset.TargetNode(obj), affinity)
	}
	return within(template.Labels, obj.Labels) && within(template.Annotations, obj.Annotations) && within(t.NodeSelector, p.NodeSelector) &&
		among(t.Containers, p.Containers, sameContainer) && among(t.InitContainers, p.InitContainers, sameContainer) &&
		among(t.Tolerations, p.Tolerations, func(a, b v1.Toleration) bool { return a.MatchToleration(&b) }) &&
		among(t.ResourceClaims, p.ResourceClaims, func(a, b v1.PodResourceClaim) bool { return equality.Semantic.DeepEqual(a, b) }) &&
		slices.EqualFunc(t.TopologySpreadConstraints, p.TopologySpreadConstraints, sameSpread) &&
		(affinity == nil) == (p.Affinity == nil) && equality.Semantic.DeepDerivative(affinity, p.Affinity) &&
		(t.PriorityClassName == "" || t.PriorityClassName == p.PriorityClassName)
}

func within[M ~map[K]V, K comparable, V any](part, whole M) bool {
	for k, value := range part {
		if other, ok := whole[k]; !ok || !equality.Semantic.DeepEqual(value, other) {
			return false
		}
	}
	return true
}

func among[T any](part, whole []T, same func(a, b T) bool) bool {
	return !slices.ContainsFunc(part, func(a T) bool {
		return !slices.ContainsFunc(whole, func(b T) bool { return same(a, b) })
	})
}
