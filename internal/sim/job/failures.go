package job

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// Failed is the finding of a Job that lost more pods than it may.
const Failed store.FindingKind = "JobFailed"

// failures are the pods that a Job has lost during the simulation. A pod that anyone but the Job
// deletes counts as failed.
type failures struct {
	count int
	// recent also counts those that a policy ignores, which still delay the next pod.
	recent int
	last   time.Duration
	fatal  string // why the Job fails
}

// retryAt is when the Job may next make a pod.
func (f failures) retryAt() time.Duration {
	const first, longest = 10 * time.Second, 10 * time.Minute
	if f.recent == 0 {
		return 0
	}
	return f.last + min(first<<min(f.recent-1, 6), longest)
}

func (c *controller) podChanged(p, was *store.Pod) {
	o := was.Owner
	if o == nil || o == c.scalingDown || !store.Lost(p, was) {
		return
	}
	job, ok := o.Object.(*batchv1.Job)
	if !ok {
		return
	}
	obj, f := cmp.Or(p.Object, was.Object), c.failures[o]
	f.recent, f.last = f.recent+1, c.store.Elapsed()
	switch failureAction(job, obj) {
	case batchv1.PodFailurePolicyActionIgnore:
	case batchv1.PodFailurePolicyActionFailJob:
		f.fatal = fmt.Sprintf("Pod %s has a condition that matches a FailJob rule", store.KeyOf(obj))
		fallthrough
	default:
		f.count++
	}
	store.AssignKey(c.store, c.failures, o, f)
}

// failureAction applies the rules about conditions. Those about exit codes cannot be known.
func failureAction(job *batchv1.Job, obj *v1.Pod) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		for _, pattern := range rule.OnPodConditions {
			if condition := kube.PodCondition(obj, pattern.Type); condition != nil && condition.Status == cmp.Or(pattern.Status, v1.ConditionTrue) {
				return rule.Action
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// enforceLimits fails a Job that has lost more pods than it may, and returns the Job as it then is.
func (c *controller) enforceLimits(o *store.Owner, job *batchv1.Job) *batchv1.Job {
	const defaultBackoffLimit = 6
	switch f := c.failures[o]; {
	case f.fatal != "":
		return c.fail(o, job, batchv1.JobReasonPodFailurePolicy, f.fatal)
	case f.count > 0 && int(job.Status.Failed)+f.count > int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit)):
		return c.fail(o, job, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	}
	return job
}

func (c *controller) fail(o *store.Owner, job *batchv1.Job, reason, message string) *batchv1.Job {
	job = store.Copy(job)
	job.Status.Conditions = slices.Clone(job.Status.Conditions)
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: v1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: c.store.Now(),
		})
	}
	c.store.Put(job)
	f := c.failures[o]
	f.fatal = message
	store.AssignKey(c.store, c.failures, o, f)
	return job
}

// Candidates yields the Jobs that have lost pods.
func (c *controller) Candidates() iter.Seq[store.Root] {
	return func(yield func(store.Root) bool) {
		for o := range c.failures {
			if !yield(store.Root{Owner: o}) {
				return
			}
		}
	}
}

// Findings tells of a Job that has failed.
func (c *controller) Findings(root store.Root) []store.Finding {
	f := c.failures[root.Owner]
	if f.fatal == "" || root.Owner.Object == nil {
		return nil
	}
	return []store.Finding{{Kind: Failed, Count: f.count, Message: fmt.Sprintf(
		"%s: %s that were evicted, deleted or rejected count as failures", f.fatal, workload.CountPods(f.count))}}
}
