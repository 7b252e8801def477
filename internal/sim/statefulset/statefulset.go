// Package statefulset plays the StatefulSet controller: pods with ordinals, their claims, and updates from the top down.
package statefulset

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/kube/templatehash"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

type controller struct {
	store     *store.Store
	workloads *workload.Controllers

	ordinalsOf    store.OwnerCache[*ordinals]
	claimsChecked store.OwnerCache[bool] // the set's waiting pods have their claims

	// Changed through the journal.
	currentRevision map[*store.Owner]string
	whenDeleted     map[*store.Owner]appsv1.PersistentVolumeClaimRetentionPolicyType // the policy that its claims follow
}

// New returns the controller.
func New(workloads *workload.Controllers) workload.Controller {
	s := workloads.Store
	c := &controller{
		store: s, workloads: workloads, ordinalsOf: store.NewOwnerCache[*ordinals](s), claimsChecked: store.NewOwnerCache[bool](s),
		currentRevision: map[*store.Owner]string{}, whenDeleted: map[*store.Owner]appsv1.PersistentVolumeClaimRetentionPolicyType{},
	}
	s.IndexPods(func(p *store.Pod, in bool) {
		if x := c.ordinalsOf[p.Owner]; x != nil {
			x.link(p, in)
		}
	})
	store.Watch(s, c.claimChanged)
	return workload.Controller{
		Kinds:      []*kinds.Kind{kinds.StatefulSet},
		Sync:       func(o *store.Owner) { c.setOf(o).sync() },
		WithStatus: func(o *store.Owner) kinds.Object { return c.setOf(o).withStatus() },
		Stalled:    func(o *store.Owner) store.Finding { return c.setOf(o).stalled() },
		Revisions:  &revisionNaming,
		Adopts: func(o *store.Owner, podName string) bool {
			_, ok := ordinalOf(o.Ref.Name, podName)
			return ok
		},
		AwaitsTermination: func(*store.Owner) bool { return true },
	}
}

var revisionNaming = workload.RevisionNaming{
	Hash: func(_ *v1.PodTemplateSpec, data []byte, collisions int32) string {
		h := fnv.New32()
		h.Write(data)
		h.Write([]byte(strconv.Itoa(int(collisions))))
		return templatehash.Encode(h.Sum32())
	},
	HashLabel: "controller.kubernetes.io/hash",
	PodLabel:  (*appsv1.ControllerRevision).GetName,
}

// A statefulSet is one with its pods and revisions, for the length of one sync.
type statefulSet struct {
	*controller
	owner  *store.Owner
	object *appsv1.StatefulSet
	*ordinals
	templates map[string]*v1.PodTemplateSpec
}

func (c *controller) setOf(o *store.Owner) statefulSet {
	set, revisions := o.Object.(*appsv1.StatefulSet), c.workloads.Revisions(o, c.currentRevision[o])
	x := c.ordinalsOf[o]
	if x == nil {
		x = newOrdinals(o, int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start), revisions.Latest)
		c.ordinalsOf[o] = x
	}
	return statefulSet{c, o, set, x, revisions.Templates}
}

func (s statefulSet) sync() {
	o := s.owner
	current := cmp.Or(s.currentRevision[o], s.object.Status.CurrentRevision)
	if updated := s.outdated.Len()+s.missing.Len()+s.unavailable.Len()+s.condemned.Len() == 0; updated || s.templates[current] == nil {
		current = s.latest
	}
	if current != s.currentRevision[o] {
		store.AssignKey(s.store, s.currentRevision, o, current)
	}
	if policy := s.retention().WhenDeleted; policy != s.whenDeleted[o] {
		store.AssignKey(s.store, s.whenDeleted, o, policy)
		s.ownClaims(policy == appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
	}
	if !s.claimsChecked[o] {
		s.claimsChecked[o] = s.restoreClaims()
	}
	if s.scaleUp() && s.scaleDown() {
		s.update()
	}
}

func (s statefulSet) ordered() bool {
	return s.object.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

// scaleUp makes the missing pods, and reports whether the controller may go on to its other duties.
func (s statefulSet) scaleUp() bool {
	if s.ordered() {
		i, gap := s.firstUnavailable()
		if gap && s.missing.Has(i) {
			s.createPod(i)
		}
		return !gap
	}
	for i, ok := s.missing.Min(); ok; i, ok = s.missing.Min() {
		if !s.createPod(i) {
			return false
		}
	}
	return true
}

// scaleDown removes the pods beyond the set's size, highest first, and reports whether the
// controller may go on.
func (s statefulSet) scaleDown() bool {
	if !s.ordered() {
		for _, i := range highest(s.condemnedActive, 0, math.MaxInt) {
			s.deleteCondemned(i)
		}
		return true
	}
	last, surplus := s.condemned.Max()
	if !surplus {
		return true
	}
	// A pod that is down may go only if no lower one is down too.
	if firstDown, _ := s.condemnedUnavailable.Min(); s.pods[last].Is(store.Available) || firstDown == last {
		s.deleteCondemned(last)
	}
	return false
}

func (s statefulSet) deleteCondemned(i int) {
	p := s.pods[i]
	if p.Object.DeletionTimestamp != nil {
		return
	}
	if s.retention().WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		for _, template := range s.object.Spec.VolumeClaimTemplates {
			if claim := s.store.Get(kinds.PersistentVolumeClaim, s.object.Namespace, claimName(template, p.Object.Name)); claim != nil {
				s.store.SetOwners(claim, []metav1.OwnerReference{store.ControllerRef(p.Object)})
			}
		}
	}
	s.store.DeletePod(p, nil)
}

func (s statefulSet) retention() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return ptr.Deref(s.object.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}

// firstUpdated returns the lowest ordinal that an update reaches.
func (s statefulSet) firstUpdated() int {
	switch strategy := s.object.Spec.UpdateStrategy; {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return s.end
	case strategy.RollingUpdate != nil:
		return s.start + int(ptr.Deref(strategy.RollingUpdate.Partition, 0))
	}
	return s.start
}

// update deletes outdated pods from the top down, as many as may be unavailable at once.
func (s statefulSet) update() {
	limit := 1
	if rolling := s.object.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		limit = max(kube.Scaled(rolling.MaxUnavailable, s.end-s.start, kube.RoundDown), 1)
	}
	if limit == 1 && !s.store.Engine.Kubernetes().Has(release.StatefulSetMaxUnavailable) {
		s.updateHighest()
		return
	}
	replaced := slices.Concat(
		highest(s.outdatedUnavailable, s.firstUpdated(), math.MaxInt), // only a parallel set gets here with any
		highest(s.outdated, s.firstUpdated(), limit-s.unavailable.Len()),
	)
	for _, i := range replaced {
		s.store.DeletePod(s.pods[i], nil)
	}
}

// updateHighest deletes the highest outdated pod, once every pod above it is available. Those below do not count.
func (s statefulSet) updateHighest() {
	next := -1
	for _, ordinals := range []index.Ordered[int]{s.outdated, s.unavailable, s.missing} {
		if i, found := ordinals.Max(); found {
			next = max(next, i)
		}
	}
	if next >= s.firstUpdated() && (s.outdated.Has(next) || s.outdatedUnavailable.Has(next)) {
		s.store.DeletePod(s.pods[next], nil)
	}
}

// revisionFor returns the revision of which a new pod is made: below a partition, the old one.
func (s statefulSet) revisionFor(i int) string {
	strategy := s.object.Spec.UpdateStrategy
	if rolling := strategy.RollingUpdate; rolling != nil && i < s.start+int(ptr.Deref(rolling.Partition, 0)) {
		return s.currentRevision[s.owner]
	}
	return s.latest
}

// createPod makes the pod of an ordinal, in place of a finished one if need be.
func (s statefulSet) createPod(i int) bool {
	name := s.object.Name + "-" + strconv.Itoa(i)
	if holder := s.store.Pod(s.object.Namespace, name); holder != nil && holder != s.pods[i] {
		s.workloads.Refuse(s.owner, apierrors.NewAlreadyExists(v1.Resource("pods"), name))
		return false
	}
	if !s.createClaims(name) {
		return false
	}
	revision := s.revisionFor(i)
	factory := s.workloads.RevisionFactory(s.owner, revision, func() *v1.PodTemplateSpec {
		template := store.Copy(s.templates[revision])
		template.Labels = store.With(template.Labels, workload.RevisionLabel, revision)
		template.Spec.Volumes = s.volumesFor(name, template.Spec.Volumes)
		return template
	})
	meta := factory.Meta
	meta.Name, meta.Labels = name, store.With(meta.Labels, appsv1.StatefulSetPodNameLabel, name, appsv1.PodIndexLabel, strconv.Itoa(i))
	obj := factory.NewPod(meta)
	if obj == nil {
		return false
	}
	obj.Spec.Hostname, obj.Spec.Subdomain = name, s.object.Spec.ServiceName
	obj.Spec.Volumes = s.volumesFor(name, obj.Spec.Volumes)
	if finished := s.pods[i]; finished != nil {
		s.store.RemovePod(finished)
	}
	s.store.AddPod(obj)
	return true
}
