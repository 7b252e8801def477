package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
)

// failures are the pods that a Job has lost during the simulation. A pod that anyone but the Job
// deletes counts as failed.
type failures struct {
	count int
	// recent also counts those that a policy ignores, which still delay the next pod.
	recent int
	last   time.Duration
	fatal  string // why the pod failure policy ends the Job
}

// backOff is how long after the last failure the Job waits to make a pod.
func (f failures) backOff() time.Duration {
	const first, longest = 10 * time.Second, 10 * time.Minute
	if f.recent == 0 {
		return 0
	}
	return min(first<<min(f.recent-1, 6), longest)
}

func (c *Cluster) jobPodFailed(o *owner, obj *v1.Pod) {
	f := o.failures
	f.recent, f.last = f.recent+1, c.clock.elapsed
	switch failureAction(o.obj.(*batchv1.Job), obj) {
	case batchv1.PodFailurePolicyActionIgnore:
	case batchv1.PodFailurePolicyActionFailJob:
		f.fatal = fmt.Sprintf("Pod %s has a condition that matches a FailJob rule", keyOf(obj))
		fallthrough
	default:
		f.count++
	}
	assign(&c.journal, &o.failures, f)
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

func (c *Cluster) syncJob(o *owner, job *batchv1.Job) {
	if jobEnded(job) || !playsJob(job) {
		return
	}
	const defaultBackoffLimit = 6
	switch {
	case o.failures.fatal != "":
		job = c.failJob(o, job, batchv1.JobReasonPodFailurePolicy, o.failures.fatal)
	case o.failures.count > 0 && int(job.Status.Failed)+o.failures.count > int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit)):
		job = c.failJob(o, job, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	}
	wanted := o.jobWants(job)
	if o.active > wanted {
		c.trimming = o
		for _, p := range o.leastWanted(o.active - wanted) {
			c.deletePod(p, nil)
		}
		c.trimming = nil
	}
	missing := wanted - o.active - one(awaitsTermination(job))*o.terminating
	if missing <= 0 {
		return
	}
	if wait := o.failures.last + o.failures.backOff() - c.clock.elapsed; wait > 0 {
		c.timers.cancel(o.backOff)
		o.backOff = c.after(wait, func() { c.dirtyOwners.add(o) })
		return
	}
	if ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
		c.addIndexedPods(o, job, missing)
		return
	}
	for m := c.plainMould(o); missing > 0; missing-- {
		obj := c.cast(o, m, m.meta)
		if obj == nil {
			return
		}
		c.addPod(obj)
	}
}

func playsJob(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

func awaitsTermination(job *batchv1.Job) bool {
	return job.Spec.PodFailurePolicy != nil || ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

func jobEnded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
		return condition.Status == v1.ConditionTrue && condition.Type != batchv1.JobSuspended
	})
}

// jobParallelism returns how many pods a Job runs at once, going by its object alone.
func jobParallelism(job *batchv1.Job) int {
	if jobEnded(job) || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions != nil {
		parallelism = min(parallelism, *job.Spec.Completions-job.Status.Succeeded)
	}
	return max(int(parallelism), 0)
}

// jobWants also goes by the Job's pods, whose successes its status may not show yet.
func (o *owner) jobWants(job *batchv1.Job) int {
	wanted, succeeded := jobParallelism(job), int(job.Status.Succeeded)
	if o.finished > succeeded {
		seen := 0
		for _, p := range o.pods {
			seen += one(p.obj.Status.Phase == v1.PodSucceeded)
		}
		succeeded = max(succeeded, seen)
	}
	switch {
	case job.Spec.Completions != nil:
		return max(min(wanted, int(*job.Spec.Completions)-succeeded), 0)
	case succeeded > 0: // A work queue is empty once any pod has succeeded.
		return min(wanted, o.active)
	}
	return wanted
}

func (c *Cluster) failJob(o *owner, job *batchv1.Job, reason, message string) *batchv1.Job {
	job = shallowCopy(job)
	job.Status.Conditions = slices.Clone(job.Status.Conditions)
	for _, kind := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: v1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: c.clock.now(),
		})
	}
	c.put(job)
	f := o.failures
	f.fatal = message
	assign(&c.journal, &o.failures, f)
	return job
}

// addIndexedPods makes pods for the lowest indexes that are neither done nor being worked on.
func (c *Cluster) addIndexedPods(o *owner, job *batchv1.Job, count int) {
	const indexKey = batchv1.JobCompletionIndexAnnotation
	taken := set[string]{}
	for _, p := range o.pods {
		if p.is(active) || p.obj.Status.Phase == v1.PodSucceeded || p.is(terminating) && awaitsTermination(job) {
			taken.include(p.obj.Annotations[indexKey], true)
		}
	}
	done := indexRanges(job.Status.CompletedIndexes + "," + ptr.Deref(job.Status.FailedIndexes, ""))
	m := c.plainMould(o)
	for i := 0; count > 0 && i < int(ptr.Deref(job.Spec.Completions, 0)); i++ {
		if last, ok := done[i]; ok {
			i = last
			continue
		}
		index := strconv.Itoa(i)
		if taken.has(index) {
			continue
		}
		const longestPrefix = 58
		meta, suffix := m.meta, "-"+index+"-"
		meta.GenerateName = job.Name[:min(len(job.Name), longestPrefix-len(suffix))] + suffix
		meta.Labels, meta.Annotations = with(meta.Labels, indexKey, index), with(meta.Annotations, indexKey, index)
		obj := c.cast(o, m, meta)
		if obj == nil {
			return
		}
		obj.Spec.Hostname = job.Name + "-" + index
		c.addPod(obj)
		count--
	}
}

// indexRanges reads a list such as "1,3-5" as a map from the first index of each range to its last.
func indexRanges(list string) map[int]int {
	ranges := map[int]int{}
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		if first, err := strconv.Atoi(from); err == nil {
			last, _ := strconv.ParseInt(to, 10, 32) // 0 for a single index
			ranges[first] = max(first, int(last))
		}
	}
	return ranges
}
