package deployment

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/templatehash"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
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
	if ahead := r.hashes[r.owner]; ahead != nil {
		hash = ahead()
	} else {
		hash = templatehash.Of(&d.Spec.Template, collisions)
	}
	for r.store.Get(kinds.ReplicaSet, d.Namespace, setName(d, hash)) != nil {
		collisions = ptr.To(ptr.Deref(collisions, 0) + 1)
		hash = templatehash.Of(&d.Spec.Template, collisions)
	}
	obj := NewReplicaSet(d, &d.Spec.Template, hash, size)
	obj.Annotations = r.withSizes(map[string]string{workload.RevisionAnnotation: strconv.Itoa(r.nextRevision())})
	// The template is valid already, so only a quota on ReplicaSets could object.
	if r.store.HasQuota(d.Namespace) {
		if err := r.store.Admission.Create(obj.DeepCopy()); apierrors.IsForbidden(err) {
			r.workloads.Refuse(r.owner, err)
			return
		}
	}
	obj.UID, obj.CreationTimestamp = r.store.IDs.UID(), r.store.Now()
	r.store.Put(obj)
	r.current = r.store.OwnerOf(obj)
	r.comparisons[r.current] = comparison{d, true}
	r.workloads.SyncOwner(r.current)
}

// NewReplicaSet returns the ReplicaSet that a Deployment makes for a template, without a uid.
func NewReplicaSet(d *appsv1.Deployment, template *v1.PodTemplateSpec, hash string, size int) *appsv1.ReplicaSet {
	template = store.Copy(template)
	template.Labels = store.With(template.Labels, workload.TemplateHashLabel, hash)
	selector := store.Copy(cmp.Or(d.Spec.Selector, &metav1.LabelSelector{}))
	selector.MatchLabels = store.With(selector.MatchLabels, workload.TemplateHashLabel, hash)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: setName(d, hash), Labels: template.Labels, Generation: 1,
			OwnerReferences: []metav1.OwnerReference{store.ControllerRef(d)},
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
	obj := r.current.Object.(*appsv1.ReplicaSet)
	revision := max(workload.RevisionNumber(r.current), r.nextRevision())
	if revision != workload.RevisionNumber(r.current) || obj.Spec.MinReadySeconds != r.deployment.Spec.MinReadySeconds {
		obj = store.Copy(obj)
		obj.Annotations = store.With(obj.Annotations, workload.RevisionAnnotation, strconv.Itoa(revision))
		obj.Spec.MinReadySeconds = r.deployment.Spec.MinReadySeconds
		r.store.Put(obj)
	}
}

func (r *rollout) nextRevision() int {
	latest := 0
	for _, set := range r.old {
		latest = max(latest, workload.RevisionNumber(set))
	}
	return latest + 1
}

func (r *rollout) trimHistory() {
	excess := len(r.old) - int(ptr.Deref(r.deployment.Spec.RevisionHistoryLimit, math.MaxInt32))
	if excess <= 0 {
		return
	}
	slices.SortStableFunc(r.old, func(a, b *store.Owner) int {
		return cmp.Compare(workload.RevisionNumber(a), workload.RevisionNumber(b))
	})
	for _, set := range r.old[:min(excess, len(r.old))] {
		if setSize(set) == 0 && set.Active+set.Terminating == 0 {
			r.store.Remove(set.Object)
		}
	}
}

func setSize(set *store.Owner) int {
	return max(int(ptr.Deref(set.Object.(*appsv1.ReplicaSet).Spec.Replicas, 0)), 0)
}

// hashAhead works out the hashes of new Deployments on another core, since each costs as much as
// making a few pods. The caller waits for it after syncing the owners.
func (c *controller) hashAhead(owners []*store.Owner) (wait func()) {
	var hashes []func() string
	for _, o := range owners {
		if d, ok := o.Object.(*appsv1.Deployment); ok && len(o.Children) == 0 && len(owners) > 1 {
			c.hashes[o] = sync.OnceValue(func() string { return templatehash.Of(&d.Spec.Template, d.Status.CollisionCount) })
			hashes = append(hashes, c.hashes[o])
		}
	}
	if len(hashes) == 0 {
		return func() {}
	}
	var worker sync.WaitGroup
	worker.Go(func() {
		for _, hash := range hashes {
			hash()
		}
	})
	return worker.Wait
}
