package sim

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
)

// uidFor returns the uid of a new object: that of the absent owner of its name, if there is one.
func (c *Cluster) uidFor(obj kinds.Object) types.UID {
	if o := c.absent.byName[kube.RefOf(obj)]; o != nil && !o.seen && kinds.Of(obj).IsWorkload() {
		return o.uid
	}
	return c.ids.uid()
}

// reunite fills in what a dump lacks between a workload and its pods, so that those that were made
// from its template stay. A fact is trusted to have made its newest pod, whatever a webhook did to it.
func (c *Cluster) reunite(o *owner, fact bool) {
	switch obj := o.obj.(type) {
	case *appsv1.Deployment:
		c.recoverReplicaSets(obj, fact && len(o.children) == 0)
	case *appsv1.StatefulSet:
		c.recoverRevision(o, obj.Status.UpdateRevision, fact)
	case *appsv1.DaemonSet:
		c.recoverRevision(o, "", fact)
	}
}

func (c *Cluster) recoverReplicaSets(d *appsv1.Deployment, trusted bool) {
	var pods []*pod
	for _, set := range c.absent.sets[keyOf(d)] {
		if !set.seen && len(set.pods) > 0 && selects(d.Spec.Selector, set.pods[0].obj.Labels) {
			pods = append(pods, slices.MaxFunc(set.pods, byAge))
		}
	}
	current := madeFrom(&d.Spec.Template, pods, trusted)
	for _, p := range pods {
		template := &d.Spec.Template
		if p != current {
			like := likeOf(p.obj)
			template = &v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: like.Labels, Annotations: like.Annotations}, Spec: like.Spec}
		}
		set := newReplicaSet(d, template, p.obj.Labels[templateHashLabel], p.owner.active+len(p.owner.owed))
		set.UID, set.CreationTimestamp = p.owner.uid, slices.MinFunc(p.owner.pods, byAge).obj.CreationTimestamp
		c.put(set)
	}
}

// recoverRevision records the template under the label of the pods that were made from it.
func (c *Cluster) recoverRevision(o *owner, label string, trusted bool) {
	if len(o.pods) == 0 || len(c.historyOf(o)) > 0 {
		return
	}
	if label == "" {
		p := madeFrom(kinds.PodTemplate(o.obj), o.pods, trusted)
		if p == nil {
			return
		}
		label = p.obj.Labels[revisionLabel]
	}
	recovered := o.labelOf(c.addRevision(o, strings.TrimPrefix(label, o.ref.Name+"-"), 1))
	for _, p := range o.sortedPods() {
		if was := p.obj.Labels[revisionLabel]; was != recovered && (was == label || was == "") {
			obj := shallowCopy(p.obj)
			obj.Labels = with(obj.Labels, revisionLabel, recovered)
			c.updatePod(p, obj)
		}
	}
}

func byAge(a, b *pod) int {
	return cmp.Or(a.obj.CreationTimestamp.Compare(b.obj.CreationTimestamp.Time), byBirth(a, b))
}

// madeFrom returns the newest pod that seems to come from a template, or nil.
func madeFrom(template *v1.PodTemplateSpec, pods []*pod, trusted bool) *pod {
	pods = slices.SortedFunc(slices.Values(pods), byAge)
	for _, p := range slices.Backward(pods) {
		if resembles(template, p.obj) {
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
		affinity = pinTo(targetNode(obj), affinity)
	}
	return within(template.Labels, obj.Labels) && within(template.Annotations, obj.Annotations) && within(t.NodeSelector, p.NodeSelector) &&
		among(t.Containers, p.Containers, sameContainer) && among(t.InitContainers, p.InitContainers, sameContainer) &&
		among(t.Tolerations, p.Tolerations, func(a, b v1.Toleration) bool { return a.MatchToleration(&b) }) &&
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
