// Package podsecurity applies the Pod Security Standards, through the library that the API server uses.
package podsecurity

import (
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/berth-sched/berth/internal/kube/release"
)

// A Standard is a level at a version, such as restricted:latest.
type Standard struct {
	api.LevelVersion
	// checked is the version whose checks apply, since no API server has those of a later release.
	checked api.Version
}

// EnforceLabel is the label of a namespace that names its level.
const EnforceLabel = api.EnforceLevelLabel

// unlabelled is the policy of an API server that has no admission configuration.
var unlabelled = func() api.Policy {
	privileged := api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}
	return api.Policy{Enforce: privileged, Audit: privileged, Warn: privileged}
}()

// Enforced returns the standard that a namespace with these labels enforces, and whether that refuses anything.
func Enforced(labels map[string]string, r release.Release) (Standard, bool) {
	p, _ := api.PolicyToEvaluate(labels, unlabelled) // A label that cannot be read counts as the strictest.
	checked := api.MajorMinorVersion(int(r.Number().Major), int(r.Number().Minor))
	if named := p.Enforce.Version; named.Older(checked) {
		checked = named
	}
	return Standard{p.Enforce, checked}, p.Enforce.Level != api.LevelPrivileged
}

// ValidateLabels finds the levels and versions in a namespace's labels that the API server refuses.
func ValidateLabels(labels map[string]string) field.ErrorList {
	_, errs := api.PolicyToEvaluate(labels, unlabelled)
	return errs
}

// A Violation is how a pod falls short of a standard.
type Violation struct {
	Standard Standard
	Failed   policy.AggregateCheckResult
}

func (v *Violation) Error() string {
	return fmt.Sprintf("violates PodSecurity %q: %s", v.Standard, v.Failed.ForbiddenDetail())
}

var evaluator = sync.OnceValue(func() policy.Evaluator {
	e, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(fmt.Sprintf("the library refuses its own checks: %v", err))
	}
	return e
})

// Check returns nil if a pod or a template meets the standard.
func Check(standard Standard, meta *metav1.ObjectMeta, spec *v1.PodSpec) *Violation {
	result := policy.AggregateCheckResults(evaluator().EvaluatePod(api.LevelVersion{Level: standard.Level, Version: standard.checked}, meta, spec))
	if result.Allowed {
		return nil
	}
	return &Violation{standard, result}
}

// StrictestMet returns the strictest level that a spec meets, at the version of a standard.
func StrictestMet(standard Standard, spec *v1.PodSpec) api.Level {
	for _, standard.Level = range []api.Level{api.LevelRestricted, api.LevelBaseline} {
		if Check(standard, &metav1.ObjectMeta{}, spec) == nil {
			return standard.Level
		}
	}
	return api.LevelPrivileged
}

// MeetsOnceFilled reports whether a spec falls short of a standard only by what it leaves unstated.
func MeetsOnceFilled(standard Standard, spec *v1.PodSpec) bool {
	filled := spec.DeepCopy()
	Fill(filled, Unstated(spec))
	return standard.Level == api.LevelRestricted && Check(standard, &metav1.ObjectMeta{}, filled) == nil
}
