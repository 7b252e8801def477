package writer

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagevolume "k8s.io/component-helpers/storage/volume"
)

// ClaimVolume sets a volume aside for a claim. The volume controller completes the binding.
func (w *Writer) ClaimVolume(ctx context.Context, volume *v1.PersistentVolume, claim *v1.PersistentVolumeClaim) error {
	claimed, changed, err := storagevolume.GetBindVolumeToClaim(volume, claim)
	if err != nil || !changed {
		return err
	}
	var patch struct {
		Metadata precondition `json:"metadata"`
		Spec     struct {
			ClaimRef *v1.ObjectReference `json:"claimRef"`
		} `json:"spec"`
	}
	patch.Metadata = precondition{ResourceVersion: volume.ResourceVersion, Annotations: claimed.Annotations}
	patch.Spec.ClaimRef = claimed.Spec.ClaimRef
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = w.core.PersistentVolumes().Patch(ctx, volume.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}

// SelectNode asks a claim's provisioner for a volume that the node can reach.
func (w *Writer) SelectNode(ctx context.Context, claim *v1.PersistentVolumeClaim, node string) error {
	if claim.Annotations[storagevolume.AnnSelectedNode] == node {
		return nil
	}
	body, err := json.Marshal(map[string]precondition{"metadata": {
		ResourceVersion: claim.ResourceVersion, Annotations: map[string]string{storagevolume.AnnSelectedNode: node},
	}})
	if err != nil {
		return err
	}
	_, err = w.core.PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}
