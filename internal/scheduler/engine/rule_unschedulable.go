package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// NodeUnschedulable keeps a pod off cordoned nodes, unless it tolerates the taint that goes with a cordon.
const NodeUnschedulable = "NodeUnschedulable"

// Cordoned is its blocker. The Detail has the node as its subject.
const Cordoned BlockerKind = "Cordoned"

var unschedulableRule = rule{
	name:      NodeUnschedulable,
	points:    PreFilter | Filter,
	podFields: []*podField{&tolerationsField},
	nodeFields: []*nodeField{{
		equal: func(a, b *corev1.Node) bool { return a.Spec.Unschedulable == b.Spec.Unschedulable },
		update: func(e *Engine, n *node, _ *corev1.Node) {
			if l := e.layout; l != nil && l.uncordoned != nil && n.obj != nil {
				l.uncordoned.Include(n.index, !isCordoned(n))
			}
		},
	}},
	filter: filterCordoned,
}

func filterCordoned(a *attempt) filter {
	if kube.Tolerates(a.pod.obj.Spec.Tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	l := a.layout
	if l.uncordoned == nil {
		l.uncordoned = l.where(func(n *node) bool { return !isCordoned(n) })
	}
	return l.filterBy(nodeFilter{reason: "node(s) were unschedulable", rejects: isCordoned, admitted: l.uncordoned, blockers: func(*node) []Blocker {
		return []Blocker{{Kind: Cordoned, Detail: "is cordoned"}}
	}})
}

func isCordoned(n *node) bool { return n.obj.Spec.Unschedulable }
