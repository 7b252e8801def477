package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

// An exchange is a request to a judge, and its response.
type exchange struct {
	judge.Request
	judge.Response
}

// A comparison has berth do what a judge was asked to, and notes the first difference.
type comparison struct {
	release release.Release
	seen    coverage
	err     error
	// without, if set, changes each object before berth gets it.
	without func(randomcluster.Object)

	berth *randomcluster.Berth
	pods  map[string]*corev1.Pod

	// These are from the last exchanges.
	pod      *corev1.Pod
	decision engine.Decision
	reserved randomcluster.Reservation
}

// replay returns the first difference between berth and the exchanges.
func replay(r release.Release, exchanges []exchange, seen coverage) error {
	return (&comparison{release: r, seen: seen}).replay(exchanges)
}

func (c *comparison) replay(exchanges []exchange) error {
	for _, x := range exchanges {
		if c.follow(x); c.err != nil {
			break
		}
	}
	return c.err
}

func (c *comparison) follow(x exchange) {
	switch c.pod = c.pods[x.Pod]; x.Verb {
	case judge.Start:
		config, err := profile.Parse("config.yaml", []byte(x.Configuration))
		if c.err = err; err == nil {
			c.berth, c.pods = randomcluster.NewBerth(engine.Options{Release: c.release, Profiles: config.Profiles}), map[string]*corev1.Pod{}
		}
	case judge.Set, judge.Remove:
		c.change(x.Request)
	case judge.Decide:
		c.decision = c.berth.Decide(c.pod)
		c.seen.verdict(x.Verdict)
		c.compare(c.decision, x.Verdict)
	case judge.Reserve:
		c.reserved = c.berth.Reserve(c.pod, x.Node)
		c.compareDevices(c.reserved.Claims, x.Devices)
	case judge.Release:
		c.berth.Release(c.pod, x.Node)
	case judge.Create:
		c.compareCreation(x)
	}
}

func (c *comparison) change(request judge.Request) {
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), request.Object)
	if err != nil {
		c.err = err
		return
	}
	obj := decoded.(randomcluster.Object)
	if c.without != nil {
		c.without(obj)
	}
	if pod, isPod := obj.(*corev1.Pod); isPod {
		c.pods[string(pod.UID)] = pod
	}
	if request.Verb == judge.Set {
		c.berth.Set(obj)
	} else {
		c.berth.Remove(obj)
	}
}

func same[T any](c *comparison, what string, berth, upstream T) {
	if diff := cmp.Diff(berth, upstream, cmpopts.EquateEmpty()); diff != "" {
		c.disagree("%s (-berth +kubernetes):\n%s", what, diff)
	}
}

func (c *comparison) disagree(format string, args ...any) {
	if c.err == nil {
		pod, _ := yaml.Marshal(c.pod)
		c.err = fmt.Errorf("%s\n%s", pod, fmt.Sprintf(format, args...))
	}
}

func (c *comparison) compare(d engine.Decision, v *judge.Verdict) {
	outcome, bound := engine.Failed, c.pod.Spec.NodeName != ""
	switch {
	case v.NotEnqueued:
		same(c, "outcome", d.Outcome.String(), engine.NotEnqueued.String())
		return
	case v.Node != "":
		outcome = engine.Fits
	case v.Preemption != nil:
		outcome = engine.Preempts
	case v.Unschedulable:
		outcome = engine.Unschedulable
	}
	// kube-scheduler never gets a bound pod. Older releases would try every node for it, and count those in the message.
	if !bound || c.release.Number() == release.Newest.Number() {
		c.compareMessages(d, v)
		same(c, "rejecting rules", slices.Sorted(slices.Values(d.Rules())), v.Rules)
	}
	same(c, "outcome", d.Outcome.String(), outcome.String())
	same(c, "number of feasible nodes", d.Feasible, v.Feasible)
	if outcome != engine.Fits {
		same(c, "nomination", d.Node, v.Nominated)
	}
	var freed []string
	if free := d.ClaimToFree(); free != nil {
		freed = []string{free.Claim.Name}
	}
	// Of several claims that could be freed, upstream takes one by chance.
	if len(c.pod.Spec.ResourceClaims) < 2 || len(freed) != len(v.Freed) {
		same(c, "freed claims", freed, v.Freed)
	}
	if v.Preemption != nil {
		var victims []string
		for _, victim := range d.Victims {
			victims = append(victims, victim.Object().Name)
		}
		same(c, "victims on "+d.Node, victims, v.Preemption.Victims)
	}
	if !bound {
		c.compareNodes(d, v)
	}
}

func (c *comparison) compareMessages(d engine.Decision, v *judge.Verdict) {
	if d.Outcome == engine.Failed && slices.Contains(v.Errors, d.Message()) {
		return
	}
	want := v.Message
	// Upstream lists the errors of all nodes, in any order.
	if remark := strings.TrimPrefix(d.Message(), d.MessageWithoutPreemption()+" preemption: "); v.PostFilterError != "" && strings.Contains(v.PostFilterError, remark) {
		want = strings.Replace(want, v.PostFilterError, "preemption: "+remark, 1)
	}
	// The stray words are those that DynamicResources adds after a failed pre-filter.
	same(c, "message", d.Message(), strings.Replace(want, ". not found", ".", 1))
}

// compareNodes compares berth's explanation with upstream's filters and scores on every node.
func (c *comparison) compareNodes(d engine.Decision, want *judge.Verdict) {
	explanation := c.berth.Engine.Explain(c.berth.Handle(c.pod))
	got := map[string]judge.Scores{}
	for _, v := range explanation.Nodes {
		if v.Fits {
			got[v.Node] = nonZero(v.Scores)
		}
		// A pre-filter can leave out a node that, with the same rule's filter off, nothing blocks.
		narrowed := c.pod.Spec.SchedulerName == "unscored"
		if blocked := len(v.Blockers)+len(explanation.Blockers) > 0; v.Fits && blocked || !v.Fits && !blocked && !narrowed {
			c.disagree("node %s: fits is %t, with the blockers %v", v.Node, v.Fits, v.Blockers)
		}
	}
	same(c, "feasible nodes", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want.Scores)))
	if len(got) == 0 || want.Unscored {
		return // Whether that fails the decision has been compared.
	}
	if !maps.EqualFunc(got, want.Scores, maps.Equal) {
		same(c, "scores", got, want.Scores)
	}
	// The nominated node is tried even if a pre-filter has left it out.
	if nominated := c.pod.Status.NominatedNodeName; want.Scores[nominated] != nil || nominated != "" && want.Node == nominated {
		same(c, "nominated node", []string{d.Node, want.Node}, []string{nominated, nominated})
		c.seen[tookNomination]++
		return
	}
	top := topNodes(want.Scores, "")
	if !slices.Contains(top, d.Node) || !slices.Contains(top, want.Node) || d.Ties != len(top) {
		c.disagree("berth chose %s of %d and kube-scheduler %s; the top nodes are %v", d.Node, d.Ties, want.Node, top)
	}
	c.seen.scores(want.Scores, top)
}

// nonZero makes a plugin that gives nothing look like one that is skipped.
func nonZero(scores map[string]int64) judge.Scores {
	kept := judge.Scores{}
	for plugin, score := range scores {
		if score != 0 {
			kept[plugin] = score
		}
	}
	return kept
}

func topNodes(byNode map[string]judge.Scores, without string) (top []string) {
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
