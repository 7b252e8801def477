package live

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/writer"
)

// eventRefresh is when an unchanged FailedScheduling event is written anew. The API server deletes events after an hour,
// and a pod that has waited longer than that should still say why.
const eventRefresh = 30 * time.Minute

// report says why a pod waits, in its status and in an event, unless that has been said.
func (s *scheduler) report(p *pod, reason, message string) {
	s.recordFailure(p, message)
	s.setStatus(p, writer.Status{Reason: reason, Message: message, Generation: p.seen.Generation, NominatedNode: p.handle.NominatedNodeName()})
}

func (s *scheduler) recordFailure(p *pod, message string) {
	if message != p.lastEvent {
		p.lastEvent, p.lastEventAt = message, time.Now()
		s.record(writer.FailedScheduling(p.seen, message))
	}
}

// assumeLastEvent takes it that whoever wrote a pod's PodScheduled condition also wrote the event that goes with it.
func (p *pod) assumeLastEvent() {
	for _, c := range p.seen.Status.Conditions {
		if c.Type == v1.PodScheduled {
			p.lastEvent, p.lastEventAt = c.Message, time.Now()
		}
	}
}

func (s *scheduler) refreshEvents() {
	for _, p := range s.pods {
		if p.pending != nil && p.lastEvent != "" && p.binding == nil && time.Since(p.lastEventAt) > eventRefresh {
			p.lastEventAt = time.Now()
			s.record(writer.FailedScheduling(p.seen, p.lastEvent))
		}
	}
}

func (s *scheduler) clearNomination(p *pod) {
	var status writer.Status
	if current := p.status.Load(); current != nil {
		status = *current
	}
	status.NominatedNode = ""
	s.setStatus(p, status)
}

func (s *scheduler) setStatus(p *pod, status writer.Status) {
	previous := p.status.Swap(&status)
	// Skip the write if the cluster shows this status, unless a different one may still be on its way there.
	if status.ShownBy(p.seen) && (previous == nil && p.attempts <= 1 || previous != nil && *previous == status) {
		return
	}
	obj, current := p.seen, p.status.Load
	s.outbox.Post(writer.Key{Pod: obj.UID, Topic: "status"}, func(ctx context.Context) error {
		return s.writer.SetStatus(ctx, obj, current)
	})
}

// record may be called from any goroutine.
func (s *scheduler) record(event *writer.Event) {
	s.outbox.Post(event.Key(), func(ctx context.Context) error { return s.writer.Record(ctx, event) })
}

// noteDropped is called from any goroutine.
func (s *scheduler) noteDropped(key writer.Key, err error) {
	s.metrics.dropped.Inc()
	s.log.Error("Gave up a write", "uid", key.Pod, "what", key.Topic, "err", err)
}
