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
		handle := s.queue.Pop()
		if handle == nil {
			return false
		}
		if p := s.podOf(handle); p.preemption != nil {
			p.preemption.retry = true
		} else {
			s.attempt(p)
		}
	}
	return false
}

func (s *scheduler) attempt(p *pod) {
	if p.seen.DeletionTimestamp != nil {
		s.skipDeleted(p)
		return
	}
	began := time.Now()
	decision := s.engine.Schedule(p.handle)
	if decision.Outcome == engine.Gated {
		s.queue.Park(p.handle, decision)
		return
	}
	s.metrics.algorithmSeconds.Observe(time.Since(began).Seconds())
	if p.attempts++; p.attempts == 1 {
		p.firstAttempt = began
		p.recallLastEvent()
	}
	switch decision.Outcome {
	case engine.Fits:
		s.countRejections(p, nil)
		s.reserve(p, decision.Node, began)
	case engine.Failed:
		s.fail(p, decision.Message(), began)
	default:
		s.park(p, decision, began)
	}
}

func (s *scheduler) park(p *pod, decision engine.Decision, began time.Time) {
	reason, message := v1.PodReasonUnschedulable, decision.Message()
	if decision.Outcome == engine.Unsupported {
		reason = reasonUnsupported
	} else {
		s.metrics.preemptionAttempts.Inc()
	}
	s.logPod(levelOutcome, "Unable to schedule pod; waiting", p, slog.String("err", message))
	s.metrics.attempted(p, "unschedulable", began)
	s.metrics.incoming.WithLabelValues("ScheduleAttemptFailure", "unschedulable").Inc()
	s.countRejections(p, decision.Rules())
	s.nominate(p, decision.Node)
	s.queue.Park(p.handle, decision)
	s.report(p, reason, message)
	if decision.Outcome == engine.Preempts {
		s.preempt(p, decision)
	}
}

// fail has a pod tried again after an error, later each time.
func (s *scheduler) fail(p *pod, message string, began time.Time) {
	s.logPod(slog.LevelError, "Error scheduling pod; retrying", p, slog.String("err", message))
	s.metrics.attempted(p, "error", began)
	s.metrics.incoming.WithLabelValues("ScheduleAttemptFailure", "backoff").Inc()
	s.countRejections(p, nil)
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
