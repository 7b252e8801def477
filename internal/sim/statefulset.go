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

// A roster is a StatefulSet with its pods and revisions, for the length of one sync.
type roster struct {
	c     *Cluster
	owner *owner
	set   *appsv1.StatefulSet
	*ordinals
	templates map[string]*v1.PodTemplateSpec
}

func (c *Cluster) rosterOf(o *owner, set *appsv1.StatefulSet) roster {
	history := c.revisionsOf(o)
	if o.cache.ordinals == nil {
		start := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
		o.cache.ordinals = newOrdinals(o, int(start), history.latest)
	}
	return roster{c, o, set, o.cache.ordinals, history.templates}
}

func (c *Cluster) syncStatefulSet(o *owner, set *appsv1.StatefulSet) {
	r := c.rosterOf(o, set)
	updated := r.outdated.Len() == 0 && r.vacant.Len()+r.unavailable.Len()+r.condemned.Len() == 0
	if current := cmp.Or(o.currentRevision, set.Status.CurrentRevision); updated || r.templates[current] == nil {
		r.setCurrentRevision(r.latest)
	} else {
		r.setCurrentRevision(current)
	}
	if policy := r.retention().WhenDeleted; policy != o.whenDeleted {
		assign(&c.journal, &o.whenDeleted, policy)
		r.ownClaims(policy == appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
	}
	if !o.cache.claimsChecked {
		o.cache.claimsChecked = true
		r.restoreClaims()
	}
	if r.fill() && r.retire() {
		r.update()
	}
}

func (r roster) setCurrentRevision(name string) {
	if r.owner.currentRevision != name {
		assign(&r.c.journal, &r.owner.currentRevision, name)
	}
}

func (r roster) ordered() bool { return r.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement }

// fill makes the missing pods, and reports whether the controller may go on to its other duties.
func (r roster) fill() bool {
	if r.ordered() {
		i, gap := r.firstGap()
		if gap && r.vacant.Has(i) {
			r.occupy(i)
		}
		return !gap
	}
	for i, ok := r.vacant.Min(); ok; i, ok = r.vacant.Min() {
		if !r.occupy(i) {
			return false
		}
	}
	return true
}

// retire removes the pods beyond the set's size, highest first, and reports whether the
// controller may go on.
func (r roster) retire() bool {
	if !r.ordered() {
		for _, i := range highest(r.condemnedActive, 0, math.MaxInt) {
			r.dismiss(i)
		}
		return true
	}
	last, surplus := r.condemned.Max()
	if !surplus {
		return true
	}
	// A pod that is down may go only if no lower one is down too.
	if firstDown, _ := r.condemnedUnavailable.Min(); r.pods[last].is(available) || firstDown == last {
		r.dismiss(last)
	}
	return false
}

func (r roster) dismiss(i int) {
	p := r.pods[i]
	if p.obj.DeletionTimestamp != nil {
		return
	}
	if r.retention().WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		for _, template := range r.set.Spec.VolumeClaimTemplates {
			if claim := r.c.Get(kinds.PersistentVolumeClaim, r.set.Namespace, claimName(template, p.obj.Name)); claim != nil {
				r.c.setOwners(claim, []metav1.OwnerReference{*controllerRef(p.obj)})
			}
		}
	}
	r.c.deletePod(p, nil)
}

func (r roster) retention() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return ptr.Deref(r.set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}

// firstUpdated returns the lowest ordinal that an update reaches.
func (r roster) firstUpdated() int {
	switch strategy := r.set.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return r.end
	case strategy.RollingUpdate != nil:
		return r.start + int(ptr.Deref(strategy.RollingUpdate.Partition, 0))
	}
	return r.start
}

// update deletes outdated pods from the top down, as many as may be unavailable at once.
func (r roster) update() {
	limit := 1
	if rolling := r.set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		limit = max(scaled(rolling.MaxUnavailable, r.end-r.start, roundDown), 1)
	}
	doomed := slices.Concat(
		highest(r.staleAndDown, r.firstUpdated(), math.MaxInt), // only a parallel set gets here with any
		highest(r.outdated, r.firstUpdated(), limit-r.unavailable.Len()),
	)
	for _, i := range doomed {
		r.c.deletePod(r.pods[i], nil)
	}
}

// revisionFor returns the revision of which a new pod is made: below a partition, the old one.
func (r roster) revisionFor(i int) string {
	strategy := r.set.Spec.UpdateStrategy
	if rolling := strategy.RollingUpdate; rolling != nil && i < r.start+int(ptr.Deref(rolling.Partition, 0)) {
		return r.owner.currentRevision
	}
	return r.latest
}

// occupy makes the pod of an ordinal, in place of a finished one if need be.
func (r roster) occupy(i int) bool {
	c, name := r.c, r.set.Name+"-"+strconv.Itoa(i)
	if holder := c.pods.get(key{r.set.Namespace, name}); holder != nil && holder != r.pods[i] {
		assignKey(&c.journal, c.refused, r.owner, error(apierrors.NewAlreadyExists(v1.Resource("pods"), name)))
		return false
	}
	if !r.provideClaims(name) {
		return false
	}
	revision := r.revisionFor(i)
	m := c.mouldFor(r.owner, revision, func() *v1.PodTemplateSpec {
		template := shallowCopy(r.templates[revision])
		template.Labels = with(template.Labels, revisionLabel, revision)
		template.Spec.Volumes = r.volumesFor(name, template.Spec.Volumes)
		return template
	})
	meta := m.meta
	meta.Name, meta.Labels = name, with(meta.Labels, appsv1.StatefulSetPodNameLabel, name, appsv1.PodIndexLabel, strconv.Itoa(i))
	obj := c.cast(r.owner, m, meta)
	if obj == nil {
		return false
	}
	obj.Spec.Hostname, obj.Spec.Subdomain = name, r.set.Spec.ServiceName
	obj.Spec.Volumes = r.volumesFor(name, obj.Spec.Volumes)
	if finished := r.pods[i]; finished != nil {
		c.removePod(finished)
	}
	c.addPod(obj)
	return true
}
