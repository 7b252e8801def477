package live

import (
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// pod is a pod that has not finished, whoever schedules it.
type pod struct {
	handle *engine.Pod
	// seen is the pod as the cluster last showed it. The engine's copy may differ in its nominated node.
	seen *v1.Pod
	// pending is nil unless the pod waits for this scheduler.
	*pending
	// preemptors wait to see this pod terminate.
	preemptors []*pod
}

// pending is the state of a pod that this scheduler has yet to see bound.
type pending struct {
	firstAttempt time.Time
	attempts     int
	// rejectedBy are the rules that are counted against the pod in the metrics.
	rejectedBy   []string
	consultation *consultation
	binding      *binding
	preemption   *preemption
	// freesClaims means that a write which frees one of its claims is on its way. The pod must not count on that claim meanwhile.
	freesClaims, retryAfterFreeing bool

	// status is what the pod's status should say, or nil if it is no longer to be written. Writers read it.
	status atomic.Pointer[writer.Status]
	// lastEvent is the message of the last FailedScheduling event, and lastEventAt its time.
	lastEvent   string
	lastEventAt time.Time
}

func (p *pod) name() string { return p.seen.Namespace + "/" + p.seen.Name }

func (s *scheduler) podOf(handle *engine.Pod) *pod { return s.pods[handle.Object().UID] }

func (s *scheduler) setPod(obj *v1.Pod) {
	p, known := s.pods[obj.UID]
	if !known {
		s.addPod(obj)
		return
	}
	old := p.seen
	p.seen = obj
	s.boundPods += countBound(obj) - countBound(old)
	if obj.DeletionTimestamp != nil {
		s.victimTerminates(p)
	}
	if p.pending != nil && obj.Spec.NodeName != "" {
		s.confirm(p)
	}
	s.engine.UpdatePod(p.handle, p.forEngine())
	if p.pending != nil && !writer.SameForScheduling(old, obj) {
		s.withdraw(p)
		s.enqueue(p)
	}
}

// forEngine returns the pod with this scheduler's nomination, once it has tried the pod. The one that the cluster shows lags behind.
func (p *pod) forEngine() *v1.Pod {
	nominated := p.handle.NominatedNodeName()
	if p.pending == nil || p.attempts == 0 || p.seen.Status.NominatedNodeName == nominated {
		return p.seen
	}
	obj := *p.seen
	obj.Status.NominatedNodeName = nominated
	return &obj
}

func (s *scheduler) addPod(obj *v1.Pod) {
	p := &pod{handle: s.engine.AddPod(obj), seen: obj}
	s.pods[obj.UID] = p
	s.boundPods += countBound(obj)
	if obj.Spec.NodeName == "" && s.engine.Serves(obj.Spec.SchedulerName) {
		p.pending = &pending{}
		s.enqueue(p)
		s.metrics.incoming.WithLabelValues("PodAdd", "active").Inc()
	}
}

func (s *scheduler) removePod(obj *v1.Pod) {
	p := s.pods[obj.UID]
	s.victimTerminates(p)
	s.stopScheduling(p)
	s.engine.RemovePod(p.handle)
	delete(s.pods, obj.UID)
	s.boundPods -= countBound(obj)
}

func countBound(obj *v1.Pod) int {
	if obj.Spec.NodeName == "" {
		return 0
	}
	return 1
}

// enqueue has the pod tried as soon as its priority allows, unless it has a node already or is being tried.
func (s *scheduler) enqueue(p *pod) {
	if p.pending != nil && p.binding == nil && p.consultation == nil {
		s.queue.Add(p.handle)
	}
}

// stopScheduling forgets all that was kept about a pod that is bound or gone. Tasks that still run for it find that they are out of date.
func (s *scheduler) stopScheduling(p *pod) {
	if p.pending == nil {
		return
	}
	s.dropBinding(p)
	s.abandonPreemption(p)
	s.countRejections(p, nil)
	s.queue.Remove(p.handle)
	delete(s.nominees, p)
	delete(s.extenders.refused, p)
	p.status.Store(nil)
	p.pending = nil
}
