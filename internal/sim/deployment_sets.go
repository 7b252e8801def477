package sim

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// scaleCurrent sets the size of the current ReplicaSet, which it makes if there is none.
func (r *rollout) scaleCurrent(size int) {
	if r.current != nil {
		if size != setSize(r.current) {
			r.scale(r.current, size)
		}
		return
	}
	d := r.deployment
	collisions := d.Status.CollisionCount
	var hash string
	if ahead := r.owner.cache.hash; ahead != nil {
		hash = ahead()
	} else {
		hash = templateHash(&d.Spec.Template, collisions)
	}
	for r.c.Get(kinds.ReplicaSet, d.Namespace, setName(d, hash)) != nil {
		collisions = ptr.To(ptr.Deref(collisions, 0) + 1)
		hash = templateHash(&d.Spec.Template, collisions)
	}
	obj := newReplicaSet(d, &d.Spec.Template, hash, size)
	obj.Annotations = r.withSizes(map[string]string{revisionAnnotation: strconv.Itoa(r.nextRevision())})
	// The template is valid already, so only a quota on ReplicaSets could object.
	if r.c.hasQuota(d.Namespace) {
		if err := r.c.admission.Create(obj.DeepCopy()); apierrors.IsForbidden(err) {
			assignKey(&r.c.journal, r.c.refused, r.owner, err)
			return
		}
	}
	obj.UID, obj.CreationTimestamp = r.c.ids.uid(), r.c.clock.now()
	r.c.put(obj)
	r.current = r.c.owners[obj.UID]
	r.current.cache.comparedWith, r.current.cache.upToDate = d, true
	r.c.syncOwner(r.current)
}

func newReplicaSet(d *appsv1.Deployment, template *v1.PodTemplateSpec, hash string, size int) *appsv1.ReplicaSet {
	template = shallowCopy(template)
	template.Labels = with(template.Labels, templateHashLabel, hash)
	selector := shallowCopy(cmp.Or(d.Spec.Selector, &metav1.LabelSelector{}))
	selector.MatchLabels = with(selector.MatchLabels, templateHashLabel, hash)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: setName(d, hash), Labels: template.Labels, Generation: 1,
			OwnerReferences: []metav1.OwnerReference{*controllerRef(d)},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: ptr.To(int32(size)), MinReadySeconds: d.Spec.MinReadySeconds, Selector: selector, Template: *template,
		},
	}
}

func setName(d *appsv1.Deployment, hash string) string {
	const longestName = 253
	return d.Name[:min(len(d.Name), longestName-1-len(hash))] + "-" + hash
}

// promoteCurrent makes an old ReplicaSet whose template has come back the newest revision.
func (r *rollout) promoteCurrent() {
	if r.current == nil {
		return
	}
	obj := r.current.obj.(*appsv1.ReplicaSet)
	revision := max(setRevision(r.current), r.nextRevision())
	if revision != setRevision(r.current) || obj.Spec.MinReadySeconds != r.deployment.Spec.MinReadySeconds {
		obj = shallowCopy(obj)
		obj.Annotations = with(obj.Annotations, revisionAnnotation, strconv.Itoa(revision))
		obj.Spec.MinReadySeconds = r.deployment.Spec.MinReadySeconds
		r.c.put(obj)
	}
}

func (r *rollout) nextRevision() int {
	latest := 0
	for _, set := range r.old {
		latest = max(latest, setRevision(set))
	}
	return latest + 1
}

func (r *rollout) trimHistory() {
	excess := len(r.old) - int(ptr.Deref(r.deployment.Spec.RevisionHistoryLimit, math.MaxInt32))
	if excess <= 0 {
		return
	}
	slices.SortStableFunc(r.old, func(a, b *owner) int { return cmp.Compare(setRevision(a), setRevision(b)) })
	for _, set := range r.old[:min(excess, len(r.old))] {
		if setSize(set) == 0 && set.active+set.terminating == 0 {
			r.c.remove(set.obj)
		}
	}
}

func setSize(set *owner) int { return replicasOf(set.obj) }

func setRevision(set *owner) int {
	revision, _ := numberAnnotation(set, revisionAnnotation)
	return revision
}

// bySetAge falls back on revisions, because steps can follow each other in no virtual time.
func bySetAge(a, b *owner) int {
	return cmp.Or(
		a.obj.GetCreationTimestamp().Compare(b.obj.GetCreationTimestamp().Time),
		cmp.Compare(setRevision(a), setRevision(b)),
		cmp.Compare(a.ref.Name, b.ref.Name),
	)
}

func numberAnnotation(o *owner, name string) (int, bool) {
	text, ok := o.obj.GetAnnotations()[name]
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}

func sumOf(sets []*owner, count func(*owner) int) int {
	sum := 0
	for _, set := range sets {
		sum += count(set)
	}
	return sum
}
