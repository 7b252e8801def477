package engine_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// An extended engine has two nodes, and an extender that manages every pod.
type extended struct {
	*engine.Engine
	t *testing.T
}

func newExtended(t *testing.T) extended {
	profile := engine.DefaultProfile(corev1.DefaultSchedulerName)
	profile.Extenders, profile.CallsExtenders = []engine.Extender{{FilterVerb: "filter"}}, true
	return extended{withNodes(engine.New(engine.Options{Profiles: []engine.Profile{profile}}), 2), t}
}

// add makes a pod of which one fits on a node.
func (e extended) add(name, spec string) *engine.Pod {
	obj := pod(e.t, name, threeCPUs+spec)
	obj.UID = types.UID(name)
	return e.AddPod(obj)
}

func (e extended) expect(p *engine.Pod, answer *engine.Answer, outcome engine.Outcome, node string) engine.Decision {
	e.t.Helper()
	d, current := e.ScheduleWith(p, answer)
	if !current || d.Outcome != outcome || d.Node != node {
		e.t.Fatalf("got %s on %q (current: %v), want %s on %q", d.Outcome, d.Node, current, outcome, node)
	}
	return d
}

func (e extended) expectOutdated(p *engine.Pod, answer *engine.Answer) {
	e.t.Helper()
	if d, current := e.ScheduleWith(p, answer); current {
		e.t.Fatalf("got %s on %q from an outdated answer", d.Outcome, d.Node)
	}
}

func TestAnAnswerCountsOnlyWhereThePodStillFits(t *testing.T) {
	e := newExtended(t)
	p, both := e.add("p", ""), sets.New("node1", "node2")
	answer := &engine.Answer{Offered: both, Passed: both, Scores: map[string]int64{"node2": 10}}
	e.expect(p, answer, engine.Fits, "node2")
	e.add("rival", "nodeName: node2")
	e.expect(p, answer, engine.Fits, "node1")
	e.expectOutdated(p, &engine.Answer{Offered: both, Passed: sets.New("node2")})
	e.add("another", "nodeName: node1")
	e.expect(p, answer, engine.Unschedulable, "")
}

func TestANominatedNodeIsOfferedFirstAndMayBeRefused(t *testing.T) {
	e := newExtended(t)
	p := e.add("p", "")
	e.Nominate(p, "node2")
	if offer := e.Offer(p); len(offer.Nodes) != 2 || offer.Nominated != offer.Nodes[1] {
		t.Errorf("the offer is %v", offer)
	}
	e.expect(p, &engine.Answer{Offered: sets.New("node1", "node2"), Passed: sets.New("node1")}, engine.Fits, "node1")
}

func TestARefusalWithoutReasonsIsNotShared(t *testing.T) {
	e := newExtended(t)
	p, both := e.add("p", "preemptionPolicy: Never"), sets.New("node1", "node2")
	d := e.expect(p, &engine.Answer{Offered: both}, engine.Unschedulable, "")
	if want := "0/2 nodes are available: preemption: not eligible due to preemptionPolicy=Never."; d.Message() != want || !d.ByExtender {
		t.Errorf("got %q, by extender: %v", d.Message(), d.ByExtender)
	}
	if offer := e.Offer(e.add("replica", "preemptionPolicy: Never")); len(offer.Nodes) != 2 {
		t.Errorf("its replica is offered %d nodes", len(offer.Nodes))
	}
}

func TestNoPodIsEvictedOnAnOutdatedAnswer(t *testing.T) {
	e := newExtended(t)
	cheap, dear := e.add("cheap", "nodeName: node1"), e.add("dear", "nodeName: node2\npriority: 1")
	p, answer := e.add("p", "priority: 5"), &engine.Answer{}
	e.expect(p, answer, engine.Preempts, "node1")
	candidates := e.Candidates(p, answer)
	answer.Preemption = &engine.PreemptionAnswer{Offered: candidates, Kept: candidates}
	e.expect(p, answer, engine.Preempts, "node1")

	e.RemovePod(cheap)
	e.expectOutdated(p, answer)
	e.add("unasked", "nodeName: node1")
	if d := e.expect(p, answer, engine.Preempts, "node2"); !slices.Equal(d.Victims, []*engine.Pod{dear}) {
		t.Errorf("the victims are %v", d.Victims)
	}
	e.RemovePod(dear)
	e.add("unasked-too", "nodeName: node2")
	e.expectOutdated(p, answer)
}
