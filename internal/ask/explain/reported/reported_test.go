package reported_test

import (
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/reported"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// object reads "Kind: {fields}".
func object(t *testing.T, text string) kinds.Object {
	t.Helper()
	kind, fields, _ := strings.Cut(text, ": ")
	obj := kinds.Named(kind).New()
	if err := yaml.UnmarshalStrict([]byte(fields), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func unscheduled(spec, message string) string {
	return `Pod: {metadata: {name: app, uid: app}, spec: {` + spec + `}, status: {conditions: [{type: PodScheduled, status: "False", message: "` + message + `"}]}}`
}

func TestWhatAClusterReports(t *testing.T) {
	const (
		withClaim = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
		tooFull   = "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod."
		claim     = "PersistentVolumeClaim: {metadata: {name: data, uid: data}}"
		set       = "StatefulSet: {metadata: {name: app, uid: set}}"
		running   = "Pod: {metadata: {name: app-0, ownerReferences: [{kind: StatefulSet, name: app, uid: set, controller: true}]}, spec: {nodeName: a}, status: {phase: Running}}"
	)
	refused := v1.Event{InvolvedObject: v1.ObjectReference{UID: "set"}, Reason: "FailedCreate", Message: `create Pod app-0 failed: pods "app-0" is forbidden: no entry`}
	for name, test := range map[string]struct {
		objects  []string
		event    v1.Event
		unlisted *kinds.Kind
		outcome  problem.Outcome
		want     []string // the cause, and then the details
	}{
		"the reason of most nodes leads": {
			objects: []string{unscheduled("", "0/9 nodes are available: 1 node(s) had untolerated taint {a.b/c: d}, 2 node(s) didn't match pod anti-affinity rules, "+
				"6 node(s) didn't match Pod's node affinity/selector. no new claims to deallocate, preemption: 0/9 nodes are available: 9 Preemption is not helpful for scheduling.")},
			outcome: problem.Pending,
			want: []string{
				"The scheduler reports that no node of 9 takes the pod: 6 node(s) didn't match Pod's node affinity/selector, 2 node(s) didn't match pod anti-affinity rules.",
				"Also: 1 node(s) had untolerated taint {a.b/c: d}.",
			},
		},
		"another scheduler's words are quoted": {
			objects: []string{unscheduled("", "pod group is not ready")}, outcome: problem.Pending,
			want: []string{"The scheduler has not placed the pod: pod group is not ready."},
		},
		"a claim that waits for its pod is no cause": {
			objects: []string{unscheduled(withClaim, tooFull), claim}, outcome: problem.Pending,
			event: v1.Event{InvolvedObject: v1.ObjectReference{UID: "data"}, Reason: "WaitForFirstConsumer"},
			want:  []string{"The scheduler reports that no node of 2 takes the pod: 2 Insufficient cpu."},
		},
		"a claim that cannot be listed is not missing": {
			objects: []string{unscheduled(withClaim, tooFull)}, unlisted: kinds.PersistentVolumeClaim, outcome: problem.Pending,
			want: []string{"The scheduler reports that no node of 2 takes the pod: 2 Insufficient cpu."},
		},
		"a refusal counts while pods are missing": {
			objects: []string{set}, event: refused, outcome: problem.NotCreated,
			want: []string{"The API server refuses the pods of StatefulSet app: no entry."},
		},
		"and not afterwards": {
			objects: []string{set, running}, event: refused, outcome: problem.Scheduled,
			want: []string{"StatefulSet app runs 1 pod on a, and berth may not read enough to tell why there."},
		},
		"missing pods with no word of why": {
			objects: []string{set}, outcome: problem.Stalled,
			want: []string{"StatefulSet app has 0 of its 1 pod, and nothing that berth may read says why."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			input := reported.Input{Unlisted: []*kinds.Kind{test.unlisted}, Events: func(string) []v1.Event { return []v1.Event{test.event} }}
			for _, text := range test.objects {
				input.Objects = append(input.Objects, object(t, text))
			}
			d, _ := reported.New(input).Explain(kube.Ref{Name: "app"})
			if got := append([]string{d.Cause}, d.Details...); d.Outcome != test.outcome || !slices.Equal(got, test.want) {
				t.Errorf("got %s %q\nwant %s %q", d.Outcome, got, test.outcome, test.want)
			}
		})
	}
}
