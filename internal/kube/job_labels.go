package kube

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// GeneratedJobLabels returns the labels with which an API server ties a Job's pods to it, under today's
// names and the older ones. A Job with spec.manualSelector gets none.
func GeneratedJobLabels(job *batchv1.Job) labels.Set {
	if job.Spec.ManualSelector != nil && *job.Spec.ManualSelector {
		return nil
	}
	return labels.Set{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
	}
}
