package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/testing/scenario"
)

// TestScenarios plans each scenario up to each of its steps, and then reads the saved cluster back.
func TestScenarios(t *testing.T) {
	scenarios, err := scenario.ReadAll("../../testdata/scenarios")
	aboutControllers, moreErr := scenario.ReadAll("../../testdata/controllers")
	if err := errors.Join(err, moreErr); err != nil {
		t.Fatal(err)
	}
	for _, s := range append(scenarios, aboutControllers...) {
		t.Run(s.Name, func(t *testing.T) {
			t.Chdir(s.Dir)
			saved, again := filepath.Join(t.TempDir(), "saved.json"), filepath.Join(t.TempDir(), "again.json")
			args := []string{"plan", "-f", "cluster.yaml", "--save", saved}
			for _, step := range s.Steps {
				args = append(args, "--then", step.Run)
				status, stdout, stderr := runBerth(t, args...)
				if status == statusBadInput || step.Refused && status != statusNo {
					t.Fatalf("%s: status %d\n%s%s", step.Run, status, stdout, stderr)
				}
				pods := savedPods(t, saved)
				if err := step.Check(pods); err != nil {
					t.Fatalf("after %s: %v", step.Run, err)
				}
				if status, _, stderr := runBerth(t, "plan", "-f", saved, "--save", again); status == statusBadInput || stderr != "" {
					t.Fatalf("after %s, reading the saved cluster: status %d\n%s", step.Run, status, stderr)
				}
				if diff := cmp.Diff(pods, savedPods(t, again)); diff != "" {
					t.Fatalf("after %s, the saved cluster moved when read back:\n%s", step.Run, diff)
				}
			}
		})
	}
}

func savedPods(t *testing.T, path string) []v1.Pod {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var list struct{ Items []json.RawMessage }
	if err := json.Unmarshal(text, &list); err != nil {
		t.Fatal(err)
	}
	pods := make([]v1.Pod, len(list.Items))
	for i, item := range list.Items {
		if err := json.Unmarshal(item, &pods[i]); err != nil && pods[i].Kind == "Pod" {
			t.Fatal(err)
		}
	}
	return slices.DeleteFunc(pods, func(pod v1.Pod) bool { return pod.Kind != "Pod" })
}
