// Package job plays the Job controller. No container runs, so a Job's pods end only by being deleted or rejected.
// A container that is stopped is taken to exit with 143, as a program does that SIGTERM ends.
package job

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

type controller struct {
	store     *store.Store
	workloads *workload.Controllers
	backOff   *store.Timers[*store.Owner]

	// Changed through the journal.
	failures      map[*store.Owner]failures
	indexFailures map[jobIndex]indexFailures
	failing       map[*store.Pod]bool // terminating pods that count once they have stopped

	// scalingDown is the Job that is deleting pods of its own, which do not count as failures.
	scalingDown *store.Owner
}

// New returns the controller.
func New(workloads *workload.Controllers) workload.Controller {
	s := workloads.Store
	c := &controller{
		store: s, workloads: workloads, backOff: store.NewTimers(s, workloads.Enqueue),
		failures: map[*store.Owner]failures{}, indexFailures: map[jobIndex]indexFailures{}, failing: map[*store.Pod]bool{},
	}
	s.WatchPods(c.podChanged)
	s.AddFinder(c)
	return workload.Controller{
		Kinds: []*kinds.Kind{kinds.Job}, Sync: c.sync, WithStatus: c.withStatus,
		Replicas: func(obj kinds.Object) int { return parallelismOf(obj.(*batchv1.Job)) },
		Wanted:   func(o *store.Owner) int { return WantedPods(o, o.Object.(*batchv1.Job)) },
		AwaitsTermination: func(o *store.Owner) bool {
			job, ok := o.Object.(*batchv1.Job)
			return ok && awaitsTermination(job)
		},
	}
}

func (c *controller) sync(o *store.Owner) {
	job := o.Object.(*batchv1.Job)
	if hasEnded(job) || !isManaged(job) {
		return
	}
	job = c.enforceLimits(o, job)
	wanted := WantedPods(o, job)
	if o.Active > wanted {
		c.scalingDown = o
		for _, p := range c.workloads.LeastWanted(o, o.Active-wanted) {
			c.store.DeletePod(p, nil)
		}
		c.scalingDown = nil
	}
	missing := wanted - o.Active - index.One(awaitsTermination(job))*o.Terminating
	if missing <= 0 {
		return
	}
	if wait := c.failures[o].retryAt() - c.store.Elapsed(); wait > 0 && job.Spec.BackoffLimitPerIndex == nil {
		c.backOff.Set(o, wait)
		return
	}
	if ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
		c.addIndexedPods(o, job, missing)
		return
	}
	for factory := c.workloads.Factory(o); missing > 0 && factory.AddPod(); {
		missing--
	}
}

func (c *controller) withStatus(o *store.Owner) kinds.Object {
	job := store.Copy(o.Object.(*batchv1.Job))
	job.Status.Active, job.Status.Ready = int32(o.Active), new(int32(o.Ready))
	job.Status.Failed += int32(c.failures[o].count)
	return job
}

// isManaged is false for a Job that names another controller, such as Kueue's.
func isManaged(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

func awaitsTermination(job *batchv1.Job) bool {
	return job.Spec.PodFailurePolicy != nil || ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed
}

func hasEnded(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
		return condition.Status == v1.ConditionTrue && condition.Type != batchv1.JobSuspended
	})
}

// parallelismOf returns how many pods a Job runs at once, going by its object alone.
func parallelismOf(job *batchv1.Job) int {
	if hasEnded(job) || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions != nil {
		parallelism = min(parallelism, *job.Spec.Completions-job.Status.Succeeded-int32(failedIndexes(job).count()))
	}
	return max(int(parallelism), 0)
}

// WantedPods also goes by the Job's pods, whose successes its status may not show yet.
func WantedPods(o *store.Owner, job *batchv1.Job) int {
	wanted, succeeded := parallelismOf(job), int(job.Status.Succeeded)
	if o.Finished > succeeded {
		seen := 0
		for _, p := range o.Pods {
			seen += index.One(p.Object.Status.Phase == v1.PodSucceeded)
		}
		succeeded = max(succeeded, seen)
	}
	switch {
	case job.Spec.Completions != nil:
		return max(min(wanted, int(*job.Spec.Completions)-succeeded-failedIndexes(job).count()), 0)
	case succeeded > 0: // A work queue is empty once any pod has succeeded.
		return min(wanted, o.Active)
	}
	return wanted
}
