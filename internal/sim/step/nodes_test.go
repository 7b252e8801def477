package step_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func machine(name, instanceType, zone, cpu, moreLabels, taints string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {taints: [%s]}, status: {allocatable: {cpu: %s, memory: 16Gi, pods: 110}}}`,
		name, simtest.Fields("node.kubernetes.io/instance-type: "+instanceType, "topology.kubernetes.io/zone: "+zone, moreLabels), taints, cpu)
}

// pool has a small node in each of three zones. Large ones are sold in two of them.
func pool(t *testing.T, more ...string) simtest.Cluster {
	t.Helper()
	types := []string{machine("large-a", "large", "a", "8", "", ""), machine("large-b", "large", "b", "9", "", ""), machine("small-b", "small", "b", "4", "", "")}
	options := simtest.Options()
	var err error
	if options.NodeTypes, _, err = manifest.ReadNodeTypes(t.Context(), "-", strings.NewReader(strings.Join(types, "\n---\n"))); err != nil {
		t.Fatal(err)
	}
	for _, zone := range []string{"a", "b", "c"} {
		own := "pool: web, karpenter.k8s.aws/instance-size: s, topology.disk.example.com/zone: disk-" + zone
		more = append(more, machine(zone, "small", zone, "4", own, "{key: web, effect: PreferNoSchedule}"),
			`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: `+zone+`}, spec: {drivers: [{name: disk.example.com, nodeID: id}]}}`)
	}
	return simtest.LoadWith(t, options, more...)
}

// describe gives a node's cpu, the values of its labels by key, its taints, and whether it has a CSINode.
func describe(c simtest.Cluster, name string) string {
	node := c.Get(kinds.Node, "", name).(*v1.Node)
	words := []string{node.Status.Allocatable.Cpu().String()}
	for pair := range strings.SplitSeq(labels.Set(node.Labels).String(), ",") {
		if key, value, _ := strings.Cut(pair, "="); key != v1.LabelHostname {
			words = append(words, value)
		}
	}
	for _, taint := range node.Spec.Taints {
		words = append(words, "!"+taint.Key)
	}
	if c.Get(kinds.CSINode, "", name) != nil {
		words = append(words, "csi")
	}
	return strings.Join(words, " ")
}

func TestARollKeepsEachNodeInItsZoneAndPool(t *testing.T) {
	for _, like := range []string{"large-a", "large"} {
		c := pool(t)
		c.Must("roll nodes -l pool=web --surge 2 --like " + like)
		simtest.Equal(t, []string{describe(c, "a-1"), describe(c, "b-1"), describe(c, "c-1")},
			[]string{"8 amd64 linux large web disk-a a !web csi", "9 amd64 linux large web disk-b b !web csi", "8 amd64 linux large web disk-c c !web csi"})
		simtest.Equal(t, len(c.List(kinds.Node, "")), 3)
		simtest.Equal(t, strings.HasSuffix(strings.Join(c.Warnings(), "\n"), "--node-types lacks it: c"), true)
	}
}

func TestARollTakesOnlyTheMachineOfAnotherPoolsNode(t *testing.T) {
	c := pool(t, machine("db", "huge", "a", "32", "pool: db, role: db", "{key: db, effect: NoSchedule}"))
	c.Must("roll nodes b --surge 0 --like db")
	simtest.Equal(t, describe(c, "b-1"), "32 huge web disk-b b !web csi")
}

func TestOnlyASurgeGetsAFullNodePastItsBudget(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Workload("Deployment", "web", "2", "replicas: 4", ""), simtest.Budget("web", "maxUnavailable: 1"))
	start := c.Checkpoint()
	refusal := errors.Join(c.Try("roll nodes --all --surge 0").Refusals...)
	roll, isRoll := errors.AsType[*step.RollError](refusal)
	drain, isDrain := errors.AsType[*step.DrainError](refusal)
	if !isRoll || !isDrain || roll.Done != 0 || roll.Left != 2 || drain.Evictions[0].Budget != "web" {
		t.Fatalf("the refusal is %v", refusal)
	}
	c.Rollback(start)
	result := c.Must("roll nodes --all")
	c.WantStates("Deployment/web 4/4")
	simtest.Equal(t, result.Output, []string{"node/a1 replaced by a1-1, 2 pods evicted", "node/a2 replaced by a2-1, 2 pods evicted"})
}

func TestAddedNodesAreConsistent(t *testing.T) {
	for line, want := range map[string][2]string{
		"--like small-b":                                          {"small-b-1", "4 amd64 linux small disk-b b csi"},
		"--like large-a --taints gpu:NoSchedule":                  {"large-a-1", "8 amd64 linux large disk-a a !gpu csi"},
		"--like a --labels topology.kubernetes.io/zone=c":         {"a-1", "4 s small web disk-c c !web csi"},
		"--like a --labels topology.kubernetes.io/zone=new":       {"a-1", "4 s small web new !web csi"},
		"--like a --allocatable cpu=6 --taints web-,db:NoExecute": {"a-1", "6 s small web disk-a a !db csi"},
	} {
		c := pool(t)
		c.Must("add nodes 1 " + line)
		if got := describe(c, want[0]); got != want[1] {
			t.Errorf("%s: got %q, want %q", line, got, want[1])
		}
	}
}

func TestACordonedNodeGetsOnlyDaemons(t *testing.T) {
	c := pool(t, simtest.Workload("DaemonSet", "logs", "0", "", ""), simtest.Workload("Deployment", "big", "6", "", ""))
	c.Must("add nodes 1 --like large-a --cordoned")
	c.WantStates("Deployment/big 0/1+1", "DaemonSet/logs 4/4")
	c.Must("uncordon large-a-1")
	c.WantStates("Deployment/big 1/1", "DaemonSet/logs 4/4")
}

func TestAnUnknownModelIsRefusedWithAdvice(t *testing.T) {
	typed, untyped := pool(t), simtest.Load(t, simtest.Nodes("a", 1))
	for _, c := range []struct {
		cluster    simtest.Cluster
		line, want string
	}{
		{typed, "add nodes 1 --like larg-b", `did you mean "large-b"`},
		{typed, "add nodes 1 --like large", `did you mean "large-a", which has that instance type`},
		{untyped, "roll nodes a1 --like large-a", "give berth --node-types"},
	} {
		if got := fmt.Sprint(c.cluster.Try(c.line).Refusals); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
	}
}
