package size

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A noSetError is the last failure of a cluster that has grown as far as makes sense.
type noSetError struct{ last *failure }

func (*noSetError) Error() string { return "no set of nodes was found that holds" }

// grow adds nodes to a set until it holds under some seeds. It is generous, since the search takes away what is too much.
func (s *sizer) grow(ctx context.Context, x set, seeds []uint64, finish func(*play) error) (set, error) {
	const mostRounds, generously = 40, 1.3
	for round := 0; ; round++ {
		f, err := s.prove(ctx, x, seeds, toGrow, finish)
		if s.gatherConstraints(); f == nil || err != nil {
			return x, err
		}
		grown := slices.Clone(x)
		if !s.problem.Allows(x) {
			ample := s.withSpare(generously, generously)
			ample.Min = x
			grown = s.balanceAbove(x, ample.Round())
		}
		if slices.Equal(grown, x) {
			for i, more := range s.helpFor(f, x) {
				grown[i] += more
			}
		}
		if total := s.totalOf(grown); round == mostRounds || total.Nodes > manifest.MaxNodes/2 || slices.Equal(grown, x) {
			return nil, &noSetError{f}
		}
		x = grown
	}
}

// balanceAbove is balance for a set that must keep the nodes of another.
func (s *sizer) balanceAbove(floor, x set) set {
	x = s.balance(x)
	for i := range x {
		x[i] = max(x[i], floor[i])
	}
	return x
}

func (s *sizer) helpFor(f *failure, x set) set {
	if f.crowded == nil {
		return f.more
	}
	more := make(set, len(x))
	if i := s.largest(func(i int) bool { return taintsOf(s.groups[i].model) == *f.crowded }, x); i >= 0 {
		more[i] = 1 + x[i]/2
	}
	return more
}

// largest returns the group with the most CPU among those that can be bought and pass a test, or -1. Of equals, it is the one with the fewest nodes.
func (s *sizer) largest(test func(int) bool, x set) int {
	best := -1
	for i, g := range s.groups {
		if !g.buyable || !test(i) {
			continue
		}
		if best < 0 || cmp.Or(g.model.Status.Allocatable.Cpu().Cmp(*s.groups[best].model.Status.Allocatable.Cpu()), cmp.Compare(x[best], x[i])) > 0 {
			best = i
		}
	}
	return best
}

// groupLabel marks the nodes that are added only to see what they would offer.
const groupLabel = "berth.dev/size-group"

// addSamples adds an empty node of each group that passes a test, with its DaemonSets' pods. It returns them by group.
func (p *play) addSamples(ctx context.Context, test func(*group) bool) ([]*v1.Node, error) {
	for i, g := range p.groups {
		if test(g) {
			if _, err := runLine(ctx, p.cluster, g.addStep(1, "--cordoned", "--labels", groupLabel+"="+strconv.Itoa(i))); err != nil {
				return nil, err
			}
		}
	}
	samples := make([]*v1.Node, len(p.groups))
	for _, node := range lookup.List[*v1.Node](p.cluster, "") {
		if i, err := strconv.Atoi(node.Labels[groupLabel]); err == nil && i >= 0 && i < len(samples) {
			samples[i] = node
		}
	}
	return samples, nil
}

// findHelp sets the nodes that would help with a failure. If none would, it excuses what is short.
func (p *play) findHelp(ctx context.Context, f *failure) (excused bool, err error) {
	const enough, mostCrowdedRounds = 32, 3
	if !f.stage.loss {
		if err := p.noteDemand(ctx, f.stage, alsoWanted); err != nil {
			return false, err
		}
	}
	t := trial.Begin(p.cluster)
	defer t.Rollback()
	samples, err := p.addSamples(ctx, func(g *group) bool { return g.buyable && (!f.stage.loss || g.model.Labels[p.Survive] != f.domain) })
	if err != nil {
		return false, err
	}
	f.more = make(set, len(p.groups))
	// In a large cluster, a group that starts from no node would take dozens of plans to become large enough.
	least := min(f.podsShort(), p.totalOf(p.set).Nodes/32)
	helped, crowded, nearest := 0, false, map[kube.Ref]string{}
	for _, w := range f.short {
		pod := p.unscheduledPod(w)
		if pod == nil || w.Kind == kinds.DaemonSet.Name {
			// Its node may have been filled before it came, or it was preempted for good.
			crowded = crowded || !f.stage.loss && (pod != nil || w.Object == nil && w.Kind == kinds.Pod.Name)
			continue
		}
		blockers := p.blockersOn(samples, pod)
		fits := func(i int) bool { return samples[i] != nil && len(blockers[i]) == 0 }
		i := p.largest(func(i int) bool { return fits(i) && f.more[i] > 0 }, p.set)
		if i < 0 {
			i = p.largest(fits, p.set)
		}
		if i >= 0 {
			f.more[i] = max(f.more[i], min(w.by, 1+p.set[i]), 1+p.set[i]/4, least)
			if helped++; helped == enough {
				break
			}
			continue
		}
		crowded = crowded || slices.ContainsFunc(blockers, needsOtherPods)
		nearest[w.Ref] = p.describeNearest(samples, blockers)
	}
	if helped > 0 {
		return false, nil
	}
	if i := p.largest(func(int) bool { return true }, p.set); crowded && i >= 0 && p.crowdedRounds < mostCrowdedRounds {
		p.crowdedRounds++
		f.more[i] = max(p.totalOf(p.set).Nodes, 1)
		return false, nil
	}
	if f.stage.loss && p.widen(f) {
		return false, nil
	}
	t.Rollback()
	finder := problem.NewFinder(p.cluster)
	for _, w := range f.short {
		p.excuse(f.stage, p.excuseFor(finder, w, nearest[w.Ref]))
	}
	return true, nil
}

// widen asks for more domains, once, before a loss is excused that takes most of a workload's pods.
// Otherwise the cheapest way to be stuck anyway would be to have them all on one node.
func (p *play) widen(f *failure) bool {
	const nodesEach = 3
	if p.running || p.widened || !slices.ContainsFunc(f.short, func(w shortfall) bool { return w.Wanted > 1 && !w.keepsMajority() }) {
		return false
	}
	for i, g := range p.groups {
		for _, twin := range g.twins {
			if p.set[i] > 0 && twin.buyable {
				f.more[twin.index], p.widened = max(nodesEach, p.set[i]), true
			}
		}
	}
	return p.widened
}

func (p *play) unscheduledPod(w shortfall) *v1.Pod {
	if w.Waiting == 0 {
		return nil
	}
	pods := w.Pods()
	if i := slices.IndexFunc(pods, func(pod *v1.Pod) bool { return kube.IsWaiting(pod) && pod.Spec.NodeName == "" }); i >= 0 {
		return pods[i]
	}
	return nil
}

// blockersOn returns for each sample what would keep a pod off it if it were not cordoned.
func (p *play) blockersOn(samples []*v1.Node, pod *v1.Pod) [][]engine.Blocker {
	explanation := p.cluster.Engine().Explain(p.cluster.Handle(pod.Namespace, pod.Name))
	blockers := make([][]engine.Blocker, len(samples))
	for i, sample := range samples {
		if blockers[i] = explanation.Blockers; sample == nil || len(explanation.Blockers) > 0 {
			continue
		}
		if at, found := slices.BinarySearchFunc(explanation.Nodes, sample.Name, func(v engine.Verdict, name string) int { return strings.Compare(v.Node, name) }); found {
			blockers[i] = lists.Filter(explanation.Nodes[at].Blockers, func(b engine.Blocker) bool {
				return b.Kind != engine.Cordoned && (b.Taint == nil || b.Taint.Key != v1.TaintNodeUnschedulable)
			})
		}
	}
	return blockers
}

// needsOtherPods reports whether a node would do if the pods that the pod wants beside it were there.
func needsOtherPods(blockers []engine.Blocker) bool {
	return len(blockers) > 0 && !slices.ContainsFunc(blockers, func(b engine.Blocker) bool { return b.Kind != engine.AffinityUnmet })
}

// describeNearest tells of the group that has the fewest blockers, and of those the one that lacks least of a resource.
func (p *play) describeNearest(samples []*v1.Node, blockers [][]engine.Blocker) string {
	lacks := func(i int) (share float64) {
		for _, b := range blockers[i] {
			if !b.Needs.IsZero() {
				share += 1 - b.Free.AsApproximateFloat64()/b.Needs.AsApproximateFloat64()
			}
		}
		return share
	}
	best := -1
	for i := range samples {
		if samples[i] != nil && (best < 0 || cmp.Or(cmp.Compare(len(blockers[i]), len(blockers[best])), cmp.Compare(lacks(i), lacks(best))) < 0) {
			best = i
		}
	}
	if best < 0 {
		return ""
	}
	var details []string
	for _, b := range blockers[best] {
		// Among replicas, the others' anti-affinity says again what the pod's own does.
		if b.Kind != engine.AntiAffinityOthers || !slices.ContainsFunc(blockers[best], func(own engine.Blocker) bool { return own.Kind == engine.AntiAffinityOwn }) {
			details = append(details, b.Detail)
		}
	}
	return fmt.Sprintf("the nearest is %s: %s", p.groups[best].model.Name, strings.Join(details, "; "))
}
