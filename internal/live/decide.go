package live

import (
	"log/slog"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// longestDeciding is how long the loop decides before it looks at the cluster again.
const longestDeciding = 10 * time.Millisecond

// reasonUnsupported is berth's own. Unschedulable would have an autoscaler add nodes that cannot help.
const reasonUnsupported = "Unsupported"

// decideSome reports whether it stopped with work left that it could start at once.
func (s *scheduler) decideSome() (more bool) {
	for began := time.Now(); s.tasks.hasRoom(); {
		if time.Since(began) > longestDeciding {
			return true
		}
		if s.queue.SetBusy(s.busyLanes()); !s.cycle.Next() {
			return false
		}
	}
	return false
}

// effects is the scheduler as package cycle drives it.
type effects struct {
	*scheduler
	// began is when the present attempt did.
	began time.Time
}

func (e *effects) Begin(handle *engine.Pod) bool {
	p := e.podOf(handle)
	switch {
	case p.preemption != nil:
		p.preemption.retry = true
		return false
	case p.freesClaims:
		p.retryAfterFreeing = true
		return false
	case p.seen.DeletionTimestamp != nil:
		e.skipDeleted(p)
		return false
	}
	e.began = time.Now()
	if chain := e.extenders.chain.Managing(p.seen); chain.Decides() {
		e.consult(p, chain)
		return false
	}
	return true
}

func (e *effects) Decided(handle *engine.Pod, decision engine.Decision) {
	if decision.Outcome == engine.Gated || decision.Outcome == engine.NotEnqueued {
		return
	}
	p := e.podOf(handle)
	e.metrics.algorithmSeconds.Observe(time.Since(e.began).Seconds())
	if p.attempts++; p.attempts == 1 {
		p.firstAttempt = e.began
		p.assumeLastEvent()
	}
	switch decision.Outcome {
	case engine.Fits:
		e.countRejections(p, nil)
	case engine.Failed:
		e.noteError(p, decision.Message(), e.began)
	default:
		e.noteUnschedulable(p, decision, e.began)
	}
}

func (e *effects) Bind(handle *engine.Pod, decision engine.Decision) {
	e.reserve(e.podOf(handle), decision.Node, e.began)
}

// PreemptAtOnce declines, since victims have a grace period.
func (e *effects) PreemptAtOnce(*engine.Pod, engine.Decision) bool { return false }

func (e *effects) Nominate(handle *engine.Pod, decision engine.Decision) {
	e.nominate(e.podOf(handle), decision.Node)
}

func (e *effects) Wait(handle *engine.Pod, decision engine.Decision) {
	p := e.podOf(handle)
	if free := decision.ClaimToFree(); free != nil {
		e.freeClaim(p, free)
	}
	switch decision.Outcome {
	case engine.Unschedulable:
		e.report(p, v1.PodReasonUnschedulable, decision.Message())
	case engine.Preempts:
		e.report(p, v1.PodReasonUnschedulable, decision.Message())
		e.preempt(p, decision)
	case engine.Unsupported:
		e.report(p, reasonUnsupported, decision.Message())
	case engine.Failed:
		e.report(p, v1.PodReasonSchedulerError, decision.Message())
	}
}

func (s *scheduler) noteUnschedulable(p *pod, decision engine.Decision, began time.Time) {
	if decision.Outcome != engine.Unsupported {
		s.metrics.preemptionAttempts.Inc()
	}
	s.logPod(levelOutcome, "Unable to schedule pod; waiting", p, slog.String("err", decision.Message()))
	s.metrics.attempted(p, "unschedulable", began)
	s.metrics.incoming.WithLabelValues("ScheduleAttemptFailure", "unschedulable").Inc()
	s.countRejections(p, decision.Rules())
}

func (s *scheduler) noteError(p *pod, message string, began time.Time) {
	s.logPod(slog.LevelError, "Error scheduling pod; retrying", p, slog.String("err", message))
	s.metrics.attempted(p, "error", began)
	s.metrics.incoming.WithLabelValues("ScheduleAttemptFailure", "backoff").Inc()
	s.countRejections(p, nil)
}

// fail has a pod tried again, later each time, after its binding or its preemption went wrong.
func (s *scheduler) fail(p *pod, message string, began time.Time) {
	s.noteError(p, message, began)
	s.nominate(p, "")
	s.queue.BackOff(p.handle, time.Now())
	s.report(p, v1.PodReasonSchedulerError, message)
}

// skipDeleted drops a pod that only a finalizer keeps: the API server would refuse to bind it.
func (s *scheduler) skipDeleted(p *pod) {
	s.recordFailure(p, "skip schedule deleting pod: "+p.name())
	s.countRejections(p, nil)
	s.nominate(p, "")
	s.queue.Remove(p.handle)
	p.attempts++
}
