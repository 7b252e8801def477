// Package simtest lets a test load a simulated cluster from a few lines of YAML, run steps on it, and check it.
package simtest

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
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Cluster is a cluster under test, with shorthands that fail the test on an error.
type Cluster struct {
	*sim.Cluster
	t testing.TB
}

// Options are those of a plan with no flags.
func Options() sim.Options {
	return sim.Options{Engine: engine.Options{Profiles: []engine.Profile{engine.DefaultProfile(v1.DefaultSchedulerName)}}}
}

// Read decodes YAML documents.
func Read(t testing.TB, documents ...string) []*manifest.Object {
	t.Helper()
	input, err := manifest.Read(context.Background(), manifest.Options{
		Files: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n")),
	})
	if err != nil {
		t.Fatal(err)
	}
	return input.Objects
}

// Load returns a cluster that has settled with these YAML documents.
func Load(t testing.TB, documents ...string) Cluster {
	t.Helper()
	return LoadWith(t, Options(), documents...)
}

// LoadWith is Load with other options.
func LoadWith(t testing.TB, options sim.Options, documents ...string) Cluster {
	t.Helper()
	c := Cluster{sim.New(options), t}
	if _, err := c.Load(context.Background(), Read(t, documents...)); err != nil {
		t.Fatal(err)
	}
	return c
}

// Parse reads a step.
func Parse(t testing.TB, line string) *step.Step {
	t.Helper()
	s, err := step.Parse(context.Background(), line, step.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Try runs steps that may be refused, and returns the result of the last.
func (c Cluster) Try(lines ...string) (result sim.Result) {
	c.t.Helper()
	for _, line := range lines {
		var err error
		if result, err = c.Run(context.Background(), Parse(c.t, line)); err != nil {
			c.t.Fatalf("%s: %v", line, err)
		}
	}
	return result
}

// Must runs steps that must not be refused, and returns the result of the last.
func (c Cluster) Must(lines ...string) (result sim.Result) {
	c.t.Helper()
	for _, line := range lines {
		if result = c.Try(line); len(result.Refusals) > 0 {
			c.t.Fatalf("%s: %v", line, result.Refusals)
		}
	}
	return result
}

// ApplyStep writes documents to a file, and returns the step that applies it.
func ApplyStep(t testing.TB, documents ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "applied.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(documents, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return "apply -f " + path
}

// Apply applies documents, which must not be refused.
func (c Cluster) Apply(documents ...string) sim.Result {
	c.t.Helper()
	return c.Must(ApplyStep(c.t, documents...))
}

// Dump returns the cluster's objects of some kinds, or of all, as a List.
func (c Cluster) Dump(only ...*kinds.Kind) string {
	c.t.Helper()
	var text strings.Builder
	err := manifest.WriteList(&text, manifest.YAML, func(yield func(kinds.Object) bool) {
		for obj := range c.Objects() {
			if (len(only) == 0 || slices.Contains(only, kinds.Of(obj))) && !yield(obj) {
				return
			}
		}
	})
	if err != nil {
		c.t.Fatal(err)
	}
	return text.String()
}

// WantStates compares every workload's "Kind/name running/wanted", with "+n" for waiting pods.
func (c Cluster) WantStates(want ...string) {
	c.t.Helper()
	var got []string
	for _, workload := range c.Workloads() {
		state := fmt.Sprintf("%s %d/%d", workload.Ref, workload.Running, workload.Wanted)
		if workload.Waiting > 0 {
			state += fmt.Sprintf("+%d", workload.Waiting)
		}
		got = append(got, state)
	}
	Equal(c.t, got, want)
}

// WantFindings compares the findings, each as a kind and a piece of its message.
func (c Cluster) WantFindings(want ...string) {
	c.t.Helper()
	var got []string
	for i, f := range c.Findings() {
		text := fmt.Sprintf("%s: %s", f.Kind, f.Message)
		if i < len(want) {
			if kind, piece, _ := strings.Cut(want[i], ": "); kind == string(f.Kind) && strings.Contains(f.Message, piece) {
				text = want[i]
			}
		}
		got = append(got, text)
	}
	Equal(c.t, got, want)
}

// PodNames lists every pod, by namespace and name.
func (c Cluster) PodNames() []string {
	var names []string
	for _, obj := range c.List(kinds.Pod, "") {
		names = append(names, obj.GetName())
	}
	return names
}

// Timeline lists the decisions of one outcome as "subject@seconds".
func Timeline(result sim.Result, outcome sim.Outcome, subject func(sim.Decision) string) []string {
	var events []string
	for _, d := range result.Decisions {
		if d.Outcome == outcome {
			events = append(events, fmt.Sprintf("%s@%d", subject(d), int((d.At-result.Start).Seconds())))
		}
	}
	return events
}

// ByPod is a subject for Timeline.
func ByPod(d sim.Decision) string { return d.Pod }

// ByNode is a subject for Timeline.
func ByNode(d sim.Decision) string { return d.Node }

// Equal ends the test if two values differ.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}
