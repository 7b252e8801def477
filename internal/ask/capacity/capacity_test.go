package capacity_test

import (
	"cmp"
	"testing"

	"github.com/berth-sched/berth/internal/ask/capacity"
	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestCapacity(t *testing.T) {
	const onePerNode = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	web := simtest.Workload("Deployment", "web", "1", "", "")
	for _, test := range []struct {
		name      string
		documents []string
		more      int
		kind      cause.Kind
		blocker   engine.BlockerKind
	}{
		{"until the cpu runs out", []string{web}, 7, cause.Scheduler, engine.TooLittleFree},
		{"until a rule stops it", []string{simtest.Workload("StatefulSet", "web", "1", "", onePerNode)}, 1, cause.Scheduler, engine.AntiAffinityOwn},
		{"until a quota does", []string{simtest.Quota("pods: 3"), web}, 2, cause.Quota, ""},
		{"a bare pod grows by copies", []string{simtest.Pod("web", "2", "")}, 3, cause.Scheduler, engine.TooLittleFree},
		{"and so does a Job", []string{simtest.Quota("pods: 2"), simtest.Workload("Job", "web", "1", "", "")}, 1, cause.Quota, ""},
		{"it preempts no pod", []string{
			simtest.UrgentClass, simtest.Pod("minor", "4", ""), simtest.Workload("Deployment", "web", "2", "", "priorityClassName: urgent"),
		}, 1, cause.Scheduler, engine.TooLittleFree},
		{"one that is stuck has no room", []string{simtest.Workload("Deployment", "web", simtest.TooBig, "", "")}, 0, cause.Scheduler, engine.NodeTooSmall},
		{"a DaemonSet does not grow", []string{simtest.Workload("DaemonSet", "web", "1", "", "")}, 0, "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, append(test.documents, simtest.Nodes("a", 2))...)
			before := c.Dump()
			result, err := capacity.Of(t.Context(), c.Cluster, kube.Ref{Namespace: "default", Name: "web"})
			if err != nil {
				t.Fatal(err)
			}
			simtest.Equal(t, result.More, test.more)
			simtest.Equal(t, result.Reason.Kind, test.kind)
			simtest.Equal(t, cmp.Or(result.Reason.Blockers...), test.blocker)
			simtest.Equal(t, c.Dump(), before)
		})
	}
}

func TestTheNodeThatTakesMostComesFirst(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Nodes("b", 1), simtest.Pod("other", "3", "nodeName: a1"), simtest.Workload("Deployment", "web", "1", "replicas: 0", ""))
	result, err := capacity.Of(t.Context(), c.Cluster, kube.Ref{Kind: "Deployment", Namespace: "default", Name: "web"})
	if err != nil {
		t.Fatal(err)
	}
	simtest.Equal(t, result.Nodes, []capacity.Share{{Name: "b1", Zone: "b", More: 4}, {Name: "a1", Zone: "a", More: 1}})
}
