package engine_test

import (
	"flag"
	"fmt"
	"slices"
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

	lastVersions map[string]*corev1.Node
	decided      *[]*corev1.Pod
}

const (
	// Explanations show the smallest difference, but take long to write out for many nodes.
	mostNodesExplained = 40
	variantsPerField   = 2
	podsPerNodeUpdate  = 12
)

func (w enginePair) Set(obj randomcluster.Object) {
	if node, isNode := obj.(*corev1.Node); isNode {
		old := w.lastVersions[node.Name]
		w.lastVersions[node.Name] = node
		if old != nil && w.nodes <= mostNodesExplained && !w.slow.Engine.NodeChanged(old, node) {
			w.setUnchanged(node)
			return
		}
	}
	w.fast.Set(obj)
	w.slow.Set(obj)
}

// setUnchanged catches a field of nodes that a rule reads and does not declare. The engine then sees
// no change in the node, and so would wake no pod and keep its caches.
func (w enginePair) setUnchanged(node *corev1.Node) {
	w.replay = fmt.Sprintf("Node %s was updated. Does a rule read a field that its nodeFields lack?\n%s", node.Name, w.replay)
	pods := (*w.decided)[max(0, len(*w.decided)-podsPerNodeUpdate):]
	var before []string
	for _, pod := range pods {
		before = append(before, askAbout(w.slow.Engine, pod, feasibleNodes))
	}
	w.fast.Set(node)
	w.slow.Set(node)
	for i, pod := range pods {
		if after := askAbout(w.slow.Engine, pod, feasibleNodes); after != before[i] {
			w.t.Fatalf("pod %s fitted on [%s] and now on [%s]\n%s", pod.Name, before[i], after, w.replay)
		}
		w.same(pod, askAbout(w.fast.Engine, pod, explain), askAbout(w.slow.Engine, pod, explain))
	}
}

func (w enginePair) Remove(obj randomcluster.Object) {
	if node, isNode := obj.(*corev1.Node); isNode {
		delete(w.lastVersions, node.Name)
	}
	w.fast.Remove(obj)
	w.slow.Remove(obj)
}

func (w enginePair) Release(pod *corev1.Pod, node string) {
	w.fast.Release(pod, node)
	w.slow.Release(pod, node)
}

func (w enginePair) Reserve(pod *corev1.Pod, node string) randomcluster.Reservation {
	fast, slow := w.fast.Reserve(pod, node), w.slow.Reserve(pod, node)
	w.same(pod, cmp.Diff(fast, slow), "")
	return fast
}

func (w enginePair) Decide(pod *corev1.Pod) engine.Decision {
	*w.decided = append(*w.decided, pod.DeepCopy())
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
	answer := func(e *engine.Engine, p *engine.Pod) string { return describe(e.Schedule(p)) + explain(e, p) }
	w.replay = fmt.Sprintf("It differs in %s from a pod with the same fingerprint.\n%s", field, w.replay)
	w.same(variant, askAbout(w.fast.Engine, variant, answer), askAbout(w.slow.Engine, variant, answer))
}

// askAbout adds a pod to the engine for as long as it takes to answer a question about it.
func askAbout(e *engine.Engine, pod *corev1.Pod, question func(*engine.Engine, *engine.Pod) string) string {
	p := e.AddPod(pod)
	defer e.RemovePod(p)
	return question(e, p)
}

func feasibleNodes(e *engine.Engine, p *engine.Pod) string {
	var names []string
	for _, v := range e.Explain(p).Nodes {
		if v.Fits {
			names = append(names, v.Node)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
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
	if p.NodeName() == "" {
		fmt.Fprint(&text, "\n", surveyed(e, p))
	}
	return text.String()
}

// surveyed counts the nodes that each rule rejects, and that each resource is short on. Without caches every node is a sample.
func surveyed(e *engine.Engine, p *engine.Pod) map[string]int {
	nodes := map[string]int{}
	for _, sample := range e.Survey(p).Samples {
		reasons := map[string]bool{"all": true}
		for _, b := range sample.Blockers {
			if b.Devices != nil {
				b.Resource = "" // The filter gives one reason, whichever request for devices fails.
			}
			reasons[b.Rule+" "+string(b.Resource)] = true
		}
		for reason := range reasons {
			nodes[reason] += sample.Nodes
		}
	}
	return nodes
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
			fast:   randomcluster.NewBerth(engine.Options{Release: c.Release, Profiles: c.Profiles, Seed: seed}),
			slow:   randomcluster.NewBerth(engine.Options{Release: c.Release, Profiles: c.Profiles, Seed: seed, NoCaches: true}),
			nodes:  c.Nodes,

			fingerprints: engine.NewFingerprints(),
			variants:     map[string]int{},

			lastVersions: map[string]*corev1.Node{},
			decided:      new([]*corev1.Pod),
		})
	}
}
