package survive_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestWhatTheLossOfZoneADoes(t *testing.T) {
	const (
		inA      = "nodeSelector: {topology.kubernetes.io/zone: a}"
		prefersA = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}}]}}"
	)
	pair := simtest.Workload("Deployment", "web", "2", "replicas: 2", "")
	for _, test := range []struct {
		name      string
		documents []string
		drain     bool
		unknown   bool
		want      []survive.Impact
	}{
		{name: "a pod in each zone", documents: []string{pair}},
		{name: "a DaemonSet goes with its node", documents: []string{simtest.Workload("DaemonSet", "web", "1", "", inA)}},
		{name: "what never ran is not judged", documents: []string{simtest.Workload("Deployment", "web", simtest.TooBig, "", "")}, unknown: true},
		{name: "the only pod is replaced", documents: []string{simtest.Workload("Deployment", "web", "1", "", prefersA)},
			want: []survive.Impact{{Wanted: 1, Lowest: 0, Final: 1, Interrupted: true, Severity: survive.Interrupted}}},
		{name: "the replacement has nowhere to go", documents: []string{simtest.Workload("Deployment", "web", "1", "", inA)},
			want: []survive.Impact{{Wanted: 1, EndsShort: true, Severity: survive.Outage}}},
		{name: "nothing replaces a bare pod", documents: []string{simtest.Pod("web", "1", prefersA)}, drain: true,
			want: []survive.Impact{{Wanted: 1, EndsShort: true, Severity: survive.Outage}}},
		{name: "a loss breaks a budget", documents: []string{pair, simtest.Budget("web", "minAvailable: 2")},
			want: []survive.Impact{{Wanted: 2, Lowest: 1, Final: 2, BudgetBroken: true, Severity: survive.Budget}}},
		{name: "a drain waits for it", documents: []string{pair, simtest.Budget("web", "minAvailable: 2")}, drain: true,
			want: []survive.Impact{{Wanted: 2, Lowest: 2, Final: 2, HoldsUpDrain: true, Severity: survive.Outage}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, append(test.documents, simtest.Nodes("a", 1), simtest.Nodes("b", 1))...)
			before := c.Dump()
			result, err := survive.Run(t.Context(), c.Cluster, survive.Options{By: v1.LabelTopologyZone, Drain: test.drain})
			if err != nil {
				t.Fatal(err)
			}
			ignored := cmpopts.IgnoreFields(survive.Impact{}, "Workload", "Namespace", "Message")
			if diff := cmp.Diff(test.want, result.Domains[0].Workloads, ignored, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			simtest.Equal(t, result.Verdict, trial.VerdictOf(test.want != nil, test.unknown))
			simtest.Equal(t, c.Dump(), before)
		})
	}
}

func TestEachDomainHasItsOwnStepAndVerdict(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Nodes("b", 1), simtest.Nodes("c", 1), simtest.Pod("bare", "1", "nodeName: b1"))
	c.Must("label node c1 topology.kubernetes.io/zone-")
	result, err := survive.Run(t.Context(), c.Cluster, survive.Options{By: v1.LabelTopologyZone})
	if err != nil {
		t.Fatal(err)
	}
	want := survive.Result{Verdict: trial.No, By: v1.LabelTopologyZone, Unlabelled: 1, Domains: []survive.Domain{
		{Value: "a", Nodes: 2, Step: "lose nodes -l topology.kubernetes.io/zone=a", Verdict: trial.Yes, Survives: new(true)},
		{Value: "b", Nodes: 1, Step: "lose nodes b1", Verdict: trial.No, Survives: new(false), Severity: survive.Outage},
	}}
	if diff := cmp.Diff(want, result, cmpopts.IgnoreFields(survive.Domain{}, "Workloads"), cmpopts.IgnoreUnexported(survive.Domain{}), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheSchedulerIsQuotedWithoutPreemption(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Nodes("b", 1), simtest.Workload("Deployment", "web", "3", "replicas: 2", ""))
	result, err := survive.Run(t.Context(), c.Cluster, survive.Options{By: v1.LabelTopologyZone, Drain: true})
	if err != nil {
		t.Fatal(err)
	}
	simtest.Equal(t, result.Domains[0].Workloads[0].Message,
		"ends with 1 of 2: its replacement is Pending: 0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable.")
}
