package admission

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func hasManualSelector(job *batchv1.Job) bool {
	return job.Spec.ManualSelector != nil && *job.Spec.ManualSelector
}

// jobLabels tie a Job's pods to it, under today's names and the older ones.
func jobLabels(job *batchv1.Job) labels.Set {
	return labels.Set{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
	}
}

func generateJobSelector(job *batchv1.Job) {
	if hasManualSelector(job) {
		return
	}
	// On the server, a Job that took its labels from its template shares the very map.
	inherited := maps.Equal(job.Labels, job.Spec.Template.Labels)
	job.Spec.Template.Labels = labels.Merge(jobLabels(job), job.Spec.Template.Labels)
	if inherited {
		job.Labels = maps.Clone(job.Spec.Template.Labels)
	}
	fillPointer(&job.Spec.Selector, metav1.LabelSelector{})
	if _, ok := job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !ok {
		put(&job.Spec.Selector.MatchLabels, batchv1.ControllerUidLabel, string(job.UID))
	}
}
