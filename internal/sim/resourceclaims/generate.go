package resourceclaims

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// remembered is how long the real controller may take a claim that it has made to exist, even if it has been deleted.
// Whether it does is a race, so a plan takes the worse case.
const remembered = time.Hour

// claimOf returns the claim that an entry of a pod's spec stands for, if it exists. A pod's status may say that it needs none.
func (c *Controller) claimOf(obj *v1.Pod, podClaim *v1.PodResourceClaim) (claim *resourcev1.ResourceClaim, needed bool) {
	if podClaim.ResourceClaimName == nil && len(obj.Status.ResourceClaimStatuses) == 0 {
		return nil, true // The library would word an error, for every new pod.
	}
	name, mustBeOwn, err := resourceclaim.Name(obj, podClaim)
	if err != nil || name == nil {
		return nil, err != nil
	}
	if claim = c.claim(obj.Namespace, *name); claim != nil && mustBeOwn && !metav1.IsControlledBy(claim, obj) {
		return nil, true
	}
	return claim, true
}

// generate makes the claims that a pod lacks. As upstream, it stops at the first that fails, and the pod's status names them only
// once there are all. A claim that was deleted is made again only if the controller has forgotten it.
func (c *Controller) generate(p *store.Pod, forgotten bool) *store.ClaimError {
	var made []v1.PodResourceClaimStatus
	for i := range p.Object.Spec.ResourceClaims {
		podClaim := &p.Object.Spec.ResourceClaims[i]
		if claim, needed := c.claimOf(p.Object, podClaim); claim != nil || !needed || podClaim.ResourceClaimTemplateName == nil {
			continue
		}
		claim := c.madeEarlier(p.Object, podClaim.Name)
		if name, _, _ := resourceclaim.Name(p.Object, podClaim); claim == nil && name != nil && !forgotten && c.isListed(kinds.ResourceClaim) {
			return &store.ClaimError{
				PodClaim: podClaim.Name, Template: *podClaim.ResourceClaimTemplateName, Cause: store.ClaimDeleted,
				Err: fmt.Errorf("the pod's ResourceClaim for %q has been deleted, and the controller may make no other for an hour after the first", podClaim.Name),
			}
		}
		if claim == nil {
			var refusal *store.ClaimError
			if claim, refusal = c.create(p.Object, podClaim); refusal != nil {
				return refusal
			}
		}
		made = append(made, v1.PodResourceClaimStatus{Name: podClaim.Name, ResourceClaimName: new(claim.Name)})
	}
	if len(made) == 0 {
		return nil
	}
	obj := store.Copy(p.Object)
	for _, status := range obj.Status.ResourceClaimStatuses {
		if !slices.ContainsFunc(made, func(m v1.PodResourceClaimStatus) bool { return m.Name == status.Name }) {
			made = append(made, status)
		}
	}
	obj.Status.ResourceClaimStatuses = made
	c.store.UpdatePod(p, obj)
	return nil
}

func (c *Controller) madeEarlier(obj *v1.Pod, podClaim string) *resourcev1.ResourceClaim {
	for _, ref := range c.store.Dependents(obj.UID).Sorted(kube.Ref.Compare) {
		claim := c.claim(ref.Namespace, ref.Name)
		if ref.Kind == kinds.ResourceClaim.Name && claim.Annotations[resourcev1.PodResourceClaimAnnotation] == podClaim && metav1.IsControlledBy(claim, obj) {
			return claim
		}
	}
	return nil
}

func (c *Controller) create(obj *v1.Pod, podClaim *v1.PodResourceClaim) (*resourcev1.ResourceClaim, *store.ClaimError) {
	s, templateName := c.store, *podClaim.ResourceClaimTemplateName
	refuse := func(cause store.ClaimCause, err error) (*resourcev1.ResourceClaim, *store.ClaimError) {
		return nil, &store.ClaimError{PodClaim: podClaim.Name, Template: templateName, Cause: cause, Err: err}
	}
	template := store.Lookup[*resourcev1.ResourceClaimTemplate](s, obj.Namespace, templateName)
	if template == nil {
		return refuse(store.TemplateMissing, apierrors.NewNotFound(resourcev1.Resource("resourceclaimtemplate"), templateName))
	}
	claim := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.Namespace, GenerateName: namePrefix(obj.Name, podClaim.Name), CreationTimestamp: s.Now(),
			Labels: template.Spec.Labels, Annotations: store.With(template.Spec.Annotations, resourcev1.PodResourceClaimAnnotation, podClaim.Name),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: kinds.Pod.APIVersion, Kind: kinds.Pod.Name, Name: obj.Name, UID: obj.UID, Controller: new(true)}},
		},
		Spec: template.Spec.Spec,
	}
	ids := s.IDs
	claim.Name, claim.UID = s.FreeName(kinds.ResourceClaim, claim.Namespace, claim.GenerateName), s.IDs.UID()
	if err := s.Admission.AdmitGenerated(claim); err != nil {
		s.IDs = ids // Later names must not depend on how often this was tried.
		if apierrors.IsInvalid(err) {
			return refuse(store.AdminAccessRefused, err)
		}
		return refuse(store.QuotaExceeded, err)
	}
	s.Put(claim)
	return claim, nil
}

// namePrefix shortens both names alike where a name would pass 63 characters, as the real controller does.
func namePrefix(pod, podClaim string) string {
	const room = 57
	whole := len(pod) + len(podClaim) + len("--")
	if whole <= room {
		return pod + "-" + podClaim + "-"
	}
	return pod[:len(pod)*room/whole] + "-" + podClaim[:len(podClaim)*room/whole]
}
