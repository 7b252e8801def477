package live

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/writer"
)

// binding lasts from the reservation of a node until the pod is seen bound there or is released.
// The engine counts the pod on that node for exactly as long.
type binding struct {
	node  string
	began time.Time
	// volumes is set until the pod's claims are bound. Until then nothing has been sent that could bind the pod.
	volumes *volumeWait
	// claims is nil for a pod that needs no device. They are written after the volumes.
	claims *claimWrites
	// cancel stops further requests from being sent.
	cancel   context.CancelFunc
	reported bool
}

// reserve leaves the pod popped but known to the queue, so that it keeps its place and its back-off if the binding fails.
func (s *scheduler) reserve(p *pod, node string, began time.Time) {
	s.engine.ReserveNode(p.handle, node)
	p.binding = &binding{node: node, began: began, cancel: func() {}}
	s.reserved[p] = struct{}{}
	delete(s.nominees, p)
	p.status.Store(nil)
	claims, err := p.handle.ClaimBindings()
	if len(claims) > 0 {
		p.binding.claims = &claimWrites{bindings: claims}
	}
	switch volumes := p.handle.VolumeBindings(); {
	case err != nil:
		s.failClaims(p, err)
	case len(volumes) > 0:
		s.bindVolumes(p, slices.Clone(volumes))
	default:
		s.bindClaims(p)
	}
}

func (s *scheduler) bind(p *pod) {
	b, obj := p.binding, p.seen
	wanted, cancel := context.WithCancel(s.tasks.ctx)
	b.cancel = cancel
	s.logPod(levelDetail, "Attempting to bind pod to node", p, slog.String("node", b.node))
	finish := func(err error) {
		if cancel(); p.holds(b) {
			s.finishBinding(p, obj, err)
		}
	}
	if binder := s.extenders.chain.Managing(obj).Binder(); binder != nil {
		s.tasks.startAside(func(ctx context.Context) error { return s.writer.BindThrough(ctx, wanted, binder, obj, b.node) }, finish)
	} else {
		s.tasks.start(func(ctx context.Context) error { return s.writer.Bind(ctx, wanted, obj, b.node) }, finish)
	}
}

func (p *pod) holds(b *binding) bool { return p.pending != nil && p.binding == b }

func (s *scheduler) finishBinding(p *pod, sent *v1.Pod, err error) {
	switch began := p.binding.began; {
	case err == nil:
		s.reportBound(p)
	case errors.Is(err, writer.ErrPodGone), errors.Is(err, writer.ErrBoundElsewhere):
		// The mirror is about to say so.
	case errors.Is(err, writer.ErrWithdrawn), !writer.SameForScheduling(sent, p.seen):
		s.release(p)
		s.enqueue(p)
	case errors.Is(err, writer.ErrPodChanged):
		// Deciding again is pointless until the mirror shows the change.
		s.release(p)
		s.queue.BackOff(p.handle, time.Now())
	default:
		s.release(p)
		s.fail(p, err.Error(), began)
	}
}

// confirm notes that the cluster shows a pending pod on a node. That may come before the binding's own answer.
func (s *scheduler) confirm(p *pod) {
	switch b := p.binding; {
	case b == nil:
		s.noteForeignBinding(p)
	case b.volumes == nil && (b.claims == nil || b.claims.done) && b.node == p.seen.Spec.NodeName:
		s.reportBound(p)
	default:
		s.noteForeignBinding(p)
		s.release(p)
	}
	s.stopScheduling(p)
}

func (s *scheduler) reportBound(p *pod) {
	b := p.binding
	if b.reported {
		return
	}
	b.reported = true
	s.logPod(levelOutcome, "Successfully bound pod to node", p, slog.String("node", b.node))
	s.metrics.scheduled(p, b.began)
	s.record(writer.Scheduled(p.seen, b.node))
}

// withdraw gives up a pod's binding, if it has one. If a request may have been sent, it only stops further
// ones: the reservation stays until the task says that the binding failed.
func (s *scheduler) withdraw(p *pod) {
	switch {
	case p.pending == nil || p.binding == nil:
	case p.binding.volumes != nil, p.binding.awaitsConditions():
		s.release(p)
		s.enqueue(p)
	default:
		p.binding.cancel()
	}
}

func (s *scheduler) release(p *pod) {
	s.rollBackClaims(p)
	s.dropBinding(p)
	s.engine.Release(p.handle)
	s.wakeRefused()
}

func (s *scheduler) dropBinding(p *pod) {
	if p.binding != nil {
		p.binding.cancel()
		p.binding = nil
		delete(s.reserved, p)
	}
}
