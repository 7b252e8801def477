package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// newEngine returns an engine with nodes node1, node2, … of 4 cpu each.
func newEngine(seed uint64, nodes int) *engine.Engine {
	return withNodes(engine.New(engine.Options{Seed: seed, Profiles: []engine.Profile{engine.DefaultProfile(corev1.DefaultSchedulerName)}}), nodes)
}

func withNodes(e *engine.Engine, nodes int) *engine.Engine {
	for i := range nodes {
		name := fmt.Sprint("node", i+1)
		e.Set(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110")}},
		})
	}
	return e
}

func pod(t *testing.T, name, spec string) *corev1.Pod {
	t.Helper()
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return p
}

const threeCPUs = "containers: [{name: c, resources: {requests: {cpu: 3}}}]\n"

func TestWhatCannotBeJudgedIsReported(t *testing.T) {
	tests := []struct {
		spec    string
		outcome engine.Outcome
		says    string
	}{
		{"schedulerName: volcano", engine.Unsupported, `the scheduler "volcano"`},
		{"resourceClaims: [{name: gpu, resourceClaimName: one}]", engine.NotEnqueued, "resource claim one does not exist"},
		{"schedulingGroup: {podGroupName: gang}", engine.Unsupported, "pod group"},
		{"containers: [{name: c, resources: {requests: {example.com/gpu: 1}}}]", engine.Unschedulable, "1 cannot allocate all claims"},
		{"containers: [{name: c, resources: {requests: {deviceclass.resource.kubernetes.io/nics: 1}}}]", engine.Unschedulable, "1 Insufficient deviceclass"},
		{"topologySpreadConstraints: [{labelSelector: {matchLabels: {app: 'no spaces'}}}]", engine.Unsupported, "not valid"},
		{"schedulingGates: [{name: one}, {name: two}]", engine.Gated, "waiting for scheduling gates: [one two]"},
		{"containers: [{name: c, resources: {requests: {example.com/gpu: 0}}}]", engine.Fits, ""},
		{"containers: [{name: c, resources: {requests: {example.com/fpga: 1}}}]", engine.Unschedulable, "1 Insufficient example.com/fpga"},
	}
	e := newEngine(0, 1)
	e.Set(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: ptr.To("example.com/gpu")}})
	for _, test := range tests {
		if d := e.Schedule(e.AddPod(pod(t, "p", test.spec))); d.Outcome != test.outcome || !strings.Contains(d.Message(), test.says) {
			t.Errorf("%s: %s %q, want %s with %q", test.spec, d.Outcome, d.Message(), test.outcome, test.says)
		}
	}
}

func TestAnEmptyNarrowingComesBeforeAMissingClaim(t *testing.T) {
	e := newEngine(0, 2)
	p := e.AddPod(pod(t, "p", `
nodeName: node1
volumes: [{name: v, persistentVolumeClaim: {claimName: missing}}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchFields: [{key: metadata.name, operator: In, values: [node2]}]}]}}}`))
	if got, want := e.Schedule(p).Message(), "0/2 nodes are available: node(s) didn't satisfy plugin(s) [NodeAffinity NodeName] simultaneously."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPreferenceThatCannotBeParsedFailsWhereItIsFirstRead(t *testing.T) {
	const spec = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 1, preference: {matchExpressions: [{key: size, operator: Gt, values: [many]}]}}]}}`
	for _, test := range []struct {
		preScore bool
		score    string
		outcome  engine.Outcome
		says     string
	}{
		{true, engine.ImageLocality, engine.Failed, "running PreScore plugin"},
		{false, engine.NodeAffinity, engine.Failed, "running Score plugins"},
		{false, engine.ImageLocality, engine.Fits, ""},
	} {
		profile := engine.DefaultProfile(corev1.DefaultSchedulerName)
		if profile.Scores = []engine.Weight{{Name: test.score, Weight: 1}}; !test.preScore {
			profile.PreScores = nil
		}
		e := withNodes(engine.New(engine.Options{Profiles: []engine.Profile{profile}}), 2)
		if d := e.Schedule(e.AddPod(pod(t, "p", spec))); d.Outcome != test.outcome || !strings.HasPrefix(d.Message(), test.says) {
			t.Errorf("%+v: got %s %q", test, d.Outcome, d.Message())
		}
	}
}

func TestAReservationOutlastsAStaleUpdate(t *testing.T) {
	e := newEngine(0, 1)
	first, second := e.AddPod(pod(t, "first", threeCPUs)), e.AddPod(pod(t, "second", threeCPUs))
	expect := func(when string, want engine.Outcome) {
		t.Helper()
		if d := e.Schedule(second); d.Outcome != want {
			t.Errorf("%s: the second pod is %s, want %s", when, d.Outcome, want)
		}
	}
	e.ReserveNode(first, "node1")
	relabelled := first.Object().DeepCopy()
	relabelled.Labels = map[string]string{"new": "label"}
	e.UpdatePod(first, relabelled)
	expect("reserved, then updated", engine.Unschedulable)
	e.Release(first)
	expect("released", engine.Fits)

	bound := pod(t, "first", threeCPUs+"nodeName: node1")
	e.UpdatePod(first, bound)
	e.Release(first)
	expect("bound, which Release cannot undo", engine.Unschedulable)
	finished := bound.DeepCopy()
	finished.Status.Phase = corev1.PodSucceeded
	e.UpdatePod(first, finished)
	expect("finished", engine.Fits)
	e.UpdatePod(first, bound)
	e.UpdatePod(first, relabelled)
	expect("rolled back to pending", engine.Fits)
}

func TestANominationDisplacesLesserOnes(t *testing.T) {
	e := newEngine(0, 1)
	low, high := e.AddPod(pod(t, "low", threeCPUs)), e.AddPod(pod(t, "high", threeCPUs+"priority: 10"))
	e.Nominate(low, "node1")
	if displaced := e.Nominate(high, "node1"); len(displaced) != 1 || displaced[0] != low || low.NominatedNodeName() != "" {
		t.Errorf("displaced %v, and low is nominated to %q", displaced, low.NominatedNodeName())
	}
	if d := e.Schedule(low); d.Outcome != engine.Unschedulable {
		t.Errorf("low is %s, although high holds the room", d.Outcome)
	}
}

func TestTiesFallEvenlyAndByTheSeed(t *testing.T) {
	const nodes, pods = 4, 2000
	one, same, other := newEngine(1, nodes), newEngine(1, nodes), newEngine(2, nodes)
	chosen, differ := map[string]int{}, 0
	for i := range pods {
		p := pod(t, fmt.Sprint("web-", i), threeCPUs)
		node := one.Schedule(one.AddPod(p)).Node
		if again := same.Schedule(same.AddPod(p)).Node; again != node {
			t.Fatalf("the same seed gave %s and %s", node, again)
		}
		if chosen[node]++; other.Schedule(other.AddPod(p)).Node != node {
			differ++
		}
	}
	for node, count := range chosen {
		if len(chosen) != nodes || count < pods/nodes*8/10 {
			t.Errorf("%s won %d ties of %v", node, count, chosen)
		}
	}
	if differ < pods/2 {
		t.Errorf("another seed changed only %d of %d choices", differ, pods)
	}
}

func TestPodsAreNeverChanged(t *testing.T) {
	p := pod(t, "p", "containers: [{name: c}]\noverhead: {memory: 1Gi}\nresources: {requests: {memory: 1.5Gi}}")
	newEngine(0, 1).AddPod(p)
	if got := p.Spec.Resources.Requests.Memory().Value(); got != 3<<29 {
		t.Errorf("the pod's request of 1.5Gi became %d", got)
	}
}

func TestEverNewShapesLeaveNothingBehind(t *testing.T) {
	e := newEngine(0, 3)
	const antiAffinity = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}"
	e.AddPod(pod(t, "guard", fmt.Sprintf(antiAffinity, "shunned")+"\nnodeName: node1"))
	template := pod(t, "p", fmt.Sprintf(antiAffinity, "x"))
	for i := range 20000 {
		p := template.DeepCopy()
		p.Name, p.Labels = fmt.Sprint("p", i), map[string]string{"app": "shunned", "id": fmt.Sprint(i)}
		p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels = map[string]string{"id": fmt.Sprint(i)}
		handle := e.AddPod(p)
		d := e.Schedule(handle)
		if d.Feasible != 2 || d.Node == "node1" {
			t.Fatalf("pod %d fits %d nodes and goes to %q: the guard is forgotten", i, d.Feasible, d.Node)
		}
		e.ReserveNode(handle, d.Node)
		e.RemovePod(handle)
	}
	if kept := e.CatalogSize(); kept > 5000 {
		t.Errorf("the catalog still holds %d entries for one pod", kept)
	}
	if err := e.CheckInvariants(); err != nil {
		t.Error(err)
	}
}

func TestChooseScoresOnlyTheNodesThatAreLeft(t *testing.T) {
	e := newEngine(0, 3)
	for i, cpu := range []string{"2", "1"} {
		e.AddPod(pod(t, fmt.Sprint("running", i), fmt.Sprintf("nodeName: node%d\ncontainers: [{name: c, resources: {requests: {cpu: %s}}}]", i+1, cpu)))
	}
	p := e.AddPod(pod(t, "p", "containers: [{name: c}]"))
	for _, test := range []struct {
		dropped []string
		want    string
	}{{nil, "node3"}, {[]string{"node3"}, "node2"}, {[]string{"node2", "node3"}, "node1"}} {
		nodes, _ := e.Filter(p)
		nodes.DeleteFunc(func(n *corev1.Node) bool { return slices.Contains(test.dropped, n.Name) })
		if d := e.Choose(nodes); d.Node != test.want || d.Feasible != 3-len(test.dropped) {
			t.Errorf("without %v, chose %s of %d, want %s", test.dropped, d.Node, d.Feasible, test.want)
		}
	}
}
