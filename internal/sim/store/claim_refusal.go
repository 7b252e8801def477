package store

import (
	"fmt"
	"iter"
	"maps"
)

// ReasonResourceClaimMissing is berth's own reason for a pod that no scheduler tries, because it cannot use one of its claims.
const ReasonResourceClaimMissing = "ResourceClaimMissing"

// A ClaimCause is a reason for which a claim is not made from its template.
type ClaimCause int

// The causes.
const (
	// TemplateMissing means that the pod's namespace has no such ResourceClaimTemplate.
	TemplateMissing ClaimCause = iota
	// QuotaExceeded means that a ResourceQuota refuses the claim. The error is an *admission.ForbiddenError.
	QuotaExceeded
	// AdminAccessRefused means that the namespace lacks the label that allows admin access.
	AdminAccessRefused
	// ClaimDeleted means that the pod has had its claim, and that the controller still remembers it.
	ClaimDeleted
)

// A ClaimError is why the ResourceClaim controller has not made one of a pod's claims. No scheduler tries the pod until it has.
type ClaimError struct {
	// PodClaim is the name in the pod's spec.resourceClaims.
	PodClaim, Template string
	Cause              ClaimCause
	Err                error
}

// Error has the words of the controller's FailedResourceClaimCreation event, if there is one.
func (e *ClaimError) Error() string {
	if e.Cause == ClaimDeleted {
		return e.Err.Error()
	}
	if e.Cause == TemplateMissing {
		return fmt.Sprintf("PodResourceClaim %s: resource claim template %q: %v", e.PodClaim, e.Template, e.Err)
	}
	return fmt.Sprintf("PodResourceClaim %s: create ResourceClaim: %v", e.PodClaim, e.Err)
}

func (e *ClaimError) Unwrap() error { return e.Err }

// ClaimRefusal returns why a pod lacks a claim that it should get from a template, or nil.
func (s *Store) ClaimRefusal(p *Pod) *ClaimError { return s.claimRefusals[p] }

// SetClaimRefusal notes that reason, or with nil that there is none any more.
func (s *Store) SetClaimRefusal(p *Pod, refusal *ClaimError) {
	if refusal == nil {
		DeleteKey(s, s.claimRefusals, p)
	} else {
		AssignKey(s, s.claimRefusals, p, refusal)
	}
}

// RefusedClaims yields the pods that have such a reason, in no order.
func (s *Store) RefusedClaims() iter.Seq[*Pod] { return maps.Keys(s.claimRefusals) }
