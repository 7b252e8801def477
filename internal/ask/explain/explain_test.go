package explain_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

var web = kube.Ref{Kind: "Deployment", Namespace: "default", Name: "web"}

func deployment(cpu, spec, podSpec string) string {
	return simtest.Workload("Deployment", "web", cpu, spec, podSpec)
}

// explainOne returns the diagnosis of the one thing that is stuck, and checks that the cluster is left as it was.
func explainOne(t *testing.T, c simtest.Cluster, options explain.Options) explain.Diagnosis {
	t.Helper()
	before := c.Dump()
	stuck, err := explain.New(c.Cluster, options).Stuck(t.Context(), explain.All)
	if err != nil || len(stuck) != 1 {
		t.Fatalf("got %v and %+v, want one diagnosis", err, stuck)
	}
	simtest.Equal(t, c.Dump(), before)
	return stuck[0]
}

// wantCauseAndActions demands a piece of the cause, and the actions of all the fixes in order.
func wantCauseAndActions(t *testing.T, d explain.Diagnosis, piece string, want []fix.Action) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(d.Cause, d.Details), piece) {
		t.Errorf("the cause is %q %q, want %q in it", d.Cause, d.Details, piece)
	}
	var got []fix.Action
	for _, f := range d.Fixes {
		got = append(got, f.Actions...)
	}
	simtest.Equal(t, got, want)
}

func TestCausesAndFirstFixes(t *testing.T) {
	const onePerNode = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	type (
		blockers = []engine.BlockerKind
		actions  = []fix.Action
	)
	small := deployment("1", "replicas: 0", "")
	for _, test := range []struct {
		name             string
		documents, steps []string
		outcome          problem.Outcome
		kind             cause.Kind
		blockers         blockers
		first            actions
	}{
		{"too large", []string{deployment("5", "", "")}, nil,
			problem.Pending, cause.Scheduler, blockers{engine.NodeTooSmall}, actions{fix.LowerRequest}},
		{"a cordon and a taint", []string{small}, []string{"cordon a1", "taint node a2 team=red:NoSchedule", "scale deploy/web --replicas=1"},
			problem.Pending, cause.Scheduler, blockers{engine.Cordoned, engine.UntoleratedTaint}, actions{rules.Uncordon}},
		{"two obstacles on each node", []string{deployment("1", "", "nodeSelector: {disk: SSD}")}, []string{"cordon a1 a2", "label node a1 a2 disk=ssd"},
			problem.Pending, cause.Scheduler, blockers{engine.NodeSelectorLabel}, actions{rules.CorrectRequirement, rules.Uncordon}},
		{"more pods than nodes", []string{deployment("1", "replicas: 3", onePerNode)}, nil,
			problem.Pending, cause.Scheduler, blockers{engine.AntiAffinityOwn}, actions{candidates.AddNodes}},
		{"a rollout with no room to surge", []string{deployment("1", "replicas: 2", onePerNode)}, []string{"rollout restart deploy/web"},
			problem.Pending, cause.Scheduler, blockers{engine.AntiAffinityOwn}, actions{candidates.RaiseMaxUnavailable}},
		{"a missing claim", []string{simtest.StorageClass("Immediate"), deployment("1", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")}, nil,
			problem.Pending, cause.Scheduler, blockers{engine.ClaimUnusable}, actions{rules.CreateClaim}},
		{"a kubelet's rejection", []string{simtest.Pod("web", "1", "nodeName: a1, nodeSelector: {kubernetes.io/hostname: a2}")}, nil,
			problem.Outcome(sim.PodRejected), cause.Kubelet, blockers{engine.NodeSelectorLabel}, actions{candidates.DropNodeName}},
		{"a quota", []string{simtest.Quota("pods: 1"), deployment("1", "replicas: 2", "")}, nil,
			problem.NotCreated, cause.Quota, nil, actions{candidates.RaiseQuota}},
		{"a misspelt class", []string{simtest.UrgentClass, deployment("1", "", "priorityClassName: urgnt")}, nil,
			problem.NotCreated, cause.Admission, nil, actions{candidates.CorrectClass}},
		{"a drain without its flag", []string{simtest.Workload("DaemonSet", "web", "1", "", "")}, []string{"drain a1"},
			problem.StepRefused, cause.Step, nil, actions{candidates.AddDrainFlag}},
		{"a budget", []string{deployment("1", "replicas: 2", ""), simtest.Budget("web", "minAvailable: 2")}, []string{"drain a1"},
			problem.NotEvicted, cause.Budget, nil, actions{candidates.AddReplica}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, append(test.documents, simtest.Nodes("a", 2))...)
			c.Try(test.steps...)
			d := explainOne(t, c, explain.Options{})
			simtest.Equal(t, d.Outcome, test.outcome)
			simtest.Equal(t, d.Reason.Kind, test.kind)
			simtest.Equal(t, d.Reason.Blockers, test.blockers)
			if len(d.Fixes) == 0 {
				t.Fatalf("no fix; tried %q", d.Tried)
			}
			simtest.Equal(t, d.Fixes[0].Actions, test.first)
		})
	}
}

func TestAFixIsAsMildAsWorks(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 4), deployment("3", "replicas: 0", ""))
	c.Must("cordon a1 a2 a3 a4", "scale deploy/web --replicas=2")
	d := explainOne(t, c, explain.Options{Options: search.Options{KubectlFlags: []string{"--context=prod"}}})
	simtest.Equal(t, d.Fixes[0].Steps, []fix.Command{{Verb: "uncordon", Names: []string{"a1", "a2"}, Connection: []string{"--context=prod"}}})
	c.Must(d.Fixes[0].Steps[0].String())
	c.WantStates("Deployment/web 2/2")
}

func TestNoFixUncordonsTheNodeThatIsBeingDrained(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), deployment("1", "replicas: 2", ""), simtest.Budget("web", "maxUnavailable: 1"))
	refusal := c.Try("drain a1").Refusals[0]
	var got []fix.Action
	for _, candidate := range candidates.For(problem.NewFinder(c.Cluster).OfRefusal("drain a1", refusal)) {
		got = append(got, candidate.Action)
	}
	simtest.Equal(t, got, []fix.Action{candidates.DrainAgain, candidates.AddNodes, candidates.LoosenBudget})
}

func TestABarePodIsFixedInItsManifest(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Pod("web", "5", ""))
	if f := explainOne(t, c, explain.Options{}).Fixes[0]; !f.Replaces || f.Diff == "" || len(f.Steps) > 0 {
		t.Errorf("got %+v, want a diff of its manifest and no command", f)
	}
}

func TestOnlyTheFirstDiagnosesGetFixes(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), deployment("5", "", ""), simtest.Workload("Deployment", "api", "5", "", ""))
	stuck, err := explain.New(c.Cluster, explain.Options{}).Stuck(t.Context(), 1)
	if err != nil || len(stuck) != 2 || len(stuck[0].Fixes) == 0 || len(stuck[1].Fixes) > 0 || stuck[1].Ref != web {
		t.Errorf("got %v and %+v, want fixes for api and none for web", err, stuck)
	}
}

func TestACancelledSearchRollsBack(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), deployment("5", "", ""))
	before := c.Dump()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := explain.New(c.Cluster, explain.Options{}).Explain(ctx, web); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	simtest.Equal(t, c.Dump(), before)
}

func TestARunningPodGetsItsScores(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Pod("other", "2", "nodeName: a1"), deployment("1", "", ""))
	d, err := explain.New(c.Cluster, explain.Options{}).Explain(t.Context(), web)
	if err != nil {
		t.Fatal(err)
	}
	if choice := d.Choice; d.Outcome != problem.Scheduled || d.Node != "a2" || !choice.Today || choice.RunnerUp != "a1" || choice.DecidedBy != engine.NodeResourcesFit {
		t.Errorf("got %s on %s, and %+v", d.Outcome, d.Node, choice)
	}
}

func TestAnAntiAffinityNamesNamespacesBesideThePodsOwn(t *testing.T) {
	for scope, want := range map[string]string{
		"":                                  "allows no app=web on",
		"namespaces: [default]":             "allows no app=web on",
		"namespaces: [default, zoo]":        "in namespace default or zoo on",
		"namespaces: [default-eu, default]": "in namespace default-eu or default on",
		"namespaces: [default], namespaceSelector: {}": "in namespace default or any namespace on",
	} {
		term := simtest.Fields("topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}", scope)
		affinity := "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + term + "}]}}"
		c := simtest.Load(t, simtest.Nodes("a", 1), deployment("1", "replicas: 2", affinity))
		if got := explainOne(t, c, explain.Options{}).Reason.Clause; !strings.Contains(got, want) {
			t.Errorf("with %q: got %q, want %q in it", scope, got, want)
		}
	}
}
