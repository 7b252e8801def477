package sim

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// volumesFor puts a pod's own claims before the template's volumes, and in place of any of the same name.
func (r roster) volumesFor(podName string, shared []v1.Volume) []v1.Volume {
	templates := r.set.Spec.VolumeClaimTemplates
	if len(templates) == 0 {
		return shared
	}
	volumes := make([]v1.Volume, 0, len(templates)+len(shared))
	for _, template := range templates {
		source := &v1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(template, podName)}
		volumes = append(volumes, v1.Volume{Name: template.Name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: source}})
	}
	for _, volume := range shared {
		if !slices.ContainsFunc(templates, func(t v1.PersistentVolumeClaim) bool { return t.Name == volume.Name }) {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func claimName(template v1.PersistentVolumeClaim, podName string) string {
	return template.Name + "-" + podName
}

// provideClaims makes the claims that a pod lacks, and reports whether it has them all now.
func (r roster) provideClaims(podName string) bool {
	c := r.c
	for _, template := range r.set.Spec.VolumeClaimTemplates {
		name := claimName(template, podName)
		var err error
		switch claim := c.Get(kinds.PersistentVolumeClaim, r.set.Namespace, name); {
		case claim == nil:
			err = c.create(r.newClaim(template, name))
		case claim.GetDeletionTimestamp() != nil:
			err = fmt.Errorf("pvc %s is being deleted", name)
		}
		if err != nil {
			assignKey(&c.journal, c.refused, r.owner, err)
			return false
		}
	}
	return true
}

func (r roster) newClaim(template v1.PersistentVolumeClaim, name string) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: r.set.Namespace, Name: name, Labels: with(template.Labels), Annotations: maps.Clone(template.Annotations),
		},
		Spec: *template.Spec.DeepCopy(),
	}
	if r.set.Spec.Selector != nil {
		maps.Copy(claim.Labels, r.set.Spec.Selector.MatchLabels)
	}
	if r.retention().WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		claim.OwnerReferences = []metav1.OwnerReference{*controllerRef(r.set)}
	}
	return claim
}

// ownClaims makes the set the owner of its pods' claims, so that they are deleted with it, or ends that.
func (r roster) ownClaims(owned bool) {
	for _, p := range r.owner.sortedPods() {
		for _, template := range r.set.Spec.VolumeClaimTemplates {
			switch claim := r.c.Get(kinds.PersistentVolumeClaim, r.set.Namespace, claimName(template, p.obj.Name)); {
			case claim == nil:
			case owned:
				r.c.adopt(r.owner, claim)
			case r.c.dependents[r.owner.uid].has(kube.RefOf(claim)):
				r.c.disown(claim, r.owner.uid)
			}
		}
	}
}

// restoreClaims gives the pods that have not started new claims for any that were deleted.
func (r roster) restoreClaims() {
	for _, i := range r.unavailable.members() {
		if p := r.pods[i]; p.is(unstarted) && !r.provideClaims(p.obj.Name) {
			r.owner.cache.claimsChecked = false
		}
	}
}
