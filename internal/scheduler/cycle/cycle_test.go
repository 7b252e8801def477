package cycle_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/scheduler/cycle"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/scheduler/queue"
)

// A cluster carries out the effects on the engine alone, and logs them.
type cluster struct {
	cycle.Cycle
	t   *testing.T
	log []string

	evictsAtOnce bool
	skips        string
}

// newCluster has nodes of one pod each.
func newCluster(t *testing.T, nodes ...string) *cluster {
	e := engine.New(engine.Options{Profiles: profile.Defaults(corev1.DefaultSchedulerName)})
	c := &cluster{t: t}
	c.Cycle = cycle.Cycle{Engine: e, Queue: queue.New(e), Effects: c}
	for _, name := range nodes {
		e.Set(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
		})
	}
	return c
}

func (c *cluster) add(name, spec string) *engine.Pod {
	obj := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := yaml.UnmarshalStrict([]byte(spec), &obj.Spec); err != nil {
		c.t.Fatal(err)
	}
	p := c.Engine.AddPod(obj)
	if obj.Spec.NodeName == "" {
		c.Queue.Add(p)
	}
	return p
}

// expect runs the cycle to its end. Each line is what happened to one popped pod.
func (c *cluster) expect(lines ...string) {
	c.t.Helper()
	var got []string
	for c.Next() {
		got, c.log = append(got, strings.Join(c.log, ", ")), nil
	}
	if diff := cmp.Diff(lines, got); diff != "" {
		c.t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (c *cluster) note(format string, args ...any) {
	c.log = append(c.log, fmt.Sprintf(format, args...))
}

func (c *cluster) Begin(p *engine.Pod) bool {
	c.note("%s", p.Object().Name)
	return p.Object().Name != c.skips
}

func (c *cluster) Decided(_ *engine.Pod, d engine.Decision) { c.note("%s", d.Outcome) }

func (c *cluster) Bind(p *engine.Pod, d engine.Decision) {
	c.note("bind %s", d.Node)
	c.Engine.ReserveNode(p, d.Node)
	c.Queue.Remove(p)
}

func (c *cluster) PreemptAtOnce(p *engine.Pod, d engine.Decision) bool {
	if c.evictsAtOnce {
		c.evict(d)
		c.Bind(p, d)
	}
	return c.evictsAtOnce
}

func (c *cluster) Nominate(p *engine.Pod, d engine.Decision) {
	c.note("nominate %q", d.Node)
	c.Engine.Nominate(p, d.Node)
}

func (c *cluster) Wait(_ *engine.Pod, d engine.Decision) {
	n := c.Queue.Counts()
	c.note("wait with %d parked %d gated %d backing off", n.Unschedulable, n.Gated, n.BackingOff)
	c.evict(d)
}

func (c *cluster) evict(d engine.Decision) {
	for _, victim := range d.Victims {
		c.note("evict %s", victim.Object().Name)
		c.Engine.RemovePod(victim)
	}
}

func TestAPodWithoutRoomIsParkedUntilThereIsSome(t *testing.T) {
	c := newCluster(t, "node")
	first := c.add("first", "{}")
	c.add("second", "{}")
	c.expect("first, Fits, bind node", `second, Unschedulable, nominate "", wait with 1 parked 0 gated 0 backing off`)
	c.expect()
	c.Engine.RemovePod(first)
	c.expect("second, Fits, bind node")
}

func TestAPreemptorThatIsBoundAtOnceIsNotParked(t *testing.T) {
	c := newCluster(t, "node")
	c.evictsAtOnce = true
	c.add("low", "nodeName: node")
	c.add("high", "priority: 1")
	c.expect("high, Preempts, evict low, bind node")
}

func TestEvictionsThatStartInWaitWakeThePreemptor(t *testing.T) {
	c := newCluster(t, "node")
	c.add("low", "nodeName: node")
	c.add("high", "priority: 1")
	c.expect(`high, Preempts, nominate "node", wait with 1 parked 0 gated 0 backing off, evict low`, "high, Fits, bind node")
}

func TestOnlyAGatedPodIsNotNominated(t *testing.T) {
	c := newCluster(t, "node")
	c.add("gated", "schedulingGates: [{name: gate}]")
	c.add("grouped", "schedulingGroup: {podGroupName: gang}")
	c.expect("gated, Gated, wait with 0 parked 1 gated 0 backing off", `grouped, Unsupported, nominate "", wait with 1 parked 1 gated 0 backing off`)
}

func TestAFailedPodBacksOffOnlyWithAClock(t *testing.T) {
	const unparsable = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 1, preference: {matchExpressions: [{key: size, operator: Gt, values: [many]}]}}]}}`
	const backsOff = `p, Failed, nominate "", wait with 0 parked 0 gated 1 backing off`
	c := newCluster(t, "one", "two")
	p := c.add("p", unparsable)
	c.expect(`p, Failed, nominate "", wait with 1 parked 0 gated 0 backing off`)

	now := time.Unix(100, 0)
	c.Now = func() time.Time { return now }
	c.Queue.Add(p)
	c.expect(backsOff)
	c.Queue.Advance(now)
	c.expect()
	c.Queue.Advance(now.Add(time.Second))
	c.expect(backsOff)
}

func TestASkippedPodIsLeftToTheCaller(t *testing.T) {
	c := newCluster(t, "one", "two")
	c.skips = "skipped"
	skipped := c.add("skipped", "{}")
	c.add("next", "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [one]}]}]}}}")
	c.expect("skipped", "next, Fits, bind one")
	c.skips = ""
	c.Queue.Add(skipped)
	c.expect("skipped, Fits, bind two")
}
