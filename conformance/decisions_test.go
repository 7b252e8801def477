package conformance

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random cluster")
	clusters  = flag.Int("clusters", 150, "how many random clusters to try, each for about 120 decisions")
	large     = flag.Bool("large", false, "include clusters of thousands of nodes")
)

func TestSameDecisions(t *testing.T) {
	seen := coverage{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
		c, err := randomcluster.NewCase(seed, *large)
		if err != nil {
			t.Fatal(err)
		}
		u, err := newUpstream(t, c.Config, 100)
		if err != nil {
			t.Fatal(err)
		}
		c.Play(&comparison{
			t: t, seen: seen, upstream: u,
			berth:  randomcluster.NewBerth(engine.Options{Profiles: c.Profiles, Seed: seed}),
			replay: fmt.Sprintf("%s; replay: go test -C conformance -run %s -seed %d -clusters 1 -large=%t", c, t.Name(), seed, *large),
		})
		u.stop()
		if c.Nodes >= 1000 {
			seen["clusters of 1,000 nodes or more"]++
		}
	}
	t.Log(seen)
	// A replay of a few clusters cannot be expected to reach everything.
	if missed := seen.missed(); *clusters >= 100 && len(missed) > 0 {
		t.Errorf("the random clusters never showed: %s", strings.Join(missed, "; "))
	}
}

// A comparison gives both schedulers the same changes, and fails on the first difference.
type comparison struct {
	t        *testing.T
	replay   string
	seen     coverage
	berth    *randomcluster.Berth
	upstream *upstream

	pod  *corev1.Pod
	last cycle
}

func (r *comparison) Set(obj randomcluster.Object) {
	r.note(obj)
	r.berth.Set(obj)
	r.upstream.Set(obj)
}

func (r *comparison) Remove(obj randomcluster.Object) {
	r.note(obj)
	r.berth.Remove(obj)
	r.upstream.Remove(obj)
}

func (r *comparison) note(obj randomcluster.Object) {
	if pod, isPod := obj.(*corev1.Pod); isPod && len(pod.Spec.Volumes) > 0 && pod.Spec.NodeName != "" {
		if _, err := r.upstream.snapshot.Get(pod.Spec.NodeName); err != nil {
			r.upstream.forgetSnapshot()
		}
	} else if _, isNode := obj.(*corev1.Node); isNode {
		r.upstream.forgetSnapshot()
	}
}

func (r *comparison) Reserve(pod *corev1.Pod, node string) []engine.Binding {
	r.upstream.must(r.last.profile.RunReservePluginsReserve(r.upstream.ctx, r.last.state, pod, node).AsError())
	return r.berth.Reserve(pod, node)
}

func (r *comparison) Release(pod *corev1.Pod, node string) {
	r.last.profile.RunReservePluginsUnreserve(r.upstream.ctx, r.last.state, pod, node)
	r.berth.Release(pod, node)
}

func (r *comparison) Decide(pod *corev1.Pod) engine.Decision {
	u := r.upstream
	r.pod = pod
	if pod.Spec.NodeName != "" {
		// berth judges a bound pod as if it were not yet there.
		u.uncache(pod)
		defer func() { u.must(u.Cache.AddPod(u.log, pod)) }()
	}
	d := r.berth.Decide(pod)
	r.last = u.schedule(&framework.QueuedPodInfo{PodInfo: u.podInfo(pod)})
	r.seen["decisions"]++
	if r.last.err != nil {
		r.compareFailure(d)
	} else {
		same(r, "outcome", d.Outcome.String()+d.Message(), engine.Fits.String())
		same(r, "number of feasible nodes", d.Feasible, r.last.result.FeasibleNodes)
	}
	if pod.Spec.NodeName == "" {
		r.compareNodes(d)
	}
	return d
}

func same[T any](r *comparison, what string, berth, upstream T) {
	if diff := cmp.Diff(berth, upstream); diff != "" {
		r.t.Helper()
		r.disagree("%s (-berth +kube-scheduler):\n%s", what, diff)
	}
}

func (r *comparison) disagree(format string, args ...any) {
	r.t.Helper()
	pod, _ := yaml.Marshal(r.pod)
	r.t.Fatalf("%s\n%s\n%s", pod, fmt.Sprintf(format, args...), r.replay)
}

func (r *comparison) compareFailure(d engine.Decision) {
	message, outcome := r.last.err.Error(), engine.Failed
	nominated := r.pod.Status.NominatedNodeName
	if r.last.nomination != nil {
		nominated = r.last.nomination.NominatedNodeName
	}
	if unfit, ok := errors.AsType[*framework.FitError](r.last.err); ok {
		outcome = engine.Unschedulable
		r.seen.failure(unfit)
		same(r, "rejecting rules", slices.Sorted(slices.Values(d.Rules())), slices.Sorted(maps.Keys(unfit.Diagnosis.UnschedulablePlugins)))
		if unfit.Diagnosis.PostFilterMsg == "not found" {
			// The stray words that DynamicResources adds after a failed pre-filter.
			message = strings.TrimSuffix(message, " not found")
		}
		if r.last.nomination != nil && nominated != "" {
			same(r, "outcome", d.Outcome.String()+": "+firstPart(d.Message()), engine.Preempts.String()+": "+firstPart(message))
			r.compareVictims(d, nominated)
			return
		}
	} else if errors.Is(r.last.err, scheduler.ErrNoNodesAvailable) {
		outcome = engine.Unschedulable
	}
	same(r, "message", d.Message(), message)
	same(r, "outcome", d.Outcome, outcome)
	same(r, "nomination", d.Node, nominated)
}

func firstPart(message string) string {
	before, _, _ := strings.Cut(message, " preemption: ")
	return before
}

func (r *comparison) compareVictims(d engine.Decision, chosen string) {
	found := r.upstream.evictions
	if d.Node == chosen {
		same(r, "message", d.Message(), r.last.err.Error())
	} else if !found.asGood(r.upstream.ctx, d.Node, chosen) {
		r.disagree("berth preempts on %s, which is worse than %s", d.Node, chosen)
	}
	var got, want []string
	for _, victim := range d.Victims {
		got = append(got, victim.Object().Name)
	}
	for _, victim := range found.byNode[d.Node].Pods {
		want = append(want, victim.Name)
	}
	same(r, "victims on "+d.Node, got, want)
	r.seen.preemption(found.byNode, d.Node)
}

// compareNodes compares berth's explanation with upstream's filters and scores on every node.
func (r *comparison) compareNodes(d engine.Decision) {
	explanation := r.berth.Engine.Explain(r.berth.Handle(r.pod))
	got := map[string]scores{}
	for _, v := range explanation.Nodes {
		if v.Fits {
			got[v.Node] = scores(v.Scores).nonZero()
		}
		// A pre-filter can leave out a node that, with the same rule's filter off, nothing blocks.
		narrowed := r.pod.Spec.SchedulerName == "unscored"
		if blocked := len(v.Blockers)+len(explanation.Blockers) > 0; v.Fits && blocked || !v.Fits && !blocked && !narrowed {
			r.disagree("node %s: fits is %t, with the blockers %v", v.Node, v.Fits, v.Blockers)
		}
	}
	state := framework.NewCycleState()
	feasible := r.feasible(state)
	var names []string
	for _, node := range feasible {
		names = append(names, node.Node().Name)
	}
	same(r, "feasible nodes", slices.Sorted(maps.Keys(got)), slices.Sorted(slices.Values(names)))
	if len(feasible) == 0 || !r.last.profile.RunPreScorePlugins(r.upstream.ctx, state, r.pod, feasible).IsSuccess() {
		return
	}
	want := r.scores(state, feasible)
	if want == nil {
		return // Whether that fails the decision has been compared.
	}
	if !maps.EqualFunc(got, want, maps.Equal) {
		same(r, "scores", got, want)
	}
	if nominated := r.pod.Status.NominatedNodeName; want[nominated] != nil {
		same(r, "nominated node", []string{d.Node, r.last.result.SuggestedHost}, []string{nominated, nominated})
		r.seen[tookNomination]++
		return
	}
	top := topNodes(want, "")
	if !slices.Contains(top, d.Node) || !slices.Contains(top, r.last.result.SuggestedHost) || d.Ties != len(top) {
		r.disagree("berth chose %s of %d and kube-scheduler %s; the top nodes are %v", d.Node, d.Ties, r.last.result.SuggestedHost, top)
	}
	r.seen.scores(want, top)
}

func (r *comparison) feasible(state fwk.CycleState) (feasible []fwk.NodeInfo) {
	u, profile := r.upstream, r.last.profile
	narrowed, status, _ := profile.RunPreFilterPlugins(u.ctx, state, r.pod)
	if !status.IsSuccess() {
		return nil
	}
	nodes, err := u.snapshot.List()
	u.must(err)
	for _, node := range nodes {
		if !narrowed.AllNodes() && !narrowed.NodeNames.Has(node.Node().Name) {
			continue
		}
		if status := profile.RunFilterPluginsWithNominatedPods(u.ctx, state, r.pod, node); status.IsSuccess() {
			feasible = append(feasible, node)
		} else {
			r.seen.rejection(status)
			if profile.RunFilterPlugins(u.ctx, state, r.pod, node).IsSuccess() {
				r.seen[heldByNominee]++
			}
		}
	}
	return feasible
}

func (r *comparison) scores(state fwk.CycleState, feasible []fwk.NodeInfo) map[string]scores {
	scored, status := r.last.profile.RunScorePlugins(r.upstream.ctx, state, r.pod, feasible)
	if !status.IsSuccess() {
		return nil
	}
	byNode := map[string]scores{}
	for _, node := range scored {
		byPlugin := scores{}
		for _, s := range node.Scores {
			byPlugin[s.Name] = s.Score
		}
		byNode[node.Name] = byPlugin.nonZero()
	}
	return byNode
}

// scores are weighted, by plugin.
type scores map[string]int64

// nonZero makes a plugin that is skipped look like one that gives nothing.
func (s scores) nonZero() scores {
	kept := scores{}
	for plugin, score := range s {
		if score != 0 {
			kept[plugin] = score
		}
	}
	return kept
}

func topNodes(byNode map[string]scores, without string) (top []string) {
	var highest int64
	for node, s := range byNode {
		total := -s[without]
		for _, score := range s {
			total += score
		}
		if total > highest {
			highest, top = total, nil
		}
		if total == highest {
			top = append(top, node)
		}
	}
	return top
}
