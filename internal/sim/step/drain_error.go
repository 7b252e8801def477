package step

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A DrainFlag is a flag without which kubectl does not drain a node that has pods of some sort.
type DrainFlag string

// The flags, as they are written in a step.
const (
	FlagIgnoreDaemonSets   DrainFlag = "--ignore-daemonsets"
	FlagDeleteEmptyDirData DrainFlag = "--delete-emptydir-data"
	FlagForce              DrainFlag = "--force"
)

var missingFlagMessages = map[DrainFlag]string{
	FlagIgnoreDaemonSets:   "cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore)",
	FlagDeleteEmptyDirData: "cannot delete Pods with local storage (use --delete-emptydir-data to override)",
	FlagForce:              "cannot delete Pods that declare no controller (use --force to override)",
}

// A DrainError is a node that a drain did not empty.
type DrainError struct {
	Node string
	// MissingFlags has the pods that need each flag that was not given. If there are any, no eviction was tried.
	MissingFlags map[DrainFlag][]*v1.Pod
	// Evictions are those that the cluster refused.
	Evictions []*EvictionError

	terminating []error // one for each pod that was evicted and did not go
}

// Unwrap returns an error for each pod that stays although its eviction was tried.
func (e *DrainError) Unwrap() (errs []error) {
	for _, eviction := range e.Evictions {
		errs = append(errs, eviction)
	}
	return append(errs, e.terminating...)
}

func (e *DrainError) Error() string {
	text := fmt.Sprintf("unable to drain node %q due to error: ", e.Node)
	if len(e.MissingFlags) > 0 {
		reasons := podsByReason{}
		for flag, pods := range e.MissingFlags {
			reasons[missingFlagMessages[flag]] = pods
		}
		return text + reasons.String()
	}
	const shown = 3
	errs := e.Unwrap()
	text += strings.ReplaceAll(errors.Join(errs[:min(shown, len(errs))]...).Error(), "\n", "; ")
	if len(errs) > shown {
		text += fmt.Sprintf("; and %d more pods", len(errs)-shown)
	}
	return text
}

// An EvictionError is a pod that a drain could not evict.
type EvictionError struct {
	Pod *v1.Pod
	// Budget names the PodDisruptionBudget that allowed no eviction, or is "" if the cause is another.
	Budget string
	// Cause is the cluster's last refusal.
	Cause error
}

func newEvictionError(pod *v1.Pod, cause error) *EvictionError {
	e := &EvictionError{Pod: pod, Cause: cause}
	if status, ok := errors.AsType[*apierrors.StatusError](cause); ok && apierrors.HasStatusCause(status, policyv1.DisruptionBudgetCause) {
		e.Budget = status.ErrStatus.Details.Name
	}
	return e
}

func (e *EvictionError) Unwrap() error { return e.Cause }

func (e *EvictionError) Error() string {
	return fmt.Sprintf("error when evicting pods/%q -n %q: %v", e.Pod.Name, e.Pod.Namespace, e.Cause)
}

// podsByReason groups pods by what kubectl says about them.
type podsByReason map[string][]*v1.Pod

func (p podsByReason) String() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(p)) {
		var names []string
		for _, pod := range p[reason] {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
		parts = append(parts, reason+": "+strings.Join(names, ", "))
	}
	return strings.Join(parts, "; ")
}
