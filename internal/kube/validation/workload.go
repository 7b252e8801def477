package validation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
)

func (c *checker) template(template *v1.PodTemplateSpec) {
	c.labels(template.Labels, templatePath.Child("metadata", "labels"))
	c.annotations(template.Annotations, templatePath.Child("metadata", "annotations"))
	c.podSpec(&template.Spec, templatePath.Child("spec"))
	if len(template.Spec.EphemeralContainers) > 0 {
		c.forbidden(templatePath.Child("spec", "ephemeralContainers"), "ephemeral containers not allowed in pod template")
	}
}

// selects checks that a workload would find the pods that it makes.
func (c *checker) selects(selector *metav1.LabelSelector, template *v1.PodTemplateSpec) {
	path := specPath.Child("selector")
	if !c.require(selector != nil, path, "") {
		return
	}
	c.selector(selector, path)
	if parsed, err := ParseSelector(selector); err == nil && !parsed.Matches(labels.Set(template.Labels)) {
		c.invalid(templatePath.Child("metadata", "labels"), template.Labels, "`selector` does not match template `labels`")
	}
}

// longRunningWorkload checks what all workloads but Jobs have in common: their pods must keep running.
func (c *checker) longRunningWorkload(kind string, selector *metav1.LabelSelector, template *v1.PodTemplateSpec, minReadySeconds int32) {
	c.nonNegative(&minReadySeconds, specPath.Child("minReadySeconds"))
	c.selects(selector, template)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		c.invalid(specPath.Child("selector"), field.OmitValueType{}, "empty selector is invalid for "+strings.ToLower(kind))
	}
	c.template(template)
	oneOf(c, template.Spec.RestartPolicy, templatePath.Child("spec", "restartPolicy"), v1.RestartPolicyAlways)
	if template.Spec.ActiveDeadlineSeconds != nil {
		c.forbidden(templatePath.Child("spec", "activeDeadlineSeconds"), "activeDeadlineSeconds in "+kind+" is not Supported")
	}
}

// count checks a number or a percentage, and returns the number.
func (c *checker) count(count *intstr.IntOrString, path *fieldPath) int {
	if count == nil {
		return 0
	}
	if count.Type == intstr.Int {
		c.nonNegative(&count.IntVal, path)
		return int(count.IntVal)
	}
	c.format(count.StrVal, checkPercent, path)
	percent, _ := strconv.Atoi(strings.TrimSuffix(count.StrVal, "%"))
	return percent
}

// countUpTo100Percent is like count, but refuses more than 100%.
func (c *checker) countUpTo100Percent(count *intstr.IntOrString, path *fieldPath) int {
	value := c.count(count, path)
	if count != nil && count.Type == intstr.String && value > 100 {
		c.invalid(path, count.StrVal, "must not be greater than 100%")
	}
	return value
}

func (c *checker) replicationController(spec *v1.ReplicationControllerSpec) {
	c.nonNegative(spec.Replicas, specPath.Child("replicas"))
	if c.require(spec.Template != nil, templatePath, "") && c.require(len(spec.Selector) > 0, specPath.Child("selector"), "") {
		c.longRunningWorkload("ReplicationController", &metav1.LabelSelector{MatchLabels: spec.Selector}, spec.Template, spec.MinReadySeconds)
	}
}

func (c *checker) replicaSet(spec *appsv1.ReplicaSetSpec) {
	c.nonNegative(spec.Replicas, specPath.Child("replicas"))
	c.longRunningWorkload("ReplicaSet", spec.Selector, &spec.Template, spec.MinReadySeconds)
}

func (c *checker) deployment(spec *appsv1.DeploymentSpec) {
	c.nonNegative(spec.Replicas, specPath.Child("replicas"))
	c.nonNegative(spec.RevisionHistoryLimit, specPath.Child("revisionHistoryLimit"))
	c.longRunningWorkload("Deployment", spec.Selector, &spec.Template, spec.MinReadySeconds)
	if deadline := spec.ProgressDeadlineSeconds; deadline != nil && *deadline <= spec.MinReadySeconds {
		c.invalid(specPath.Child("progressDeadlineSeconds"), *deadline, "must be greater than minReadySeconds")
	}
	path := specPath.Child("strategy")
	oneOf(c, spec.Strategy.Type, path.Child("type"), appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	rolling, path := spec.Strategy.RollingUpdate, path.Child("rollingUpdate")
	switch {
	case rolling == nil:
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		c.forbidden(path, "may not be specified when strategy `type` is 'Recreate'")
	default:
		unavailable, surge := c.countUpTo100Percent(rolling.MaxUnavailable, path.Child("maxUnavailable")), c.count(rolling.MaxSurge, path.Child("maxSurge"))
		if unavailable == 0 && surge == 0 {
			c.invalid(path.Child("maxUnavailable"), rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	}
}

func (c *checker) daemonSet(spec *appsv1.DaemonSetSpec) {
	c.nonNegative(spec.RevisionHistoryLimit, specPath.Child("revisionHistoryLimit"))
	c.longRunningWorkload("DaemonSet", spec.Selector, &spec.Template, spec.MinReadySeconds)
	strategy, path := spec.UpdateStrategy, specPath.Child("updateStrategy")
	oneOf(c, strategy.Type, path.Child("type"), appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType || strategy.RollingUpdate == nil {
		return
	}
	rolling, path := strategy.RollingUpdate, path.Child("rollingUpdate")
	unavailable, surge := c.countUpTo100Percent(rolling.MaxUnavailable, path.Child("maxUnavailable")), c.countUpTo100Percent(rolling.MaxSurge, path.Child("maxSurge"))
	if unavailable != 0 && surge != 0 {
		c.invalid(path.Child("maxSurge"), rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
	}
	c.require(unavailable != 0 || surge != 0, path.Child("maxUnavailable"), "cannot be 0 when maxSurge is 0")
}

func (c *checker) statefulSet(spec *appsv1.StatefulSetSpec) {
	c.nonNegative(spec.Replicas, specPath.Child("replicas"))
	c.optionalFormat(spec.ServiceName, checkDNSLabel, specPath.Child("serviceName"))
	oneOf(c, spec.PodManagementPolicy, specPath.Child("podManagementPolicy"), appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)
	if spec.Ordinals != nil {
		c.nonNegative(&spec.Ordinals.Start, specPath.Child("ordinals", "start"))
	}
	if policy, path := spec.PersistentVolumeClaimRetentionPolicy, specPath.Child("persistentVolumeClaimRetentionPolicy"); policy != nil {
		policies := []appsv1.PersistentVolumeClaimRetentionPolicyType{appsv1.RetainPersistentVolumeClaimRetentionPolicyType, appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
		oneOf(c, policy.WhenDeleted, path.Child("whenDeleted"), policies...)
		oneOf(c, policy.WhenScaled, path.Child("whenScaled"), policies...)
	}
	c.statefulSetStrategy(spec.UpdateStrategy, specPath.Child("updateStrategy"))

	// The template is checked as the controller will complete it.
	template := spec.Template
	template.Spec.Hostname, template.Spec.Subdomain = "", ""
	template.Spec.Volumes = slices.Clone(template.Spec.Volumes)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		c.claimSpec(&claim.Spec, specPath.Child("volumeClaimTemplates").Index(i).Child("spec"))
		template.Spec.Volumes = append(
			slices.DeleteFunc(template.Spec.Volumes, func(volume v1.Volume) bool { return volume.Name == claim.Name }),
			v1.Volume{Name: claim.Name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
	}
	c.longRunningWorkload("StatefulSet", spec.Selector, &template, spec.MinReadySeconds)
}

func (c *checker) statefulSetStrategy(strategy appsv1.StatefulSetUpdateStrategy, path *fieldPath) {
	oneOf(c, strategy.Type, path.Child("type"), appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType)
	rolling, path := strategy.RollingUpdate, path.Child("rollingUpdate")
	switch {
	case rolling == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		c.invalid(path, rolling, "only allowed for updateStrategy 'RollingUpdate'")
	default:
		c.nonNegative(rolling.Partition, path.Child("partition"))
		if rolling.MaxUnavailable != nil && c.countUpTo100Percent(rolling.MaxUnavailable, path.Child("maxUnavailable")) == 0 {
			c.invalid(path.Child("maxUnavailable"), rolling.MaxUnavailable, "cannot be 0")
		}
	}
}

func (c *checker) job(job *batchv1.Job) {
	spec := &job.Spec
	c.nonNegative(spec.Parallelism, specPath.Child("parallelism"))
	c.nonNegative(spec.Completions, specPath.Child("completions"))
	c.nonNegative(spec.BackoffLimit, specPath.Child("backoffLimit"))
	c.nonNegative(spec.TTLSecondsAfterFinished, specPath.Child("ttlSecondsAfterFinished"))
	if seconds := spec.ActiveDeadlineSeconds; seconds != nil && *seconds < 0 {
		c.invalid(specPath.Child("activeDeadlineSeconds"), *seconds, "must be greater than or equal to 0")
	}
	optionalOneOf(c, spec.CompletionMode, specPath.Child("completionMode"), batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	c.indexFailureLimits(spec)
	c.podFailurePolicy(spec)
	if isIndexed(spec) {
		c.indexedJob(job)
	}
	c.template(&spec.Template)
	if policy := spec.Template.Spec.RestartPolicy; policy == v1.RestartPolicyAlways {
		c.require(false, templatePath.Child("spec", "restartPolicy"), `valid values: "OnFailure", "Never"`)
	}
	c.jobSelector(job)
}

func isIndexed(spec *batchv1.JobSpec) bool {
	return spec.CompletionMode != nil && *spec.CompletionMode == batchv1.IndexedCompletion
}

func (c *checker) indexedJob(job *batchv1.Job) {
	const mostAtOnce = 100_000
	if parallelism := job.Spec.Parallelism; parallelism != nil && *parallelism > mostAtOnce {
		c.invalid(specPath.Child("parallelism"), *parallelism, fmt.Sprintf("must be less than or equal to %d when completion mode is Indexed", mostAtOnce))
	}
	completions := job.Spec.Completions
	if !c.require(completions != nil, specPath.Child("completions"), "when completion mode is Indexed") || *completions < 1 || job.Name == "" {
		return
	}
	if host := fmt.Sprintf("%s-%d", job.Name, *completions-1); len(checkDNSLabel(host)) > 0 {
		c.invalid(metadataPath.Child("name"), job.Name, "will not able to create pod with invalid DNS label: "+host)
	}
}

// jobSelector accepts a Job both before and after the server has given it a selector.
func (c *checker) jobSelector(job *batchv1.Job) {
	generated := kube.GeneratedJobLabels(job)
	if generated == nil {
		c.selects(job.Spec.Selector, &job.Spec.Template)
		return
	}
	c.format(job.Name, checkLabelValue, metadataPath.Child("name"))
	for _, key := range keys(generated) {
		if value, ok := job.Spec.Template.Labels[key]; ok && value != generated[key] {
			c.invalid(templatePath.Child("metadata", "labels").Key(key), value, "is set by the API server: remove it, or set spec.manualSelector")
		}
	}
	if job.Spec.Selector == nil {
		return
	}
	if selector, err := ParseSelector(job.Spec.Selector); err != nil || !selector.Matches(generated) {
		c.invalid(specPath.Child("selector"), job.Spec.Selector, "`selector` not auto-generated")
	}
}
