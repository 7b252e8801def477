package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/scenario"
)

// TestScenarioFixes explains each scenario after each of its steps. Whatever is stuck must get a fix,
// and each fix must work when berth plan replays it. The causes are kept as a transcript, beside the
// scenario's own where it has one.
func TestScenarioFixes(t *testing.T) {
	scenarios, err := scenario.ReadAll("../../testdata/scenarios")
	aboutControllers, moreErr := scenario.ReadAll("../../testdata/controllers")
	golden, pathErr := filepath.Abs("testdata/explain/scenarios.txt")
	if err := errors.Join(err, moreErr, pathErr); err != nil {
		t.Fatal(err)
	}
	var transcript strings.Builder
	all, ran := append(scenarios, aboutControllers...), 0
	for _, s := range all {
		t.Run(s.Name, func(t *testing.T) {
			t.Chdir(s.Dir)
			ran++
			transcript.WriteString(explainScenario(t, s))
		})
	}
	if ran < len(all) {
		return // -run has chosen some
	}
	if *update {
		err = os.WriteFile(golden, []byte(transcript.String()), 0o644)
	}
	want, readErr := os.ReadFile(golden)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(string(want), transcript.String()); diff != "" {
		t.Errorf("the causes and fixes have changed; if that is right, run the test with -update:\n%s", diff)
	}
}

func explainScenario(t *testing.T, s scenario.Scenario) string {
	var text strings.Builder
	input, told := []string{"-f", "cluster.yaml"}, map[string]bool{}
	for _, step := range s.Steps {
		input = append(input, "--then", step.Run)
		heading := "after " + step.Run + "\n"
		for _, d := range explainAll(t, input) {
			if len(d.Fixes) == 0 && d.Outcome != problem.StepRefused && d.Outcome != problem.JobFailed {
				t.Errorf("after %s, no fix for: %s\ntried: %q", step.Run, d.Cause, d.Tried)
			}
			replayFixes(t, input, d)
			story := fmt.Sprint(d.Cause, d.Details, len(d.Fixes))
			if told[story] {
				continue
			}
			told[story] = true
			fmt.Fprintf(&text, "%s  %s %s: %s\n", heading, cmp.Or(d.Workload, d.Pod, "step"), d.Outcome, d.Cause)
			for _, detail := range d.Details {
				fmt.Fprintf(&text, "      %s\n", detail)
			}
			for _, fix := range d.Fixes {
				fmt.Fprintf(&text, "    - %s\n", strings.TrimSuffix(fix.Summary+" Warning: "+fix.Warning, " Warning: "))
			}
			heading = ""
		}
	}
	if s.Cause != "" {
		fmt.Fprintf(&text, "the scenario's own cause: %s\n", s.Cause)
	}
	if text.Len() == 0 {
		return ""
	}
	return "# " + s.Name + "\n" + text.String() + "\n"
}

// answer runs a command with -o json.
func answer[T any](t *testing.T, args ...string) (document T, status int) {
	t.Helper()
	status, stdout, stderr := runBerth(t, slices.Concat(args, []string{"-o", "json"})...)
	if err := json.Unmarshal([]byte(stdout), &document); err != nil || status == statusBadInput {
		t.Fatalf("berth %q: status %d, %v\n%s", args, status, err, stderr)
	}
	return document, status
}

// A diagnosis is what these tests read of one.
type diagnosis struct {
	Pod, Workload, Namespace, Step, Cause string
	Outcome                               problem.Outcome
	Details, Tried                        []string
	Fixes                                 []offeredFix
}

type offeredFix struct {
	Summary, Warning, Diff string
	Steps, Then            []string
	StillStuck             int
}

func explainAll(t *testing.T, input []string) []diagnosis {
	t.Helper()
	document, status := answer[struct{ Pods []diagnosis }](t, append([]string{"explain"}, input...)...)
	if status != statusYes {
		t.Fatalf("berth explain %q: status %d", input, status)
	}
	return document.Pods
}

// A planned is what these tests read of a plan.
type planned struct {
	Decisions []struct {
		Pod, Workload, Namespace, Outcome, Node string
		Count                                   int
	}
	Steps    []struct{ Completed bool }
	Findings []struct{ Kind, Workload, Namespace string }
	Summary  struct{ Running, Evicted int }
}

func planOf(t *testing.T, input []string, steps ...string) planned {
	t.Helper()
	args := append([]string{"plan"}, input...)
	for _, step := range steps {
		args = append(args, "--then", step)
	}
	plan, _ := answer[planned](t, args...)
	return plan
}

func subjectOf(namespace, workload, pod string) string {
	podNamespace, name, _ := strings.Cut(pod, "/")
	return cmp.Or(namespace, podNamespace) + "/" + cmp.Or(workload, "Pod/"+name)
}

// stuck counts, by workload, the pods that wait or were never created.
func (p planned) stuck() map[string]int {
	counts := map[string]int{}
	for _, d := range p.Decisions {
		if slices.Contains([]string{"Pending", "Gated", "Unsupported", "NotCreated"}, d.Outcome) {
			counts[subjectOf(d.Namespace, d.Workload, d.Pod)] += max(d.Count, 1)
		}
	}
	return counts
}

// replayFixes holds each fix to its word, knowing nothing but what berth prints.
func replayFixes(t *testing.T, input []string, d diagnosis) {
	t.Helper()
	if len(d.Fixes) == 0 {
		return
	}
	before, subject := planOf(t, input), subjectOf(d.Namespace, d.Workload, d.Pod)
	for _, fix := range d.Fixes {
		input, steps := fix.replay(t, input, d.Namespace)
		after := planOf(t, input, steps...)
		fail := func(format string, args ...any) {
			t.Errorf("%s\ninput: %q\nfix for %s: %s\nsteps: %q", fmt.Sprintf(format, args...), input, subject, fix.Summary, steps)
		}
		if slices.ContainsFunc(after.Steps[len(before.Steps):], func(s struct{ Completed bool }) bool { return !s.Completed }) {
			fail("a step is refused")
		}
		for workload, n := range after.stuck() {
			if workload == subject && d.Step == "" && n > fix.StillStuck || workload != subject && n > before.stuck()[workload] {
				fail("%d pods of %s are stuck afterwards", n, workload)
			}
		}
		for _, f := range after.Findings {
			if f.Namespace+"/"+f.Workload == subject && f.Kind != "Rejected" && fix.StillStuck == 0 && d.Step == "" {
				fail("the workload is %s afterwards", f.Kind)
			}
		}
	}
}

// replay returns the input and the steps with which berth plan plays a fix.
func (f offeredFix) replay(t *testing.T, input []string, namespace string) (_, steps []string) {
	t.Helper()
	_, config, isConfig := strings.Cut(f.Diff, "+++ scheduler.yaml\n")
	switch {
	case (len(f.Steps) == 0) == (f.Diff == ""):
		t.Fatalf("%q must have either steps or a diff", f.Summary)
	case isConfig:
		path := filepath.Join(t.TempDir(), "scheduler.yaml")
		if err := os.WriteFile(path, regexp.MustCompile(`(?m)^(@@.*\n|\+)`).ReplaceAll([]byte(config), nil), 0o600); err != nil {
			t.Fatal(err)
		}
		return slices.Concat(input, []string{"--config", path}), nil
	case f.Diff != "":
		return input, append(stepsForDiff(t, input, namespace, f.Diff), f.Then...)
	}
	return input, f.Steps
}

var emptyField = regexp.MustCompile(`(?m)^ *(resources|status|metadata|annotations): \{\}\n`)

// stepsForDiff edits the manifests as a reader of the diff would, and returns the steps that put them in place.
func stepsForDiff(t *testing.T, input []string, namespace, diff string) (steps []string) {
	t.Helper()
	for _, file := range strings.Split("\n"+diff, "\n--- ")[1:] {
		lines := strings.Split(strings.TrimSuffix(file, "\n"), "\n")
		name, text := strings.TrimPrefix(lines[1], "+++ "), ""
		if lines[0] != "/dev/null" {
			text = appliedManifest(t, input, namespace, name)
			steps = append(steps, "delete "+name+" -n "+namespace)
		}
		for _, hunk := range regexp.MustCompile(`(?m)^@@.*\n`).Split(strings.Join(lines[2:], "\n")+"\n", -1)[1:] {
			side := func(other byte) (block string) {
				for line := range strings.Lines(hunk) {
					if line[0] != other {
						block += line[1:]
					}
				}
				return block
			}
			if !strings.Contains(text, side('+')) {
				t.Fatalf("the diff does not fit the manifest:\n%s\n%s", diff, text)
			}
			text = strings.Replace(text, side('+'), side('-'), 1)
		}
		path := filepath.Join(t.TempDir(), "edited.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		steps = append(steps, "apply -n "+namespace+" -f '"+path+"'")
	}
	return steps
}

func appliedManifest(t *testing.T, input []string, namespace, name string) string {
	t.Helper()
	saved := filepath.Join(t.TempDir(), "saved.json")
	planOf(t, slices.Concat(input, []string{"--save", saved}))
	var list struct {
		Items []metav1.PartialObjectMetadata
	}
	text, err := os.ReadFile(saved)
	if err := errors.Join(err, json.Unmarshal(text, &list)); err != nil {
		t.Fatal(err)
	}
	for _, item := range list.Items {
		if strings.ToLower(item.Kind)+"/"+item.Name == name && item.Namespace == namespace {
			obj := kinds.Named(item.Kind).New()
			err := json.Unmarshal([]byte(item.Annotations["kubectl.kubernetes.io/last-applied-configuration"]), obj)
			text, moreErr := yaml.Marshal(obj)
			if err := errors.Join(err, moreErr); err != nil {
				t.Fatal(err)
			}
			return emptyField.ReplaceAllString(string(text), "")
		}
	}
	t.Fatalf("the diff is of %s, which the cluster does not have", name)
	return ""
}
