package defaults

import (
	"maps"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
)

const revisionsKept = 10

func defaultReplicationController(rc *v1.ReplicationController) {
	fillPointer(&rc.Spec.Replicas, 1)
	template := rc.Spec.Template
	if template == nil {
		return
	}
	if len(rc.Spec.Selector) == 0 {
		rc.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(rc.Labels) == 0 {
		rc.Labels = maps.Clone(template.Labels)
	}
	defaultPodSpec(&template.Spec)
}

func defaultDeployment(spec *appsv1.DeploymentSpec) {
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, revisionsKept)
	fillPointer(&spec.ProgressDeadlineSeconds, 600)
	strategy := &spec.Strategy
	fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	defaultPodSpec(&spec.Template.Spec)
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	fillPointer(&spec.Replicas, 1)
	fillPointer(&spec.RevisionHistoryLimit, revisionsKept)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	// A strategy whose type is spelt out gets no rollingUpdate block, unlike a Deployment's.
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fillPointer(&strategy.RollingUpdate.Partition, 0)
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		defaultClaim(claim)
	}
	defaultPodSpec(&spec.Template.Spec)
}

func defaultDaemonSet(spec *appsv1.DaemonSetSpec) {
	fillPointer(&spec.RevisionHistoryLimit, revisionsKept)
	strategy := &spec.UpdateStrategy
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	defaultPodSpec(&spec.Template.Spec)
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		spec.Parallelism = new(int32(1))
		fillPointer(&spec.Completions, 1)
	}
	if spec.BackoffLimitPerIndex != nil {
		fillPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	fillPointer(&spec.BackoffLimit, 6)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPointer(&spec.Suspend, false)
	fillPointer(&spec.ManualSelector, false)
	if policy := spec.PodFailurePolicy; policy != nil {
		fillPointer(&spec.PodReplacementPolicy, batchv1.Failed)
		for _, rule := range policy.Rules {
			for i := range rule.OnPodConditions {
				fill(&rule.OnPodConditions[i].Status, v1.ConditionTrue)
			}
		}
	}
	fillPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(job.Labels) == 0 {
		job.Labels = maps.Clone(spec.Template.Labels)
	}
	defaultPodSpec(&spec.Template.Spec)
}

// SetJobSelector gives a new Job its selector and its pods' labels. It is not part of [Set], because it needs the uid.
func SetJobSelector(job *batchv1.Job) {
	generated := kube.GeneratedJobLabels(job)
	if generated == nil {
		return
	}
	// On the server, a Job that took its labels from its template shares one map with it.
	inherited := maps.Equal(job.Labels, job.Spec.Template.Labels)
	job.Spec.Template.Labels = labels.Merge(generated, job.Spec.Template.Labels)
	if inherited {
		job.Labels = maps.Clone(job.Spec.Template.Labels)
	}
	fillPointer(&job.Spec.Selector, metav1.LabelSelector{})
	if _, ok := job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !ok {
		put(&job.Spec.Selector.MatchLabels, batchv1.ControllerUidLabel, string(job.UID))
	}
}
