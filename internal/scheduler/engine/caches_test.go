package engine_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first random cluster")
	clusters  = flag.Int("clusters", 150, "how many random clusters to try")
	large     = flag.Bool("large", false, "include clusters of thousands of nodes")
)

// enginePair runs an engine beside one that takes no pod for a replica, keeps nothing between decisions and goes node by node.
type enginePair struct {
	t          *testing.T
	replay     string
	fast, slow *randomcluster.Berth
	nodes      int

	fingerprints *engine.Fingerprints
	variants     map[string]int // how many have been tried, by field
}

const (
	// Explanations show the smallest difference, but take long to write out for many nodes.
	mostNodesExplained = 40
	variantsPerField   = 2
)

func (w enginePair) Set(obj randomcluster.Object)    { w.fast.Set(obj); w.slow.Set(obj) }
func (w enginePair) Remove(obj randomcluster.Object) { w.fast.Remove(obj); w.slow.Remove(obj) }

func (w enginePair) Release(pod *corev1.Pod, node string) {
	w.fast.Release(pod, node)
	w.slow.Release(pod, node)
}

func (w enginePair) Reserve(pod *corev1.Pod, node string) []engine.Binding {
	fast, slow := w.fast.Reserve(pod, node), w.slow.Reserve(pod, node)
	w.same(pod, fmt.Sprint(fast), fmt.Sprint(slow))
	return fast
}

func (w enginePair) Decide(pod *corev1.Pod) engine.Decision {
	d := w.fast.Decide(pod)
	w.same(pod, describe(d), describe(w.slow.Decide(pod)))
	if err := w.fast.Engine.CheckInvariants(); err != nil {
		w.t.Fatalf("after %s: %v\n%s", pod.Name, err, w.replay)
	}
	return d
}

// DecideVariant catches a field that a rule reads and its fingerprint lacks: the engine with caches
// takes the variant for a replica of the original, and answers from what it has kept for that.
func (w enginePair) DecideVariant(original, variant *corev1.Pod, field string) {
	if w.nodes > mostNodesExplained || w.variants[field] == variantsPerField || !w.fingerprints.Same(original, variant) {
		return
	}
	w.variants[field]++
	variant = variant.DeepCopy()
	answer := func(e *engine.Engine) string {
		p := e.AddPod(variant)
		defer e.RemovePod(p)
		return describe(e.Schedule(p)) + explain(e, p)
	}
	w.replay = fmt.Sprintf("It differs in %s from a pod with the same fingerprint.\n%s", field, w.replay)
	w.same(variant, answer(w.fast.Engine), answer(w.slow.Engine))
}

func (w enginePair) same(pod *corev1.Pod, fast, slow string) {
	if fast != slow {
		w.t.Fatalf("pod %s (-with caches +without):\n%s\n%s", pod.Name, cmp.Diff(fast, slow), w.replay)
	}
}

func describe(d engine.Decision) string {
	var victims []string
	for _, p := range d.Victims {
		victims = append(victims, p.Object().Name)
	}
	return fmt.Sprintf("%s on %q, %d feasible, %d tied\nvictims %s\nrules %s\n%s", d.Outcome, d.Node, d.Feasible, d.Ties, strings.Join(victims, " "), d.Rules(), d.Message())
}

func explain(e *engine.Engine, p *engine.Pod) string {
	var text strings.Builder
	list := func(blockers []engine.Blocker) {
		for _, b := range blockers {
			text.WriteString("\n  " + b.Rule + " " + string(b.Kind) + ": " + b.Detail)
		}
	}
	x := e.Explain(p)
	list(x.Blockers)
	for _, v := range x.Nodes {
		fmt.Fprintf(&text, "\n%s fits %t, scores %d", v.Node, v.Fits, v.Total)
		list(v.Blockers)
	}
	return text.String()
}

func TestCachesChangeOnlySpeed(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters); seed++ {
		c, err := randomcluster.NewCase(seed, *large)
		if err != nil {
			t.Fatal(err)
		}
		c.Play(enginePair{
			t:      t,
			replay: fmt.Sprintf("%s; replay: go test ./internal/scheduler/engine -run %s -seed %d -clusters 1 -large=%t", c, t.Name(), seed, *large),
			fast:   randomcluster.NewBerth(engine.Options{Profiles: c.Profiles, Seed: seed}),
			slow:   randomcluster.NewBerth(engine.Options{Profiles: c.Profiles, Seed: seed, NoCaches: true}),
			nodes:  c.Nodes,

			fingerprints: engine.NewFingerprints(),
			variants:     map[string]int{},
		})
	}
}
