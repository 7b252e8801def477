package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/live/mirror"
	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// longestLag is how long devices are held for an allocation that was written, and that the mirror has never shown.
const longestLag = 10 * time.Minute

// resourceClaims is what the scheduler keeps about ResourceClaims, beside the engine.
type resourceClaims struct {
	seen map[cache.ObjectName]*resourcev1.ResourceClaim
	// unseen are the allocations that have been sent, and that the mirror has yet to show.
	unseen map[cache.ObjectName]*unseenAllocation
	// changed says that the pods that wait for binding conditions are due to be checked.
	changed bool
	// denied are the device kinds that may not be read, each with the verb.
	denied map[*kinds.Kind]mirror.Right
}

func newResourceClaims() resourceClaims {
	return resourceClaims{
		seen: map[cache.ObjectName]*resourcev1.ResourceClaim{}, unseen: map[cache.ObjectName]*unseenAllocation{}, denied: map[*kinds.Kind]mirror.Right{},
	}
}

// An unseenAllocation holds its devices whatever becomes of its pod. It was written onto one version
// of its claim, so any later version shows whether it landed.
type unseenAllocation struct {
	onto string
	end  func()
}

// claimWrites are a binding's part in the pod's ResourceClaims.
type claimWrites struct {
	bindings []engine.ClaimBinding
	// sent says that something may have been written, which has to be undone if the pod is not bound.
	sent bool
	// written is set while the pod waits for its devices' binding conditions, and has each claim as it was written.
	written []*resourcev1.ResourceClaim
	// done says that the pod may be bound.
	done bool
}

func isLater(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}

// resourceClaimChanged is called once the engine knows of the change.
func (s *scheduler) resourceClaimChanged(claim *resourcev1.ResourceClaim, gone bool) {
	c, name := &s.resourceClaims, cache.MetaObjectToName(claim)
	record(c.seen, name, claim, gone)
	c.changed = true
	if u := c.unseen[name]; u != nil && (isLater(claim.ResourceVersion, u.onto) || gone && claim.ResourceVersion == u.onto) {
		u.end()
	}
}

// bindClaims writes the pod's claims, if it has any, and then has it bound.
func (s *scheduler) bindClaims(p *pod) {
	b, obj := p.binding, p.seen
	if b.claims == nil {
		s.bind(p)
		return
	}
	bindings := b.claims.bindings
	ends, writes := make([]func(), len(bindings)), make([]writer.ClaimWrite, len(bindings))
	for i, binding := range bindings {
		ends[i] = s.engine.KeepDevices(binding)
	}
	wanted, cancel := context.WithCancel(s.tasks.ctx)
	b.cancel, b.claims.sent = cancel, true
	s.tasks.start(func(ctx context.Context) error { return s.writeClaims(ctx, wanted, obj, bindings, writes) }, func(err error) {
		withdrawn := wanted.Err() != nil
		cancel()
		for i, write := range writes {
			s.keepUntilSeen(write, ends[i], err != nil)
		}
		switch {
		case p.pending == nil && s.pods[obj.UID] == nil:
			s.releaseClaims(obj, bindings, func() {}) // The claim controller may have looked before the write landed.
		case !p.holds(b):
		case withdrawn:
			s.release(p)
			s.enqueue(p)
		case err != nil:
			s.failClaims(p, err)
		default:
			s.awaitConditions(p, writes)
		}
	})
}

// writeClaims runs outside the loop.
func (s *scheduler) writeClaims(ctx, wanted context.Context, pod *v1.Pod, bindings []engine.ClaimBinding, writes []writer.ClaimWrite) (err error) {
	var extended *v1.PodExtendedResourceClaimStatus
	for i, b := range bindings {
		if writes[i], err = s.writer.ReserveClaim(ctx, wanted, pod, b); err != nil {
			return err
		}
		if b.Mappings != nil {
			extended = &v1.PodExtendedResourceClaimStatus{ResourceClaimName: b.Claim.Name, RequestMappings: b.Mappings}
		}
	}
	// A name that an earlier attempt has left would keep the pod from starting.
	if extended == nil && pod.Status.ExtendedResourceClaimStatus == nil {
		return nil
	}
	if err := s.writer.NameExtendedClaim(ctx, pod, extended); err != nil {
		return fmt.Errorf("update pod %s/%s ExtendedResourceClaimStatus: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// keepUntilSeen calls end once the mirror shows what became of a write.
func (s *scheduler) keepUntilSeen(write writer.ClaimWrite, end func(), inDoubt bool) {
	if write.Onto == "" {
		end()
		return
	}
	c, name := &s.resourceClaims, cache.MetaObjectToName(write.Claim)
	if seen := c.seen[name]; seen != nil && isLater(seen.ResourceVersion, write.Onto) {
		end()
		return
	}
	u, limit := &unseenAllocation{onto: write.Onto}, longestLag
	if inDoubt && write.Claim.ResourceVersion == write.Onto {
		limit = writer.LongestRequest
	}
	timer := s.tasks.after(limit, func() { u.end() })
	u.end = sync.OnceFunc(func() {
		if timer.Stop(); c.unseen[name] == u {
			delete(c.unseen, name)
		}
		end()
	})
	c.unseen[name] = u
}

// awaitConditions binds the pod once its devices are ready, which most are at once. The wait takes no place in the window.
func (s *scheduler) awaitConditions(p *pod, writes []writer.ClaimWrite) {
	b, since := p.binding, time.Now()
	b.claims.written = []*resourcev1.ResourceClaim{}
	for _, write := range writes {
		b.claims.written = append(b.claims.written, write.Claim)
		// The time counts from the allocation, which an earlier leader may have made.
		if awaited, _ := devices.AwaitedCondition(write.Claim); awaited != "" && write.Claim.Status.Allocation.AllocationTimestamp != nil {
			if at := write.Claim.Status.Allocation.AllocationTimestamp.Time; at.Before(since) {
				since = at
			}
		}
	}
	if s.checkConditions(p); !p.holds(b) || b.claims.done {
		return
	}
	s.record(writer.BindingConditionsPending(p.seen, b.node))
	if s.nominatesForVolumes {
		s.setStatus(p, writer.Status{NominatedNode: b.node})
	}
	timeout := s.tasks.after(time.Until(since.Add(s.profileOf(p).DeviceBindingTimeout)), func() {
		if p.holds(b) && !b.claims.done {
			s.failClaims(p, errors.New("device binding timeout"))
		}
	})
	b.cancel = func() { timeout.Stop() }
}

func (s *scheduler) checkClaims() {
	if !s.resourceClaims.changed {
		return
	}
	s.resourceClaims.changed = false
	for p := range s.reserved {
		if p.binding.awaitsConditions() {
			s.checkConditions(p)
		}
	}
}

func (b *binding) awaitsConditions() bool { return b.claims != nil && b.claims.written != nil }

func (s *scheduler) checkConditions(p *pod) {
	b, ready := p.binding, true
	for i, claim := range b.claims.written {
		name := cache.MetaObjectToName(claim)
		switch seen := s.resourceClaims.seen[name]; {
		case seen != nil && isLater(seen.ResourceVersion, claim.ResourceVersion):
			claim = seen
		case seen == nil && (b.claims.bindings[i].Mappings == nil || s.resourceClaims.unseen[name] == nil):
			s.failClaims(p, fmt.Errorf("claim %s got deleted in the meantime", name))
			return
		}
		if claim.Status.Allocation == nil || !resourceclaim.IsReservedForPod(p.seen, claim, false) {
			s.failClaims(p, fmt.Errorf("claim %s got deallocated elsewhere in the meantime", name))
			return
		}
		awaited, err := devices.AwaitedCondition(claim)
		if err != nil {
			s.failClaims(p, err)
			return
		}
		ready = ready && awaited == ""
	}
	if ready {
		b.cancel()
		b.claims.written, b.claims.done = nil, true
		s.bind(p)
	}
}

func (s *scheduler) failClaims(p *pod, err error) {
	began := p.binding.began
	s.release(p)
	s.fail(p, fmt.Sprintf("running PreBind plugin %q: %v", engine.DynamicResources, err), began)
}

// rollBackClaims is for a pod whose binding is given up. The pod is not tried again until that is done.
func (s *scheduler) rollBackClaims(p *pod) {
	b := p.binding
	if b == nil || b.claims == nil || !b.claims.sent || p.seen.Spec.NodeName != "" {
		return
	}
	s.whileFreeing(p, func(done func()) { s.releaseClaims(p.seen, b.claims.bindings, done) })
}

func (s *scheduler) whileFreeing(p *pod, start func(done func())) {
	waiting := p.pending
	waiting.freesClaims = true
	start(func() {
		if waiting.freesClaims = false; waiting.retryAfterFreeing && p.pending == waiting {
			waiting.retryAfterFreeing = false
			s.enqueue(p)
		}
	})
}

func (s *scheduler) releaseClaims(obj *v1.Pod, bindings []engine.ClaimBinding, done func()) {
	s.tasks.start(func(ctx context.Context) error { return s.writer.ReleaseClaims(ctx, obj, bindings) }, func(err error) {
		if err != nil {
			s.log.Error("Cannot release the pod's resource claims", slog.String("pod", obj.Namespace+"/"+obj.Name), "err", err)
		}
		done()
	})
}

// freeClaim deallocates or deletes a claim that keeps a pod from every node.
func (s *scheduler) freeClaim(p *pod, free *engine.ClaimToFree) {
	obj := p.seen
	s.whileFreeing(p, func(done func()) {
		s.tasks.start(func(ctx context.Context) error { return s.writer.FreeClaim(ctx, obj, free) }, func(err error) {
			if err != nil && p.pending != nil {
				s.logPod(slog.LevelError, "Cannot free a resource claim; retrying", p, slog.String("claim", free.Claim.Name), slog.String("err", err.Error()))
				p.retryAfterFreeing = false
				s.queue.BackOff(p.handle, time.Now())
			}
			done()
		})
	})
}

// noteAccess keeps the pods that need devices waiting while one of those kinds is denied. A device could otherwise be given twice.
func (s *scheduler) noteAccess(access mirror.Access) {
	if access.Kind.GroupVersionResource().Group != resourcev1.GroupName {
		return
	}
	denied := s.resourceClaims.denied
	record(denied, access.Kind, access.Right, !access.Denied)
	s.engine.Withhold(nil)
	if len(denied) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(denied)), func(a, b *kinds.Kind) int { return slices.Index(kinds.All, a) - slices.Index(kinds.All, b) })
		why := fmt.Sprintf("the pod needs devices, and the scheduler lacks the right to %s", denied[first])
		s.engine.Withhold(func(pod *v1.Pod) string {
			if s.engine.NeedsDevices(pod) {
				return why
			}
			return ""
		})
	}
	s.engine.Reconsider()
}
