package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Binding is what must happen to one of a pod's claims before the pod is bound.
type Binding struct {
	Claim *corev1.PersistentVolumeClaim
	// Volume is the one to bind to the claim; nil means that one is to be provisioned for the pod's node.
	Volume *corev1.PersistentVolume
}

func (e *Engine) holdVolumes(p *Pod, n *node) {
	if p.shape.profile == nil || !slices.Contains(p.shape.profile.Filters, VolumeBinding) {
		return
	}
	b := newVolumeBinder(&attempt{engine: e, layout: e.currentLayout(), pod: p})
	if b == nil || b.solve(n) != 0 {
		return
	}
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
		p.holds = append(p.holds, binding)
	}
}

func (e *Engine) releaseVolumes(p *Pod) {
	if len(p.holds) == 0 {
		return
	}
	s := &e.storage
	for _, binding := range p.holds {
		if binding.Volume == nil {
			if s.selected[keyOf(binding.Claim)].holder == p {
				delete(s.selected, keyOf(binding.Claim))
			}
		} else if v := s.volumes[binding.Volume.Name]; v != nil && v.holder == p {
			s.unindex(v)
			v.claim, v.holder = nil, nil
			s.index(v)
		}
	}
	p.holds = nil
	e.fire(&e.triggers.storage)
}
