package restore

import (
	"context"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// restoreReservations gives a claim's users their new uids, without which the claim controller would free its devices.
func (l *Loader) restoreReservations(ctx context.Context, o *manifest.Object) error {
	claim := o.Object.(*resourcev1.ResourceClaim)
	if len(claim.Status.ReservedFor) == 0 || l.newUID(claim.UID) == "" {
		return nil
	}
	var users []resourcev1.ResourceClaimConsumerReference
	for _, user := range claim.Status.ReservedFor {
		if uid := l.newUID(user.UID); uid != "" {
			user.UID = uid
		} else if user.Resource == kinds.Pod.Resource {
			l.addWarning(o, "a pod that uses it is not among the objects, and so does not hold its devices")
		}
		users = append(users, user)
	}
	err := patch(ctx, l.collection(o), claim.Name, types.MergePatchType, map[string]any{"status": map[string]any{"reservedFor": users}}, "status")
	switch {
	case apierrors.IsInvalid(err):
		return nil // Its allocation was refused too, with a warning.
	case err == nil && claim.DeletionTimestamp != nil:
		return l.collection(o).Delete(ctx, claim.Name, metav1.DeleteOptions{})
	}
	return err
}

// warnOfMissingClaims tells of the pods that run with devices which the sandbox will take to be free.
func (l *Loader) warnOfMissingClaims(objects []*manifest.Object) {
	claims := sets.New[kube.Ref]()
	for _, o := range ofKind(kinds.ResourceClaim, objects) {
		claims.Insert(kube.RefOf(o.Object))
	}
	for _, o := range objects {
		pod, isPod := o.Object.(*v1.Pod)
		if !isPod || pod.Spec.NodeName == "" || kube.IsFinished(pod) {
			continue
		}
		for name := range resourceclaim.PodClaims(pod) {
			if !claims.Has(kube.Ref{Kind: kinds.ResourceClaim.Name, Namespace: pod.Namespace, Name: name}) {
				l.addWarning(o, "its ResourceClaim is not among the objects, so its devices seem free")
				break
			}
		}
	}
}

// adminNamespaces are those in which a cluster has stored a request for admin access, and which must therefore have allowed it.
func adminNamespaces(objects []*manifest.Object) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, o := range objects {
		if spec := kube.ResourceClaimSpec(o.Object); o.Fact && spec != nil && kube.AdminRequest(spec) >= 0 {
			namespaces.Insert(o.Object.GetNamespace())
		}
	}
	return namespaces
}
