package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// TaintToleration keeps a pod off the nodes whose taints it does not tolerate, and away from those that only prefer so.
const TaintToleration = "TaintToleration"

// UntoleratedTaint is its blocker, and sets Taint. The Detail has the node as its subject.
const UntoleratedTaint BlockerKind = "UntoleratedTaint"

var taintRule = rule{
	name:       TaintToleration,
	points:     PreFilter | Filter | PreScore | Score,
	scoreNeeds: PreScore,
	weight:     3,
	podFields:  []*podField{&tolerationsField},
	nodeFields: []*nodeField{&taintsField},
	filter:     filterTaints,
	score:      scoreTaints,
}

var (
	tolerationsField = podField{fingerprint: writeTolerations}
	taintsField      = nodeField{
		equal: func(a, b *corev1.Node) bool {
			return slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value })
		},
		update: func(e *Engine, _ *node, _ *corev1.Node) {
			if e.layout != nil {
				e.layout.taints = nil
			}
		},
	}
)

func writeTolerations(f *fingerprinter, p *podInfo) {
	tolerations := p.obj.Spec.Tolerations
	f.length(len(tolerations))
	for i := range tolerations {
		t := &tolerations[i]
		f.text(t.Key)
		f.text(string(t.Operator))
		f.text(t.Value)
		f.text(string(t.Effect))
	}
}

// A taintIndex holds the few nodes that have taints, and their verdict on each list of tolerations.
type taintIndex struct {
	tainted  []*node
	verdicts map[string]*taintVerdict
}

type taintVerdict struct {
	admitted nodeset.Set
	// preferNoSchedule counts the PreferNoSchedule taints that are not tolerated.
	preferNoSchedule nodeset.Column
}

func (l *layout) taintIndex() *taintIndex {
	if l.taints == nil {
		l.taints = &taintIndex{verdicts: map[string]*taintVerdict{}}
		for _, n := range l.nodes {
			if len(n.obj.Spec.Taints) > 0 {
				l.taints.tainted = append(l.taints.tainted, n)
			}
		}
	}
	return l.taints
}

func (a *attempt) taintVerdict() *taintVerdict {
	l, index, tolerations := a.layout, a.layout.taintIndex(), a.pod.obj.Spec.Tolerations
	key := a.engine.startFingerprint()
	writeTolerations(key, &a.pod.podInfo)
	if v := index.verdicts[string(key.buf)]; v != nil {
		return v
	}
	v := &taintVerdict{admitted: l.all.Clone(), preferNoSchedule: nodeset.NewColumn(len(l.nodes))}
	for _, n := range index.tainted {
		for i := range n.obj.Spec.Taints {
			switch taint := &n.obj.Spec.Taints[i]; {
			case blocksScheduling(taint, tolerations):
				v.admitted.Remove(n.index)
			case taint.Effect == corev1.TaintEffectPreferNoSchedule && !kube.Tolerates(tolerations, taint):
				v.preferNoSchedule.Put(n.index, v.preferNoSchedule.Get(n.index)+1)
			}
		}
	}
	index.verdicts[string(key.buf)] = v
	l.charge(2)
	return v
}

func blocksScheduling(taint *corev1.Taint, tolerations []corev1.Toleration) bool {
	hard := taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
	return hard && !kube.Tolerates(tolerations, taint)
}

func filterTaints(a *attempt) filter {
	tolerations := a.pod.obj.Spec.Tolerations
	return a.layout.nodeFilter("node(s) had untolerated taint(s)", a.taintVerdict().admitted, func(n *node) (blockers []Blocker) {
		for _, taint := range n.obj.Spec.Taints {
			if blocksScheduling(&taint, tolerations) {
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
