//go:build linux

package live

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// An extenderCase is one pod. Left alone it would go to a, then b, then c; it never fits on tiny.
type extenderCase struct {
	pod, extenders string
	replies        map[string]reply
	// urgent pods may evict the one pod on each of a, b and c. Large ones have to, and can on a or b.
	urgent, large bool
	// want is a part of the outcome. The rest is judged by kube-scheduler.
	want string
}

const (
	refusesAll = `{"nodeNames": [], "failedNodes": {"a": "no gpu left", "b": "no gpu left", "c": "hot"}}`
	prefersC   = `[{"host": "c", "score": 1}, {"host": "elsewhere", "score": 10}]`
)

func on(route string, r reply) map[string]reply { return map[string]reply{route: r} }

var extenderCases = []extenderCase{
	{pod: "unmanaged", want: "bound to a"},
	{pod: "agreed", extenders: "optional gpu whole", want: "bound to a"},
	{pod: "narrowed", extenders: "optional gpu whole", want: "bound to b", replies: map[string]reply{
		"gpu/filter": answering(`{"NodeNames": ["c", "b"]}`), "optional/filter": failing}},
	{pod: "one-left", extenders: "gpu", replies: on("gpu/filter", answering(`{"nodenames": ["c"]}`)), want: "bound to c"},
	{pod: "scored", extenders: "gpu", replies: on("gpu/prioritize", answering(prefersC)), want: "bound to c"},
	{pod: "scored-lightly", extenders: "whole", replies: on("whole/prioritize", answering(prefersC)), want: "bound to a"},
	{pod: "scores-fail", extenders: "gpu", replies: on("gpu/prioritize", failing), want: "bound to a"},
	{pod: "whole-nodes", extenders: "whole", replies: on("whole/filter", answering(`{"nodes": {"items": [{"metadata": {"name": "b"}}]}}`)), want: "bound to b"},

	{pod: "refused", extenders: "gpu whole", replies: on("gpu/filter", answering(refusesAll)), want: "1 hot, 2 no gpu left."},
	{pod: "refused-in-turn", extenders: "optional gpu", want: "1 cold, 1 hot.", replies: map[string]reply{
		"gpu/filter":      answering(`{"nodeNames": ["a"], "failedNodes": {"b": "warm"}, "failedAndUnresolvableNodes": {"b": "hot"}}`),
		"optional/filter": answering(`{"failedNodes": {"a": "cold"}}`)}},
	{pod: "names-unasked", extenders: "whole", replies: on("whole/filter", answering(`{"nodeNames": ["a"]}`)), want: "available: 1 Insufficient cpu."},
	{pod: "refused-unoffered", extenders: "gpu", replies: on("gpu/filter", answering(`{"failedNodes": {"tiny": "odd", "elsewhere": "odd"}}`)), want: "available: 2 odd."},
	{pod: "refused-urgent", extenders: "gpu", urgent: true, replies: on("gpu/filter", answering(`{"failedNodes": {"a": "hot"}}`)), want: "expected at least one victim"},

	{pod: "error", extenders: "gpu", replies: on("gpu/filter", answering(`{"error": "no driver"}`)), want: "SchedulerError: no driver"},
	{pod: "status-500", extenders: "gpu", replies: on("gpu/filter", failing), want: "/gpu/filter, code 500"},
	{pod: "garbage", extenders: "gpu", replies: on("gpu/filter", answering("<html>")), want: "SchedulerError: invalid character"},
	{pod: "time-out", extenders: "hasty", replies: on("hasty/filter", hanging), want: "Client.Timeout exceeded"},
	{pod: "passed-unoffered", extenders: "gpu", replies: on("gpu/filter", answering(`{"nodeNames": ["a", "tiny"]}`)), want: `claims a filtered node "tiny"`},
	{pod: "bind-error", extenders: "gpu", replies: on("gpu/bind", answering(`{"error": "node is locked"}`)), want: "SchedulerError: node is locked"},
	{pod: "bind-500", extenders: "gpu", replies: on("gpu/bind", failing), want: "/gpu/bind, code 500"},

	{pod: "preempt-none", extenders: "optional gpu whole", large: true, replies: on("whole/preempt", answering("{}")), want: "no candidate node for preemption"},
	{pod: "preempt-500", extenders: "gpu", large: true, replies: on("gpu/preempt", failing), want: "preemption: failed preempt"},
	{pod: "preempt-nobody", extenders: "gpu", large: true, replies: on("gpu/preempt", answering(`{"nodeNameToMetaVictims": {"a": {}}}`)), want: "expected at least one victim"},
	{pod: "preempt-stranger", extenders: "gpu", large: true, want: "not found on that node",
		replies: on("gpu/preempt", answering(`{"nodeNameToMetaVictims": {"a": {"pods": [{"uid": "stranger"}]}}}`))},
	{pod: "preempt-elsewhere", extenders: "gpu", large: true, replies: on("gpu/preempt", answering(`{"nodeNameToMetaVictims": {"elsewhere": {}}}`)), want: "nodeinfo not found"},
}

func (x *extenderServer) comparedConfig() string {
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: x.secure.Certificate().Raw}))
	return "extenders:\n" +
		extenderSettings(x.secure.URL, "optional", "ignorable: true, nodeCacheCapable: true, enableHTTPS: true", "filter", "preempt") +
		extenderSettings(x.secure.URL, "gpu", "weight: 5, nodeCacheCapable: true, enableHTTPS: true, tlsConfig: {caData: "+authority+"}", "filter", "prioritize", "preempt", "bind") +
		extenderSettings(x.plain.URL, "whole", "weight: 1", "filter", "prioritize", "preempt") +
		extenderSettings(x.plain.URL, "hasty", "httpTimeout: 500ms", "filter")
}

func TestExtendersAreCalledAsByKubeScheduler(t *testing.T) {
	skipUnlessMatched(t)
	x := startExtenders(t)
	var want, got []string
	t.Run("kube-scheduler", func(t *testing.T) {
		want = newCluster(t).playExtenderCases(x, func(c *cluster) {
			c.must(plane.Processes.StartScheduler(c.ctx, []byte(x.comparedConfig())))
			c.Cleanup(func() { plane.Processes.Kill(programs.Scheduler) })
		})
	})
	t.Run("berth", func(t *testing.T) {
		got = newCluster(t).playExtenderCases(x, func(c *cluster) { c.startWithConfig(x.comparedConfig()) })
	})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-kube-scheduler +berth):\n%s", diff)
	}
}

func (c *cluster) startWithConfig(body string) *berth {
	c.Helper()
	return c.launch("--leader-elect=false", "--kubeconfig="+c.schedulerKubeconfig(), c.configFile(body)).awaitReady()
}

// playExtenderCases returns each pod's outcome, and the calls about it.
func (c *cluster) playExtenderCases(x *extenderServer, startScheduler func(*cluster)) (transcript []string) {
	annotated := func(p *v1.Pod) { p.Annotations = map[string]string{"example.com/model": "large"} }
	names := map[string]string{} // by uid
	for i, node := range []string{"a", "b", "c"} {
		c.addNode(node, []string{"12", "11", "6"}[i], func(n *v1.Node) { n.Annotations = map[string]string{"example.com/devices": node} })
		c.addPod("on-"+node, []string{"2", "3", "2"}[i], boundTo(node), annotated, c.priority(int32(i+1)))
		names[string(c.pod("on-"+node).UID)] = "on-" + node
	}
	c.addNode("tiny", "1")
	urgent := c.priority(10)
	startScheduler(c)

	// note ends a case. Schedulers retry at their own pace, so a call counts once.
	note := func(name, outcome string) {
		var lines []string
		uid := c.pod(name).UID
		for _, call := range x.callsWhere(func(call *extenderCall) bool { return call.PodUID == uid || call.Pod != nil && call.Pod.UID == uid }) {
			if line := "  " + call.describe(names); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		// Extenders prioritize side by side.
		if at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "/prioritize") }); at >= 0 {
			slices.Sort(lines[at:])
		}
		transcript = append(append(transcript, name+": "+outcome), lines...)
		c.removePod(name)
	}
	for _, test := range extenderCases {
		x.script(test.replies)
		cpu, changes := "2", []podChange{managedBy(test.extenders), annotated}
		if test.large {
			cpu = "11"
		}
		if test.urgent || test.large {
			changes = append(changes, urgent)
		}
		c.addPod(test.pod, cpu, changes...)
		outcome := outcomeOf(c.await(test.pod, "tried", func(p *v1.Pod) bool { return len(p.Status.Conditions) > 0 }))
		if !strings.Contains(outcome, test.want) {
			c.Errorf("%s: %s, want %q", test.pod, outcome, test.want)
		}
		note(test.pod, outcome)
	}

	// No rule reads a node's annotations, but an extender may.
	x.script(on("gpu/filter", answering(refusesAll)))
	c.addPod("woken", "2", managedBy("gpu"))
	c.awaitUnschedulable("woken", "no gpu left")
	x.script(nil)
	c.patchNode("c", `{"metadata": {"annotations": {"example.com/devices": "more"}}}`)
	c.awaitBound("woken", "a")
	note("woken", "bound")

	// A nominated node is offered alone, and then with the others if it is refused.
	x.script(on("gpu/filter", func(w http.ResponseWriter, call *extenderCall) {
		if slices.Equal(call.nodeNames(), []string{"b"}) {
			answering(refusesAll)(w, call)
		}
	}))
	for _, test := range []struct{ nominated, want string }{{"c", "c"}, {"b", "a"}} {
		name := "nominated-to-" + test.nominated
		c.addPod(name, "2", managedBy("gpu"), func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "wait"}} })
		c.patchPod(name, fmt.Sprintf(`{"status": {"nominatedNodeName": %q}}`, test.nominated), "status")
		c.patchPod(name, `{"spec": {"schedulingGates": null}}`)
		c.awaitBound(name, test.want)
		note(name, "bound")
	}

	// The cheaper victim is on a.
	x.script(map[string]reply{"optional/preempt": failing, "gpu/preempt": func(w http.ResponseWriter, call *extenderCall) {
		kept := call.metaVictims()
		delete(kept, "a")
		_ = json.NewEncoder(w).Encode(extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: kept})
	}})
	c.addPod("preemptor", "11", managedBy("optional gpu whole"), urgent)
	c.awaitNominated("preemptor", "b")
	c.awaitTerminating("on-b")
	c.wantRunning("on-a")
	c.removePod("on-b")
	c.awaitBound("preemptor", "b")
	note("preemptor", "bound")
	return transcript
}

func outcomeOf(p *v1.Pod) string {
	if p.Spec.NodeName != "" {
		return "bound to " + p.Spec.NodeName
	}
	scheduled := condition(p, v1.PodScheduled)
	return scheduled.Reason + ": " + scheduled.Message
}

// describe leaves out what differs from run to run, and has fields that scheduling itself would not keep.
func (call *extenderCall) describe(names map[string]string) string {
	describePod := func(p *v1.Pod) string {
		return fmt.Sprint(p.Name, " ", p.Annotations, " with ", len(p.Spec.Volumes), " volumes, ", len(p.Spec.Containers[0].VolumeMounts), " mounts")
	}
	parts := []string{call.route, fmt.Sprint(call.keys), fmt.Sprint(call.nodeNames()), call.Node}
	if call.Pod != nil {
		parts = append(parts, describePod(call.Pod))
	}
	var details []string
	if call.Nodes != nil {
		for _, n := range call.Nodes.Items {
			details = append(details, fmt.Sprint(n.Name, " ", n.Annotations, " of ", n.Status.Capacity.Cpu(), " cpu"))
		}
	}
	for node, victims := range call.metaVictims() {
		for _, victim := range victims.Pods {
			details = append(details, fmt.Sprint(node, " loses ", names[victim.UID], ", breaking ", victims.NumPDBViolations))
		}
	}
	for victims := range maps.Values(call.NodeNameToVictims) {
		details = append(details, describePod(victims.Pods[0]))
	}
	return strings.Join(append(parts, slices.Sorted(slices.Values(details))...), " | ")
}

func (c *cluster) awaitCalls(x *extenderServer, route string, count int) {
	c.Helper()
	c.eventually(func() error {
		if got := x.podsSentTo(route); len(got) != count {
			return fmt.Errorf("%s was called for %v, want %d calls", route, got, count)
		}
		return nil
	})
}

// The extender is like HAMi: its filter picks one node, writes that on the pod, and must not overlap with itself.
func TestASlowExtenderHoldsUpOnlyItsOwnPods(t *testing.T) {
	x, c := startExtenders(t), newCluster(t)
	c.addNode("a", "4")
	c.addNode("b", "3")
	c.addNode("c", "1")
	urgent := c.priority(10)
	answer := make(chan struct{})
	var asked atomic.Int32
	x.script(on("gpu/filter", func(w http.ResponseWriter, call *extenderCall) {
		if asked.Add(1) > 1 {
			t.Error("two filter calls overlap")
		}
		defer asked.Add(-1)
		select {
		case <-answer:
		case <-call.ctx.Done():
			return
		}
		node := call.nodeNames()[0]
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.com/node": %q}}}`, node)
		if _, err := c.pods.Patch(c.ctx, call.podName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			t.Error(err)
		}
		fmt.Fprintf(w, `{"nodeNames": [%q]}`, node)
	}))
	c.startWithConfig("extenders:\n" +
		extenderSettings(x.plain.URL, "gpu", "nodeCacheCapable: true, httpTimeout: 5m", "filter") +
		extenderSettings(x.plain.URL, "disk", "nodeCacheCapable: true", "filter"))

	c.addPod("first", "1", managedBy("gpu"), urgent)
	c.awaitCalls(x, "gpu/filter", 1)
	c.addPod("humble", "1", managedBy("gpu"))
	c.addPod("urgent", "2", managedBy("gpu"), urgent)
	// This takes the node that the extender is about to pick.
	c.addPod("unmanaged", "4", urgent)
	c.awaitBound("unmanaged", "a")
	c.addPod("other-extender", "0", managedBy("disk"), selecting(v1.LabelHostname, "c"))
	c.awaitBound("other-extender", "c")

	close(answer)
	for name, node := range map[string]string{"first": "b", "urgent": "b", "humble": "c"} {
		if c.awaitBound(name, node); c.pod(name).Annotations["example.com/node"] != node {
			t.Errorf("pod %s is on %s, and the extender wrote %v", name, node, c.pod(name).Annotations)
		}
	}
	if got, want := x.podsSentTo("gpu/filter"), []string{"first", "first", "urgent", "humble"}; !slices.Equal(got, want) {
		t.Errorf("the filter was asked about %v, want %v", got, want)
	}
}

func TestAHangingBinderHasAWindowOfItsOwn(t *testing.T) {
	const window = 64
	x, c := startExtenders(t), newCluster(t)
	c.addNode("a", "1")
	x.script(on("gpu/bind", hanging))
	for i := range window + 1 {
		c.addPod(fmt.Sprint("managed-", i), "0", managedBy("gpu"))
	}
	b := c.startWithConfig("extenders:\n" + extenderSettings(x.plain.URL, "gpu", "httpTimeout: 5m", "bind"))
	c.awaitCalls(x, "gpu/bind", window)
	c.addPod("unmanaged", "1")
	c.awaitBound("unmanaged", "a")
	b.awaitMetric(reservations, window)
}

func TestRoomIsKeptForABindingThatTimedOut(t *testing.T) {
	x, c := startExtenders(t), newCluster(t)
	c.addNode("a", "1")
	timedOut := make(chan *extenderCall, 8)
	x.script(on("gpu/bind", func(w http.ResponseWriter, call *extenderCall) {
		hanging(w, call)
		timedOut <- call
	}))
	c.startWithConfig("extenders:\n" + extenderSettings(x.plain.URL, "gpu", "httpTimeout: 1500ms", "bind"))
	c.addPod("late", "1", managedBy("gpu"))
	c.awaitCalls(x, "gpu/bind", 1)
	call := <-timedOut
	c.addPod("rival", "1")
	c.awaitUnschedulable("rival", "Insufficient cpu")
	c.must(bindAsAsked(call))
	c.awaitEvent("late", "Scheduled", "to a")
	c.awaitUnschedulable("rival", "Insufficient cpu")
}

func TestBerthBindsWhenAnIgnorableBinderFails(t *testing.T) {
	x, c := startExtenders(t), newCluster(t)
	c.addNode("a", "1")
	x.script(on("gpu/bind", failing))
	b := c.startWithConfig("extenders:\n" + extenderSettings(x.plain.URL, "gpu", "ignorable: true", "bind"))
	c.addPod("managed", "1", managedBy("gpu"))
	c.awaitBound("managed", "a")
	b.awaitLog("/gpu/bind, code 500")
}
