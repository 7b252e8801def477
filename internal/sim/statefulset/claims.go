package statefulset

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// volumesFor puts a pod's own claims before the template's volumes, and in place of any of the same name.
func (s statefulSet) volumesFor(podName string, shared []v1.Volume) []v1.Volume {
	templates := s.object.Spec.VolumeClaimTemplates
	if len(templates) == 0 {
		return shared
	}
	volumes := make([]v1.Volume, 0, len(templates)+len(shared))
	for _, template := range templates {
		source := &v1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(template, podName)}
		volumes = append(volumes, v1.Volume{Name: template.Name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: source}})
	}
	for _, v := range shared {
		if !slices.ContainsFunc(templates, func(t v1.PersistentVolumeClaim) bool { return t.Name == v.Name }) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

func claimName(template v1.PersistentVolumeClaim, podName string) string {
	return template.Name + "-" + podName
}

// createClaims makes the claims that a pod lacks, and reports whether it has them all now.
func (s statefulSet) createClaims(podName string) bool {
	for _, template := range s.object.Spec.VolumeClaimTemplates {
		name := claimName(template, podName)
		var err error
		switch claim := s.store.Get(kinds.PersistentVolumeClaim, s.object.Namespace, name); {
		case claim == nil:
			err = s.store.Create(s.newClaim(template, name))
		case claim.GetDeletionTimestamp() != nil:
			err = fmt.Errorf("pvc %s is being deleted", name)
		}
		if err != nil {
			s.workloads.Refuse(s.owner, err)
			return false
		}
	}
	return true
}

func (s statefulSet) newClaim(template v1.PersistentVolumeClaim, name string) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.object.Namespace, Name: name, Labels: store.With(template.Labels), Annotations: maps.Clone(template.Annotations),
		},
		Spec: *template.Spec.DeepCopy(),
	}
	if s.object.Spec.Selector != nil {
		maps.Copy(claim.Labels, s.object.Spec.Selector.MatchLabels)
	}
	if s.retention().WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		claim.OwnerReferences = []metav1.OwnerReference{store.ControllerRef(s.object)}
	}
	return claim
}

// ownClaims makes the set the owner of its pods' claims, so that they are deleted with it, or ends that.
func (s statefulSet) ownClaims(owned bool) {
	for _, p := range s.owner.SortedPods() {
		for _, template := range s.object.Spec.VolumeClaimTemplates {
			switch claim := s.store.Get(kinds.PersistentVolumeClaim, s.object.Namespace, claimName(template, p.Object.Name)); {
			case claim == nil:
			case owned:
				s.store.Adopt(s.owner, claim)
			case s.store.Dependents(s.owner.UID).Has(kube.RefOf(claim)):
				s.store.Disown(claim, s.owner.UID)
			}
		}
	}
}

// restoreClaims gives the pods that have not started new claims for any that were deleted, and
// reports whether they all have theirs.
func (s statefulSet) restoreClaims() bool {
	complete := true
	for _, i := range s.unavailable.Members() {
		if p := s.pods[i]; p.Is(store.Unstarted) && !s.createClaims(p.Object.Name) {
			complete = false
		}
	}
	return complete
}

func (c *controller) claimChanged(claim *v1.PersistentVolumeClaim, removed bool) {
	if removed {
		for p := range c.store.ClaimUsers(store.KeyOf(claim)) {
			delete(c.claimsChecked, p.Owner)
		}
	}
}
