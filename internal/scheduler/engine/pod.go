package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// A Pod is the engine's record of a pod, and the caller's handle on it.
type Pod struct {
	podInfo

	node      *node // where it counts: bound, or reserved
	nominated *node
	holds     []hold
	// summary, if a rule has set it, is the same for pods whose own fields amount to the same.
	summary string

	// Its places in the lists of the engine, its label set and its shape.
	position int
	inList   [podListKinds]int
}

// Object returns the pod as the engine last saw it.
func (p *Pod) Object() *corev1.Pod { return p.obj }

// Priority returns the pod's priority.
func (p *Pod) Priority() int32 { return p.shape.priority }

// NodeName returns the node that the pod is bound to or reserved on, or "".
func (p *Pod) NodeName() string { return nameOf(p.node) }

// NominatedNodeName returns the node that holds room for the pod, or "".
func (p *Pod) NominatedNodeName() string { return nameOf(p.nominated) }

func nameOf(n *node) string {
	if n == nil {
		return ""
	}
	return n.name
}

// An EquivalenceClass is shared by pending pods of which either all fit or none does.
type EquivalenceClass struct {
	shape    *shape
	labelSet *labelSet
	summary  string
	only     *Pod
}

// EquivalenceClass returns the pod's class as it is now.
func (p *Pod) EquivalenceClass() EquivalenceClass {
	if p.own != 0 && p.summary == "" || p.nominated != nil || p.node != nil || !plainlySchedulable(p.obj) {
		return p.OwnClass()
	}
	return EquivalenceClass{shape: p.shape, labelSet: p.labelSet, summary: p.summary}
}

// summarise lets a pod whose only own field is this one share a class with others, until reclassify is called.
func (p *Pod) summarise(e *Engine, field *podField, summary string) {
	if p.own == 1<<slices.Index(e.rules.ownFields, field) {
		p.summary = summary
	}
}

func (e *Engine) reclassify(p *Pod) {
	if p.summary = ""; p.position >= 0 && p.node == nil {
		e.triggers.reclassified = append(e.triggers.reclassified, p)
	}
}

// Reclassified returns the pending pods that have left their classes since the last call, although their objects have not
// changed. No trigger fires for those. The next change reuses the slice.
func (e *Engine) Reclassified() []*Pod {
	pods := e.triggers.reclassified
	e.triggers.reclassified = pods[:0]
	return pods
}

// OwnClass returns a class that no other pod is in.
func (p *Pod) OwnClass() EquivalenceClass { return EquivalenceClass{only: p} }

// AddPod makes a pod known. One with spec.nodeName counts on that node, even while it terminates;
// a pending one with status.nominatedNodeName holds its room there; a finished one counts for nothing.
func (e *Engine) AddPod(obj *corev1.Pod) *Pod {
	var last *podInfo
	if len(e.pods) > 0 {
		last = &e.pods[len(e.pods)-1].podInfo
	}
	p := &Pod{podInfo: e.read(obj, last), position: len(e.pods)}
	e.pods = append(e.pods, p)
	switch {
	case kube.IsFinished(obj):
	case obj.Spec.NodeName != "":
		e.place(p, e.node(obj.Spec.NodeName))
	case obj.Status.NominatedNodeName != "":
		e.nominate(p, obj.Status.NominatedNodeName)
	}
	return p
}

// UpdatePod replaces the pod's object. A reservation lasts until the object names a node, and what
// Nominate set lasts until status.nominatedNodeName changes, since a watch can lag behind both.
func (e *Engine) UpdatePod(p *Pod, obj *corev1.Pod) {
	old, next := p.obj, e.read(obj, &p.podInfo)
	nodeName, nominated := obj.Spec.NodeName, p.NominatedNodeName()
	if nodeName == "" && old.Spec.NodeName == "" {
		nodeName = p.NodeName()
	}
	if old.Status.NominatedNodeName != obj.Status.NominatedNodeName || old.Spec.NodeName != "" || kube.IsFinished(old) || len(old.Spec.SchedulingGates) > 0 {
		nominated = obj.Status.NominatedNodeName
	}
	if kube.IsFinished(obj) {
		nodeName, nominated = "", ""
	} else if nodeName != "" {
		nominated = ""
	}
	if nodeName != p.NodeName() {
		e.releaseHolds(p)
	}

	if next.shape != p.shape || next.labelSet != p.labelSet {
		e.catalog.changes++
		e.nominate(p, "")
		e.unplace(p)
	} else if nodeName != p.NodeName() || next.terminating != p.terminating || next.podState != p.podState {
		e.unplace(p)
	}
	if n := p.node; n != nil && (next.started != p.started || next.terminating) {
		n.sorted = false
		e.renew(n)
	}
	p.podInfo, p.summary = next, ""
	if nodeName != "" && p.node == nil {
		e.place(p, e.node(nodeName))
	}
	e.nominate(p, nominated)
}

// RemovePod forgets the pod, and frees whatever it held. Its handle is of no more use.
func (e *Engine) RemovePod(p *Pod) {
	if p.position < 0 {
		return
	}
	e.releaseHolds(p)
	e.nominate(p, "")
	e.unplace(p)
	last := e.pods[len(e.pods)-1]
	last.position, e.pods[p.position] = p.position, last
	e.pods[len(e.pods)-1] = nil
	e.pods = e.pods[:len(e.pods)-1]
	p.position = -1
	e.catalog.changes++
	e.sweep()
}

func (e *Engine) place(p *Pod, n *node) {
	p.node = n
	n.add(p)
	p.labelSet.join(p, byLabelSet)
	p.shape.join(p, byShape)
	e.usageChanged(n)
	e.count(p, 1)
}

func (e *Engine) unplace(p *Pod) {
	n := p.node
	if n == nil {
		return
	}
	n.remove(p)
	p.labelSet.leave(p, byLabelSet)
	p.shape.leave(p, byShape)
	e.usageChanged(n)
	e.count(p, -1)
	p.node = nil
	e.forgetIfUnused(n)
	e.mayHaveRoom(n)
}

// count brings the sets of placed pods, and what the rules keep about them, up to date with one that came or went.
func (e *Engine) count(p *Pod, by int) {
	e.version++
	e.countIn(p.labelSet.sets, p, by)
	e.countIn(p.shape.sets, p, by)
	for i, f := range e.rules.ownFields {
		if f.count != nil && p.own&(1<<i) != 0 {
			f.count(e, p, by)
		}
	}
}
