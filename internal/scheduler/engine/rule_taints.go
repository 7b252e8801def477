package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

var (
	unschedulableRule = rule{name: NodeUnschedulable, filter: filterCordoned}
	taintRule         = rule{name: TaintToleration, weight: 3, filter: filterTaints, score: scoreTaints}
)

// A taintIndex holds the few nodes that turn pods away, and what each set of tolerations makes of them.
type taintIndex struct {
	tainted    []*node
	uncordoned nodeset.Set
	verdicts   map[string]*taintVerdict
}

type taintVerdict struct {
	admitted nodeset.Set
	// preferNoSchedule counts the PreferNoSchedule taints that are not tolerated.
	preferNoSchedule nodeset.Column
}

func (l *layout) taintIndex() *taintIndex {
	if l.taints == nil {
		l.taints = &taintIndex{uncordoned: l.all.Clone(), verdicts: map[string]*taintVerdict{}}
		for i, n := range l.nodes {
			if len(n.obj.Spec.Taints) > 0 {
				l.taints.tainted = append(l.taints.tainted, n)
			}
			if n.obj.Spec.Unschedulable {
				l.taints.uncordoned.Remove(i)
			}
		}
	}
	return l.taints
}

func (a *attempt) taintVerdict() *taintVerdict {
	l, index := a.layout, a.layout.taintIndex()
	if v := index.verdicts[a.shape.tolerationsKey]; v != nil {
		return v
	}
	v := &taintVerdict{admitted: l.all.Clone(), preferNoSchedule: nodeset.NewColumn(len(l.nodes))}
	for _, n := range index.tainted {
		for i := range n.obj.Spec.Taints {
			switch taint := &n.obj.Spec.Taints[i]; {
			case blocksScheduling(taint, a.shape.tolerations):
				v.admitted.Remove(n.index)
			case taint.Effect == corev1.TaintEffectPreferNoSchedule && !kube.Tolerates(a.shape.tolerations, taint):
				v.preferNoSchedule.Put(n.index, v.preferNoSchedule.Get(n.index)+1)
			}
		}
	}
	index.verdicts[a.shape.tolerationsKey] = v
	l.charge(2)
	return v
}

func blocksScheduling(taint *corev1.Taint, tolerations []corev1.Toleration) bool {
	hard := taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
	return hard && !kube.Tolerates(tolerations, taint)
}

func filterCordoned(a *attempt) filter {
	if kube.Tolerates(a.shape.tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return nil
	}
	return a.layout.admitOnly(a.layout.taintIndex().uncordoned, "node(s) were unschedulable", func(*node) []Blocker {
		return []Blocker{{Kind: Cordoned, Detail: "is cordoned"}}
	})
}

func filterTaints(a *attempt) filter {
	return a.layout.admitOnly(a.taintVerdict().admitted, "node(s) had untolerated taint(s)", func(n *node) (blockers []Blocker) {
		for _, taint := range n.obj.Spec.Taints {
			if blocksScheduling(&taint, a.shape.tolerations) {
				detail := "has the taint " + taint.ToString() + ", which the pod does not tolerate"
				blockers = append(blockers, Blocker{Kind: UntoleratedTaint, Taint: &taint, Detail: detail})
			}
		}
		return blockers
	})
}

func scoreTaints(a *attempt) scorer { return a.taintVerdict() }

func (v *taintVerdict) inputs(sets []nodeset.Set) []nodeset.Set {
	return append(sets, v.preferNoSchedule.Planes()...)
}

func (v *taintVerdict) score(_ nodeset.Set, samples []int, scores []int64) {
	for i, node := range samples {
		scores[i] = v.preferNoSchedule.Get(node)
	}
	scaleToHighest(scores)
	for i := range scores {
		scores[i] = maxScore - scores[i]
	}
}
