package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// A ClaimBinding is what must be written to one of a pod's ResourceClaims before the pod is bound: its reservation for the
// pod, and the Result unless that is nil. A claim that has Mappings must be created first, and named in the pod's status.
type ClaimBinding devices.Allocation

// ClaimBindings returns what the caller must do for the claims of a pod that it has reserved.
// The engine holds those devices for the pod until the claims show them.
func (p *Pod) ClaimBindings() ([]ClaimBinding, error) {
	for _, h := range p.holds {
		if held, ok := h.(*deviceHold); ok {
			return held.bindings, held.err
		}
	}
	return nil, nil
}

// ChooseDevices is ClaimBindings for a caller that writes the claims at once, and so needs no reservation.
func (e *Engine) ChooseDevices(p *Pod, nodeName string) ([]ClaimBinding, error) {
	if len(p.obj.Spec.ResourceClaims)+len(e.provided) == 0 ||
		!slices.ContainsFunc(p.shape.profile.reserves, func(r enabledRule) bool { return r.name == DynamicResources }) {
		return nil, nil
	}
	return e.chooseDevices(p, e.node(nodeName))
}

func (e *Engine) chooseDevices(p *Pod, n *node) (bindings []ClaimBinding, err error) {
	extended := e.extendedRequests(p.shape)
	if len(p.obj.Spec.ResourceClaims)+len(extended) == 0 {
		return nil, nil
	}
	found, refusal := e.sortClaims(p, extended)
	if refusal != nil {
		return nil, errors.New(refusal.Reason)
	}
	for _, c := range found.allocated {
		bindings = append(bindings, ClaimBinding{Claim: c.obj})
	}
	demand := e.demandOf(p, found, extended)
	if demand == nil {
		return bindings, nil
	}
	var name string
	if extended != nil {
		name = e.extendedClaimName(p.obj)
	}
	allocations, err := demand.Allocate(n.obj, name)
	if err != nil {
		return nil, fmt.Errorf("allocating devices on node %s: %w", n.name, err)
	}
	for _, allocation := range allocations {
		bindings = append(bindings, ClaimBinding(allocation))
	}
	return bindings, nil
}

// extendedClaimName looks like what the API server would generate. Having it in advance lets the claim be
// held, and found again after a request that had no answer, like any other.
func (e *Engine) extendedClaimName(pod *corev1.Pod) string {
	const letters, longestPrefix = "bcdfghjklmnpqrstvwxz2456789", 58
	prefix := pod.Name + "-extended-resources-"
	for try := 0; ; try++ {
		var name strings.Builder
		name.WriteString(prefix[:min(len(prefix), longestPrefix)])
		for x, i := e.tieBreak(pod.Name, string(pod.UID), strconv.Itoa(try)), 0; i < 5; x, i = x/uint64(len(letters)), i+1 {
			name.WriteByte(letters[x%uint64(len(letters))])
		}
		if e.resourceClaims[key{pod.Namespace, name.String()}] == nil {
			return name.String()
		}
	}
}

type deviceHold struct {
	bindings []ClaimBinding
	err      error
	ends     []func()
}

func holdDevices(e *Engine, p *Pod, n *node) hold {
	if len(p.obj.Spec.ResourceClaims)+len(e.provided) == 0 {
		return nil
	}
	bindings, err := e.chooseDevices(p, n)
	if bindings == nil && err == nil {
		return nil
	}
	h := &deviceHold{bindings: bindings, err: err}
	for _, b := range bindings {
		if b.Result != nil {
			e.changeResourceClaim(keyOf(b.Claim), func(c *resourceClaim) { c.pending, c.waiter = &pendingAllocation{AllocationResult: b.Result}, nil })
			h.ends = append(h.ends, e.KeepDevices(b))
		}
	}
	return h
}

func (h *deviceHold) release(*Engine, *Pod) {
	for _, end := range h.ends {
		end()
	}
}

// KeepDevices holds the devices of one of a reserved pod's bindings even if the pod goes, until end is called or the claim
// shows an allocation. It is for a write that may still land.
func (e *Engine) KeepDevices(b ClaimBinding) (end func()) {
	k := keyOf(b.Claim)
	c := e.resourceClaims[k]
	if c == nil || c.pending == nil || c.pending.AllocationResult != b.Result {
		return func() {}
	}
	kept := c.pending
	kept.keepers++
	return func() {
		if kept.keepers--; kept.keepers == 0 && c.pending == kept {
			e.changeResourceClaim(k, func(c *resourceClaim) { c.pending = nil })
		}
	}
}
