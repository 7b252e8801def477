package trial_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/step"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func ref(kind, name string) kube.Ref { return kube.Ref{Kind: kind, Namespace: "default", Name: name} }

func TestRollbackLeavesTheClusterAsItWas(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Workload("Deployment", "web", "1", "replicas: 4", ""))
	before := c.Dump()
	tr := trial.Begin(c.Cluster)
	if _, err := tr.Run(t.Context(), "drain a1", ""); err != nil {
		t.Fatal(err)
	}
	refusal := errors.New("not now")
	result, err := tr.Do(t.Context(), "refuse", func(step.Cluster) error { return refusal })
	if err != nil || !slices.Equal(result.Refusals, []error{refusal}) || len(tr.Results()) != 2 || c.Dump() == before {
		t.Fatalf("got %v, the refusals %v and %d results; want a changed cluster, one refusal and two results", err, result.Refusals, len(tr.Results()))
	}
	tr.Rollback()
	simtest.Equal(t, c.Dump(), before)
	simtest.Equal(t, len(c.Findings()), 0)
}

func TestHarmIsWhatWasNotWrongBefore(t *testing.T) {
	// a1 is full, and a2 has room for one more cpu.
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Pod("bare", "3", "nodeName: a2"),
		simtest.Workload("Deployment", "web", "4", "", ""), simtest.Workload("Deployment", "stuck", simtest.TooBig, "", ""))
	before := trial.Observe(c.Cluster)
	web, bare, stuck := ref("Deployment", "web"), ref("Pod", "bare"), ref("Deployment", "stuck")
	simtest.Equal(t, before.Shortfall, map[kube.Ref]int{stuck: 1})
	for _, test := range []struct {
		name   string
		steps  []string
		intent trial.Intent
		want   []kube.Ref
	}{
		{name: "a pod loses its node", steps: []string{"drain a1"}, want: []kube.Ref{web}},
		{name: "the subject is judged by the caller", steps: []string{"drain a1"}, intent: trial.Intent{Subject: web}},
		{name: "a later step mends it", steps: []string{"drain a1", "uncordon a1"}},
		{name: "a stuck pod is replaced by another", steps: []string{"delete pod -l app=stuck"}},
		{name: "more pods are stuck", steps: []string{"scale deploy/stuck --replicas=2"}, want: []kube.Ref{stuck}},
		{name: "a bare pod is gone", steps: []string{"delete pod bare"}, want: []kube.Ref{bare}},
		{name: "a bare pod is meant to go", steps: []string{"drain a2 --force"}, intent: trial.Intent{DeletesBarePods: true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			tr := trial.Begin(c.Cluster)
			defer tr.Rollback()
			for _, line := range test.steps {
				if result, err := tr.Run(t.Context(), line, ""); err != nil || len(result.Refusals) > 0 {
					t.Fatal(line, err, result.Refusals)
				}
			}
			simtest.Equal(t, tr.Harmed(before, test.intent), test.want)
		})
	}
}

func TestHarmThatMovesNoPodIsAFinding(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Quota("pods: 1"), simtest.Workload("Deployment", "web", "1", "", ""))
	before, tr := trial.Observe(c.Cluster), trial.Begin(c.Cluster)
	defer tr.Rollback()
	if _, err := tr.Run(t.Context(), "scale deploy/web --replicas=2", ""); err != nil {
		t.Fatal(err)
	}
	simtest.Equal(t, tr.Harmed(before, trial.Intent{}), nil)
	simtest.Equal(t, tr.NewlyStuck(before, trial.Intent{}), []kube.Ref{ref("Deployment", "web")})
}
