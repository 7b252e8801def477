package engine

import (
	corev1 "k8s.io/api/core/v1"
)

// A Binding is what must happen to one of a pod's claims before the pod is bound.
type Binding struct {
	Claim *corev1.PersistentVolumeClaim
	// Volume is the one to bind to the claim; nil means that one is to be provisioned for the pod's node.
	Volume *corev1.PersistentVolume
}

// VolumeBindings returns what the caller must do for the unbound claims of a pod that it has reserved.
// The engine holds those volumes for the pod until the objects show it done.
func (p *Pod) VolumeBindings() []Binding {
	for _, h := range p.holds {
		if bindings, ok := h.(volumeHold); ok {
			return bindings
		}
	}
	return nil
}

type volumeHold []Binding

func holdVolumes(e *Engine, p *Pod, n *node) hold {
	if p.volumes == 0 {
		return nil
	}
	b := newVolumeBinder(&attempt{engine: e, layout: e.currentLayout(), pod: p})
	if b == nil || len(b.waiting) == 0 || b.solve(n) != 0 {
		return nil
	}
	var held volumeHold
	s := &e.storage
	for i, c := range b.waiting {
		if c.repeated {
			continue
		}
		binding := Binding{Claim: c.obj}
		if v := b.matches[i]; v != nil {
			if binding.Volume = v.obj; v.claim == nil {
				s.unindex(v)
				v.claim, v.holder = &corev1.ObjectReference{Namespace: c.obj.Namespace, Name: c.obj.Name, UID: c.obj.UID}, p
				s.index(v)
			}
		} else if c.selected == "" {
			s.selected[keyOf(c.obj)] = chosenNode{n.name, p}
		}
		held = append(held, binding)
	}
	return held
}

func (h volumeHold) release(e *Engine, p *Pod) {
	s := &e.storage
	for _, binding := range h {
		if binding.Volume == nil {
			if s.selected[keyOf(binding.Claim)].holder == p {
				delete(s.selected, keyOf(binding.Claim))
			}
		} else if v := s.volumes[binding.Volume.Name]; v != nil && v.holder == p {
			s.unindex(v)
			v.claim, v.holder = nil, nil
			s.index(v)
			e.fireForVolume(v)
		}
		e.fire(e.catalog.claimTriggers[keyOf(binding.Claim)])
	}
}
