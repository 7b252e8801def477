package sim

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A world is a cluster under test, with shorthands that fail the test on an error.
type world struct {
	*Cluster
	t testing.TB
}

func testOptions() Options {
	return Options{Engine: engine.Options{Profiles: []engine.Profile{engine.DefaultProfile(v1.DefaultSchedulerName)}}}
}

func read(t testing.TB, documents ...string) []*manifest.Object {
	t.Helper()
	input, err := manifest.Read(context.Background(), manifest.Options{
		Files: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n")),
	})
	if err != nil {
		t.Fatal(err)
	}
	return input.Objects
}

func load(t testing.TB, documents ...string) world {
	t.Helper()
	w := world{New(testOptions()), t}
	if _, err := w.Load(context.Background(), read(t, documents...)); err != nil {
		t.Fatal(err)
	}
	return w
}

func parse(t testing.TB, line string) *step.Step {
	t.Helper()
	s, err := step.Parse(context.Background(), line, step.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// try runs steps that may be refused, and returns the result of the last.
func (w world) try(lines ...string) (result Result) {
	w.t.Helper()
	for _, line := range lines {
		var err error
		if result, err = w.Run(context.Background(), parse(w.t, line)); err != nil {
			w.t.Fatalf("%s: %v", line, err)
		}
	}
	return result
}

func (w world) run(lines ...string) (result Result) {
	w.t.Helper()
	for _, line := range lines {
		if result = w.try(line); len(result.Refusals) > 0 {
			w.t.Fatalf("%s: %v", line, result.Refusals)
		}
	}
	return result
}

func applyStep(t testing.TB, documents ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "applied.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return "apply -f " + path
}

func (w world) apply(documents ...string) Result {
	w.t.Helper()
	return w.run(applyStep(w.t, documents...))
}

// dump returns the cluster's objects of some kinds, or of all, as a List.
func (w world) dump(only ...*kinds.Kind) string {
	w.t.Helper()
	var text strings.Builder
	err := manifest.WriteList(&text, manifest.YAML, func(yield func(kinds.Object) bool) {
		for obj := range w.Objects() {
			if (len(only) == 0 || slices.Contains(only, kinds.Of(obj))) && !yield(obj) {
				return
			}
		}
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return text.String()
}

// wantStates compares every workload's "Kind/name running/wanted", with "+n" for waiting pods.
func (w world) wantStates(want ...string) {
	w.t.Helper()
	var got []string
	for _, workload := range w.Workloads() {
		state := fmt.Sprintf("%s %d/%d", workload.Ref, workload.Running, workload.Wanted)
		if workload.Waiting > 0 {
			state += fmt.Sprintf("+%d", workload.Waiting)
		}
		got = append(got, state)
	}
	equal(w.t, got, want)
}

// wantFindings compares the findings, each as a kind and a piece of its message.
func (w world) wantFindings(want ...string) {
	w.t.Helper()
	var got []string
	for i, f := range w.Findings() {
		text := fmt.Sprintf("%s: %s", f.Kind, f.Message)
		if i < len(want) {
			if kind, piece, _ := strings.Cut(want[i], ": "); kind == string(f.Kind) && strings.Contains(f.Message, piece) {
				text = want[i]
			}
		}
		got = append(got, text)
	}
	equal(w.t, got, want)
}

func (w world) podNames() []string {
	var names []string
	for _, obj := range w.List(kinds.Pod, "") {
		names = append(names, obj.GetName())
	}
	return names
}

// setSizes returns the sizes of the ReplicaSets of Deployment web, oldest first.
func (w world) setSizes() []int {
	var sizes []int
	for _, set := range slices.SortedFunc(slices.Values(w.owners[w.Get(kinds.Deployment, "default", "web").GetUID()].children), bySetAge) {
		sizes = append(sizes, setSize(set))
	}
	return sizes
}

// timeline lists the decisions of one outcome as "subject@seconds".
func timeline(result Result, outcome Outcome, subject func(Decision) string) []string {
	var events []string
	for _, d := range result.Decisions {
		if d.Outcome == outcome {
			events = append(events, fmt.Sprintf("%s@%d", subject(d), int((d.At-result.Start).Seconds())))
		}
	}
	return events
}

func byPod(d Decision) string  { return d.Pod }
func byNode(d Decision) string { return d.Node }

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// nodes writes nodes of 4 cpu that are named after their zone: a1, a2 and so on.
func nodes(zone string, count int) string {
	var documents []string
	for i := range count {
		documents = append(documents, fmt.Sprintf(`apiVersion: v1
kind: Node
metadata: {name: %[1]s%[2]d, labels: {kubernetes.io/hostname: %[1]s%[2]d, topology.kubernetes.io/zone: %[1]s}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}`, zone, i+1))
	}
	return strings.Join(documents, "\n---\n")
}

// workloadYAML writes a workload whose one container requests some cpu. The extra fields of its
// spec and of its pods' spec are in flow style.
func workloadYAML(kind, name, cpu, spec, podSpec string) string {
	apiVersion, selector := "apps/v1", fmt.Sprintf("selector: {matchLabels: {app: %s}}", name)
	switch kind {
	case "Job":
		apiVersion, selector = "batch/v1", "restartPolicy: Never"
		podSpec, selector = joined(selector, podSpec), ""
	case "ReplicationController":
		apiVersion, selector = "v1", ""
	}
	template := fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%s}}", name, joined(containers(cpu), podSpec))
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {%s}", apiVersion, kind, name, joined(selector, template, spec))
}

func podYAML(name, cpu, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %[1]s, labels: {app: %[1]s}}\nspec: {%s}", name, joined(containers(cpu), spec))
}

func containers(cpu string) string {
	return fmt.Sprintf(`containers: [{name: main, image: nginx, resources: {requests: {cpu: "%s"}}}]`, cpu)
}

func joined(fields ...string) string {
	return strings.Join(slices.DeleteFunc(fields, func(field string) bool { return field == "" }), ", ")
}

func budgetYAML(app, demand string) string {
	return fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: %[1]s}\nspec: {selector: {matchLabels: {app: %[1]s}}, %s}", app, demand)
}

func quotaYAML(hard string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota}\nspec: {hard: {%s}}", hard)
}

func classYAML(mode string) string {
	return `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
volumeBindingMode: ` + mode
}

const (
	claimTemplate = `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`
	urgentClass   = "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: urgent}\nvalue: 1000"
)
