package writer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// claimTries bounds the writes to one claim. It is high because the pods that share a claim conflict with each other.
const claimTries = 20

// LongestRequest is how long after it was sent a request without an answer may still be carried out.
const LongestRequest = longestRequest

// A ClaimWrite is what became of a ClaimBinding.
type ClaimWrite struct {
	// Claim is the latest version that was seen, or nil.
	Claim *resourcev1.ResourceClaim
	// Onto is the version on condition of which an allocation was written, or may yet be. It is "" if none was.
	Onto string
}

// ReserveClaim reserves a claim for a pod, and allocates it if the binding says so. It goes by what the API server has now,
// whatever the scheduler last saw. Once wanted has ended it writes no more.
func (w *Writer) ReserveClaim(ctx, wanted context.Context, pod *v1.Pod, b engine.ClaimBinding) (write ClaimWrite, err error) {
	pauses := retryPauses()
	for try, failures := 1, 0; wanted.Err() == nil; try++ {
		if err = w.tryToReserve(ctx, pod, b, &write); err == nil {
			return write, nil
		}
		if _, lost := errors.AsType[lostClaimError](err); lost || try == claimTries {
			return write, err
		}
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			continue
		}
		if failures++; !transient(err) || failures == bindTries || !sleep(wanted, max(pauses.Step(), retryAfter(err))) {
			return write, err
		}
	}
	return write, ErrWithdrawn
}

// A lostClaimError says that a claim is no longer as it was when the pod's node was chosen.
type lostClaimError struct {
	claim *resourcev1.ResourceClaim
	what  string
}

func (e lostClaimError) Error() string {
	return fmt.Sprintf("claim %s got %s in the meantime", klog.KObj(e.claim), e.what)
}

func (w *Writer) tryToReserve(ctx context.Context, pod *v1.Pod, b engine.ClaimBinding, write *ClaimWrite) error {
	claim, err := w.claimToReserve(ctx, b)
	if err != nil {
		return err
	}
	write.Claim = claim
	status, wanted := claim.Status, b.Result
	if wanted == nil {
		wanted = b.Claim.Status.Allocation
	}
	switch {
	case claim.DeletionTimestamp != nil:
		return lostClaimError{claim, "deleted"}
	case status.Allocation == nil && b.Result == nil:
		return lostClaimError{claim, "deallocated elsewhere"}
	case status.Allocation == nil:
		status.Allocation = new(*b.Result)
		status.Allocation.AllocationTimestamp = new(metav1.Now())
	case !sameDevices(status.Allocation, wanted):
		return lostClaimError{claim, "allocated elsewhere"}
	case resourceclaim.IsReservedForPod(pod, claim, false): // by a request whose answer was lost, or by an earlier leader
		return nil
	}
	status.ReservedFor = append(slices.Clone(status.ReservedFor), resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID})
	reserved, err := w.patchClaimStatus(ctx, claim, status)
	if claim.Status.Allocation == nil && (err == nil || !refused(err)) {
		write.Onto = claim.ResourceVersion
	}
	if err != nil {
		return fmt.Errorf("add reservation to claim %s: %w", klog.KObj(claim), err)
	}
	write.Claim = reserved
	return nil
}

func sameDevices(a, b *resourcev1.AllocationResult) bool {
	return equality.Semantic.DeepEqual(a.NodeSelector, b.NodeSelector) &&
		slices.EqualFunc(a.Devices.Results, b.Devices.Results, func(x, y resourcev1.DeviceRequestAllocationResult) bool {
			return x.Driver == y.Driver && x.Pool == y.Pool && x.Device == y.Device
		})
}

// claimToReserve returns the claim as it is now. One that is to be allocated gets the finalizer first, without which
// its devices could be freed while a pod uses them.
func (w *Writer) claimToReserve(ctx context.Context, b engine.ClaimBinding) (claim *resourcev1.ResourceClaim, err error) {
	claims := w.resources.ResourceClaims(b.Claim.Namespace)
	switch {
	case b.Mappings != nil:
		protected := b.Claim.DeepCopy()
		protected.Finalizers = []string{resourcev1.Finalizer}
		if claim, err = claims.Create(ctx, protected, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			claim, err = claims.Get(ctx, b.Claim.Name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("create claim for extended resources %s: %w", klog.KObj(b.Claim), err)
		}
		if !equality.Semantic.DeepEqual(claim.OwnerReferences, b.Claim.OwnerReferences) {
			return nil, lostClaimError{claim, "replaced"}
		}
		return claim, nil
	case b.Result != nil:
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":[%q]}}`, b.Claim.UID, resourcev1.Finalizer)
		if claim, err = claims.Patch(ctx, b.Claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return nil, fmt.Errorf("add finalizer to claim %s: %w", klog.KObj(b.Claim), err)
		}
	default:
		if claim, err = claims.Get(ctx, b.Claim.Name, metav1.GetOptions{}); err != nil {
			return nil, fmt.Errorf("get claim %s: %w", klog.KObj(b.Claim), err)
		}
	}
	if claim.UID != b.Claim.UID {
		return nil, lostClaimError{claim, "replaced"}
	}
	return claim, nil
}

// patchClaimStatus fails with a conflict unless the claim is still at this version.
func (w *Writer) patchClaimStatus(ctx context.Context, claim *resourcev1.ResourceClaim, status resourcev1.ResourceClaimStatus) (*resourcev1.ResourceClaim, error) {
	// A merge patch deletes what is null, so only an allocation that stays is left out, with what drivers have said of it.
	var patch struct {
		Metadata precondition `json:"metadata"`
		Status   struct {
			Allocation  **resourcev1.AllocationResult               `json:"allocation,omitempty"`
			Devices     *[]resourcev1.AllocatedDeviceStatus         `json:"devices,omitempty"`
			ReservedFor []resourcev1.ResourceClaimConsumerReference `json:"reservedFor"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion, patch.Status.ReservedFor = claim.ResourceVersion, status.ReservedFor
	if status.Allocation != claim.Status.Allocation {
		patch.Status.Allocation, patch.Status.Devices = &status.Allocation, &status.Devices
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return w.resources.ResourceClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, body, metav1.PatchOptions{}, "status")
}

// NameExtendedClaim tells the kubelet which claim stands for a pod's extended resources, or with nil that none does.
func (w *Writer) NameExtendedClaim(ctx context.Context, pod *v1.Pod, claim *v1.PodExtendedResourceClaimStatus) error {
	status, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"extendedResourceClaimStatus":%s}}`, pod.UID, status)
	_, err = w.core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// ReleaseClaims undoes ReserveClaim for a pod that is not bound, and frees the devices of each claim that no other pod has.
// Unless ctx ends it returns only when the result is certain, since a late release would take the devices from a running pod.
func (w *Writer) ReleaseClaims(ctx context.Context, pod *v1.Pod, bindings []engine.ClaimBinding) error {
	for pauses := retryPauses(); ; {
		err := w.tryToRelease(ctx, pod, bindings)
		if err == nil || !transient(err) && !apierrors.IsConflict(err) || !sleep(ctx, max(pauses.Step(), min(retryAfter(err), time.Second))) {
			return err
		}
	}
}

func (w *Writer) tryToRelease(ctx context.Context, pod *v1.Pod, bindings []engine.ClaimBinding) error {
	latest, err := w.reread(ctx, pod)
	switch {
	case errors.Is(err, ErrPodGone):
	case err != nil:
		return err
	case latest.Spec.NodeName != "": // Something else has bound it, and it cannot start without them.
		return nil
	case latest.Status.ExtendedResourceClaimStatus != nil:
		if err := w.NameExtendedClaim(ctx, pod, nil); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	for _, b := range bindings {
		claim, err := w.resources.ResourceClaims(b.Claim.Namespace).Get(ctx, b.Claim.Name, metav1.GetOptions{})
		switch {
		case err != nil:
		case b.Mappings != nil && metav1.IsControlledBy(claim, pod):
			err = w.deleteClaim(ctx, claim)
		case resourceclaim.IsReservedForPod(pod, claim, false):
			_, err = w.patchClaimStatus(ctx, claim, withoutUser(claim, pod))
		case b.Result != nil && claim.Status.Allocation == nil && slices.Contains(claim.Finalizers, resourcev1.Finalizer):
			// An allocation without an answer may still be on its way. It names this version, so it cannot land on the next.
			err = w.removeFinalizer(ctx, claim)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// withoutUser keeps an allocation that has no finalizer, since no scheduler has made that.
func withoutUser(claim *resourcev1.ResourceClaim, pod *v1.Pod) resourcev1.ResourceClaimStatus {
	status := claim.Status
	status.ReservedFor = slices.DeleteFunc(slices.Clone(status.ReservedFor), func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
	if len(status.ReservedFor) == 0 && slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
		return resourcev1.ResourceClaimStatus{}
	}
	return status
}

// FreeClaim deallocates or deletes a claim, unless it has changed since the decision.
func (w *Writer) FreeClaim(ctx context.Context, pod *v1.Pod, free *engine.ClaimToFree) (err error) {
	if !free.Delete {
		_, err = w.patchClaimStatus(ctx, free.Claim, resourcev1.ResourceClaimStatus{})
	} else {
		err = w.tryToRelease(ctx, pod, []engine.ClaimBinding{{Claim: free.Claim, Mappings: []v1.ContainerExtendedResourceRequest{}}})
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The change will wake the pod.
	}
	return err
}

func (w *Writer) deleteClaim(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	if err := w.removeFinalizer(ctx, claim); err != nil {
		return err
	}
	return w.resources.ResourceClaims(claim.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(claim.UID))})
}

// removeFinalizer fails with a conflict unless the claim is still at this version.
func (w *Writer) removeFinalizer(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`, claim.ResourceVersion, resourcev1.Finalizer)
	_, err := w.resources.ResourceClaims(claim.Namespace).Patch(ctx, claim.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}
