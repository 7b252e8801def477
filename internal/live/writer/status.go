package writer

import (
	"context"
	"encoding/json"
	"errors"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// conflictTries bounds the rereads of an object that others keep changing.
const conflictTries = 5

// Status is what the scheduler says about a pending pod.
type Status struct {
	// Reason and Message are those of a false PodScheduled condition. With no Reason the condition is left as it is.
	Reason, Message string
	// Generation is that of the pod when it was judged.
	Generation    int64
	NominatedNode string
}

// ShownBy reports whether the pod says this already.
func (s Status) ShownBy(pod *v1.Pod) bool {
	return pod.Status.NominatedNodeName == s.NominatedNode && (s.Reason == "" || s.conditionShownBy(pod))
}

func (s Status) conditionShownBy(pod *v1.Pod) bool {
	c := condition(pod, v1.PodScheduled)
	// Clusters before 1.34 drop the observed generation.
	return c != nil && c.Status == v1.ConditionFalse && c.Reason == s.Reason && c.Message == s.Message &&
		(c.ObservedGeneration == 0 || c.ObservedGeneration == s.Generation)
}

// SetStatus writes the status that current returns, unless that is nil or the pod has been bound. It asks again after
// each conflict, so of several calls for one pod none can overwrite a newer status with an older.
func (w *Writer) SetStatus(ctx context.Context, pod *v1.Pod, current func() *Status) error {
	for try := 1; ; try++ {
		status := current()
		// The caller's copy of the pod may be behind, so only one that was just read can make the write needless.
		if status == nil || pod.Spec.NodeName != "" || try > 1 && status.ShownBy(pod) {
			return nil
		}
		_, err := w.patchStatus(ctx, pod, status.patch(pod))
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
		if pod, err = w.reread(ctx, pod); err != nil {
			return err
		}
	}
}

// precondition is the metadata of a patch that must apply to one version of an object, or not at all.
type precondition struct {
	ResourceVersion string            `json:"resourceVersion"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type statusPatch struct {
	Metadata precondition `json:"metadata"`
	Status   struct {
		Conditions        []v1.PodCondition `json:"conditions,omitempty"`
		NominatedNodeName *string           `json:"nominatedNodeName,omitempty"`
	} `json:"status"`
}

func (s Status) patch(pod *v1.Pod) statusPatch {
	var patch statusPatch
	if s.Reason != "" {
		patch = conditionPatch(pod, v1.PodCondition{
			Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: s.Reason, Message: s.Message, ObservedGeneration: s.Generation,
		})
	}
	if s.NominatedNode != pod.Status.NominatedNodeName {
		patch.Status.NominatedNodeName = &s.NominatedNode
	}
	return patch
}

func conditionPatch(pod *v1.Pod, c v1.PodCondition) statusPatch {
	c.LastTransitionTime = metav1.Now()
	if old := condition(pod, c.Type); old != nil && old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	var patch statusPatch
	patch.Status.Conditions = []v1.PodCondition{c}
	return patch
}

// patchStatus fails with a conflict unless the pod is still at this version.
func (w *Writer) patchStatus(ctx context.Context, pod *v1.Pod, patch statusPatch) (*v1.Pod, error) {
	patch.Metadata.ResourceVersion = pod.ResourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	latest, err := w.core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil, errors.Join(ErrPodGone, err)
	}
	return latest, err
}

func condition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind {
			return c
		}
	}
	return nil
}
