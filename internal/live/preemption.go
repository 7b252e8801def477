package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// parallelEvictions bounds the requests of one preemption.
const parallelEvictions = 8

// preemption lasts from the decision until the mirror shows every victim terminating. Meanwhile the preemptor is not tried:
// the engine would see victims that still run, and might choose others. Afterwards the engine itself declines to preempt again.
type preemption struct {
	// running are the victims that the mirror still shows running.
	running []*pod
	// retry says that the preemptor was popped in the meantime.
	retry bool
}

// nominate holds room for p on a node, or on none. Less important pods that lose their nomination are tried again.
func (s *scheduler) nominate(p *pod, node string) {
	record(s.nominees, p, struct{}{}, node == "")
	for _, handle := range s.engine.Nominate(p.handle, node) {
		if displaced := s.podOf(handle); displaced.pending != nil && displaced.binding == nil {
			delete(s.nominees, displaced)
			s.clearNomination(displaced)
			s.enqueue(displaced)
		}
	}
}

func (s *scheduler) preempt(p *pod, decision engine.Decision) {
	s.metrics.victims.Observe(float64(len(decision.Victims)))
	pre, victims := s.markVictims(p, decision)
	if len(victims) == 0 {
		return
	}
	p.preemption = pre
	preemptor, status, began := p.seen, p.status.Load, time.Now()
	s.tasks.start(func(ctx context.Context) error {
		// The nomination is written first, so that a scheduler that takes over does not give the victims' room to another pod.
		if err := s.writer.SetStatus(ctx, preemptor, status); err != nil {
			return err
		}
		if current := status(); current == nil || current.NominatedNode != decision.Node {
			return writer.ErrWithdrawn
		}
		return s.evict(ctx, victims, preemptor, decision.Node)
	}, func(err error) {
		if err == nil || p.pending == nil || p.preemption != pre {
			return
		}
		s.abandonPreemption(p)
		if errors.Is(err, writer.ErrWithdrawn) {
			s.enqueue(p)
		} else if !errors.Is(err, writer.ErrPodGone) {
			s.fail(p, fmt.Sprintf("preempting on node %s: %v", decision.Node, err), began)
		}
	})
}

// markVictims returns the victims that have to be deleted.
func (s *scheduler) markVictims(p *pod, decision engine.Decision) (*preemption, []*v1.Pod) {
	pre := &preemption{}
	var toDelete []*v1.Pod
	for _, handle := range decision.Victims {
		switch victim := s.podOf(handle); {
		case victim.seen.DeletionTimestamp != nil:
		case victim.pending != nil && victim.binding.volumes != nil:
			// It has not started, and need only look for another node.
			s.withdraw(victim)
		default:
			s.logPod(levelOutcome, "Preempting pod", victim, slog.String("preemptor", p.name()), slog.String("node", decision.Node))
			victim.preemptors = append(victim.preemptors, p)
			pre.running = append(pre.running, victim)
			toDelete = append(toDelete, victim.seen)
		}
	}
	return pre, toDelete
}

// evict runs outside the loop.
func (s *scheduler) evict(ctx context.Context, victims []*v1.Pod, preemptor *v1.Pod, node string) error {
	var evictions errgroup.Group
	evictions.SetLimit(parallelEvictions)
	for _, victim := range victims {
		evictions.Go(func() error {
			err := s.writer.Preempt(ctx, victim, preemptor.Spec.SchedulerName)
			if err == nil {
				s.record(writer.Preempted(victim, preemptor, node))
			} else if !errors.Is(err, writer.ErrPodGone) {
				return err
			}
			return nil
		})
	}
	return evictions.Wait()
}

// victimTerminates notes that the mirror shows a pod terminating or gone.
func (s *scheduler) victimTerminates(victim *pod) {
	for _, p := range victim.preemptors {
		pre := p.preemption
		if pre.running = without(pre.running, victim); len(pre.running) > 0 {
			continue
		}
		p.preemption = nil
		if pre.retry {
			s.enqueue(p)
		}
	}
	victim.preemptors = nil
}

func (s *scheduler) abandonPreemption(p *pod) {
	if p.preemption == nil {
		return
	}
	for _, victim := range p.preemption.running {
		victim.preemptors = without(victim.preemptors, p)
	}
	p.preemption = nil
}

func without(pods []*pod, p *pod) []*pod {
	return slices.DeleteFunc(pods, func(other *pod) bool { return other == p })
}
