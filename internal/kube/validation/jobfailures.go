package validation

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
)

func (c *checker) indexFailureLimits(spec *batchv1.JobSpec) {
	perIndex, failed := specPath.Child("backoffLimitPerIndex"), specPath.Child("maxFailedIndexes")
	check := func(value *int32, path *fieldPath) {
		c.nonNegative(value, path)
		if value != nil && !isIndexed(spec) {
			c.invalid(path, *value, "requires indexed completion mode")
		}
	}
	check(spec.BackoffLimitPerIndex, perIndex)
	check(spec.MaxFailedIndexes, failed)
	c.require(spec.BackoffLimitPerIndex != nil || spec.MaxFailedIndexes == nil, perIndex, "when maxFailedIndexes is specified")
	if !isIndexed(spec) || spec.Completions == nil {
		return
	}
	if ptr.Deref(spec.MaxFailedIndexes, 0) > max(*spec.Completions, 0) {
		c.invalid(failed, *spec.MaxFailedIndexes, "must be less than or equal to completions")
	}
	// These keep the lists of indexes in a Job's status short.
	const many, fewer = 100_000, 10_000
	atMost := func(value *int32, most int32, path *fieldPath, when string) {
		if ptr.Deref(value, 0) > most {
			c.invalid(path, *value, fmt.Sprintf("must be less than or equal to %d%s", most, when))
		}
	}
	atMost(spec.MaxFailedIndexes, many, failed, "")
	if *spec.Completions > many && spec.BackoffLimitPerIndex != nil {
		when := fmt.Sprintf(" when completions are above %d and used with backoff limit per index", many)
		c.require(spec.MaxFailedIndexes != nil, failed, fmt.Sprintf("must be specified when completions is above %d", many))
		atMost(spec.Parallelism, fewer, specPath.Child("parallelism"), when)
		atMost(spec.MaxFailedIndexes, fewer, failed, when)
	}
}

func (c *checker) podFailurePolicy(spec *batchv1.JobSpec) {
	if spec.PodFailurePolicy == nil {
		optionalOneOf(c, spec.PodReplacementPolicy, specPath.Child("podReplacementPolicy"), batchv1.Failed, batchv1.TerminatingOrFailed)
		return
	}
	optionalOneOf(c, spec.PodReplacementPolicy, specPath.Child("podReplacementPolicy"), batchv1.Failed)
	if policy := spec.Template.Spec.RestartPolicy; policy == v1.RestartPolicyOnFailure {
		c.invalid(templatePath.Child("spec", "restartPolicy"), policy, `only "Never" is supported when podFailurePolicy is specified`)
	}
	const mostRules, mostPatterns = 20, 20
	rules := specPath.Child("podFailurePolicy", "rules")
	c.fewEnough(len(spec.PodFailurePolicy.Rules), mostRules, rules)
	for i, rule := range spec.PodFailurePolicy.Rules {
		path := rules.Index(i)
		requiredOneOf(c, rule.Action, path.Child("action"), batchv1.PodFailurePolicyActionCount,
			batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionIgnore)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			c.invalid(path.Child("action"), rule.Action, "requires the backoffLimitPerIndex to be set")
		}
		switch byCode, byCondition := rule.OnExitCodes != nil, len(rule.OnPodConditions) > 0; {
		case byCode && byCondition:
			c.invalid(path, field.OmitValueType{}, "specifying both OnExitCodes and OnPodConditions is not supported")
		case byCode:
			c.exitCodes(rule.OnExitCodes, &spec.Template.Spec, path.Child("onExitCodes"))
		case !byCondition:
			c.invalid(path, field.OmitValueType{}, "specifying one of OnExitCodes and OnPodConditions is required")
		}
		patterns := path.Child("onPodConditions")
		c.fewEnough(len(rule.OnPodConditions), mostPatterns, patterns)
		for j, pattern := range rule.OnPodConditions {
			c.format(string(pattern.Type), checkLabelKey, patterns.Index(j).Child("type"))
			requiredOneOf(c, pattern.Status, patterns.Index(j).Child("status"), v1.ConditionFalse, v1.ConditionTrue, v1.ConditionUnknown)
		}
	}
}

func (c *checker) exitCodes(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *v1.PodSpec, path *fieldPath) {
	requiredOneOf(c, codes.Operator, path.Child("operator"), batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn)
	if name := codes.ContainerName; name != nil && !slices.ContainsFunc(slices.Collect(kube.Containers(pod)), func(c *v1.Container) bool { return c.Name == *name }) {
		c.invalid(path.Child("containerName"), *name, "must be one of the container or initContainer names in the pod template")
	}
	const mostValues = 255
	path = path.Child("values")
	c.fewEnough(len(codes.Values), mostValues, path)
	if len(codes.Values) == 0 {
		c.invalid(path, codes.Values, "at least one value is required")
	}
	if !slices.IsSorted(codes.Values) {
		c.invalid(path, codes.Values, "must be ordered")
	}
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			c.invalid(path.Index(i), code, "must not be 0 for the In operator")
		}
		if i > 0 && code == codes.Values[i-1] {
			c.add(field.Duplicate(path.Index(i).build(), code))
		}
	}
}

func (c *checker) fewEnough(count, most int, path *fieldPath) {
	if count > most {
		c.add(field.TooMany(path.build(), count, most))
	}
}
