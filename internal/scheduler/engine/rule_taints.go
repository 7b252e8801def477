package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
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
		update: func(e *Engine, n *node, _ *corev1.Node) {
			if l := e.layout; l != nil && l.taints != nil {
				l.taints.patch(n)
			}
			e.fire(&e.taintsChanged)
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
	tainted  nodeset.Set
	verdicts map[string]*taintVerdict
}

type taintVerdict struct {
	tolerations []corev1.Toleration
	admitted    nodeset.Set
	// preferNoSchedule counts the PreferNoSchedule taints that are not tolerated.
	preferNoSchedule nodeset.Column
	// named is nil unless the release's message names the taint.
	named *namedTaints
}

// namedTaints has the reason that names the first taint to keep the pod off each node.
type namedTaints struct {
	layout  *layout
	reasons []string
	// reasonOf holds places in reasons.
	reasonOf nodeset.Column
	placeOf  map[label]int64
}

func (t *namedTaints) note(n *node, taint *corev1.Taint) {
	name := label{taint.Key, taint.Value}
	at, known := t.placeOf[name]
	if !known {
		at = int64(len(t.reasons))
		put(&t.placeOf, name, at)
		t.reasons = append(t.reasons, reasonNaming(taint))
		t.layout.charge(1)
	}
	t.reasonOf.Put(n.index, at)
}

func reasonNaming(taint *corev1.Taint) string {
	return fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value)
}

func (l *layout) taintIndex() *taintIndex {
	if l.taints == nil {
		l.taints = &taintIndex{tainted: l.where(hasTaints), verdicts: map[string]*taintVerdict{}}
	}
	return l.taints
}

func hasTaints(n *node) bool { return n.obj != nil && len(n.obj.Spec.Taints) > 0 }

func (index *taintIndex) patch(n *node) {
	index.tainted.Include(n.index, hasTaints(n))
	if n.obj != nil {
		for _, v := range index.verdicts {
			v.judge(n)
		}
	}
}

func (a *attempt) taintVerdict() *taintVerdict {
	l, index := a.layout, a.layout.taintIndex()
	key := a.engine.startFingerprint()
	writeTolerations(key, &a.pod.podInfo)
	if v := index.verdicts[string(key.buf)]; v != nil {
		return v
	}
	v := &taintVerdict{tolerations: a.pod.obj.Spec.Tolerations, admitted: l.all.Clone(), preferNoSchedule: nodeset.NewColumn(len(l.nodes))}
	if !a.engine.release.Has(release.UnnamedTaints) {
		v.named = &namedTaints{layout: l, reasonOf: nodeset.NewColumn(len(l.nodes))}
	}
	for i := range index.tainted.All() {
		v.judge(l.nodes[i])
	}
	index.verdicts[string(key.buf)] = v
	l.charge(2)
	return v
}

func (v *taintVerdict) judge(n *node) {
	var disliked int64
	for i := range n.obj.Spec.Taints {
		if taint := &n.obj.Spec.Taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && !kube.Tolerates(v.tolerations, taint) {
			disliked++
		}
	}
	v.preferNoSchedule.Put(n.index, disliked)
	blocking := firstBlockingTaint(n, v.tolerations)
	if v.admitted.Include(n.index, blocking == nil); blocking != nil && v.named != nil {
		v.named.note(n, blocking)
	}
}

func hasBlockingTaint(n *node, tolerations []corev1.Toleration) bool {
	return firstBlockingTaint(n, tolerations) != nil
}

func firstBlockingTaint(n *node, tolerations []corev1.Toleration) *corev1.Taint {
	for i := range n.obj.Spec.Taints {
		if taint := &n.obj.Spec.Taints[i]; blocksScheduling(taint, tolerations) {
			return taint
		}
	}
	return nil
}

func blocksScheduling(taint *corev1.Taint, tolerations []corev1.Toleration) bool {
	hard := taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
	return hard && !kube.Tolerates(tolerations, taint)
}

type taintFilter struct {
	filter
	named *namedTaints // may be nil
}

func (f taintFilter) check(n *node, v *verdict) {
	if f.filter.check(n, v); !v.passes() && f.named != nil {
		v.reasons[len(v.reasons)-1] = f.named.reasons[f.named.reasonOf.Get(n.index)]
	}
}

func (f taintFilter) divide(d *division) {
	if f.filter.divide(d); f.named != nil {
		d.by(f.named.reasonOf.Planes()...)
	}
}

func (taintFilter) writeObstacle(a *attempt, key *fingerprinter) {
	writeTolerations(key, &a.pod.podInfo)
}

func filterTaints(a *attempt) filter {
	v, tolerations := a.taintVerdict(), a.pod.obj.Spec.Tolerations
	rejects := func(n *node) bool { return hasBlockingTaint(n, tolerations) }
	f := a.layout.filterBy(nodeFilter{reason: "node(s) had untolerated taint(s)", rejects: rejects, admitted: v.admitted, blockers: v.blockers, reads: writeTaints})
	if f == nil {
		return nil
	}
	return taintFilter{f, v.named}
}

func (v *taintVerdict) blockers(n *node) (blockers []Blocker) {
	for _, taint := range n.obj.Spec.Taints {
		if blocksScheduling(&taint, v.tolerations) {
			detail := "has the taint " + taint.ToString() + ", which the pod does not tolerate"
			blockers = append(blockers, Blocker{Kind: UntoleratedTaint, Taint: &taint, Detail: detail})
			if v.named != nil {
				blockers[len(blockers)-1].Reason = reasonNaming(&taint)
			}
		}
	}
	return blockers
}

func writeTaints(n *node, key *fingerprinter) {
	key.length(len(n.obj.Spec.Taints))
	for i := range n.obj.Spec.Taints {
		taint := &n.obj.Spec.Taints[i]
		key.text(taint.Key)
		key.text(taint.Value)
		key.text(string(taint.Effect))
	}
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
