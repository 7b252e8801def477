package karpenter_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

// An outcome is how each workload ends, by names such as "deployment/web".
type outcome map[string]pods

type pods struct{ Running, Pending int }

func (o outcome) add(workload string, more pods) { o[workload] = o[workload].plus(more) }

func (p pods) plus(more pods) pods { return pods{p.Running + more.Running, p.Pending + more.Pending} }

func (o outcome) total() (total pods) {
	for _, p := range o {
		total = total.plus(p)
	}
	return total
}

func (o outcome) only(workloads []string) outcome {
	kept := outcome{}
	for _, workload := range workloads {
		kept[workload] = o[workload]
	}
	return kept
}

// plan returns the outcome that berth plan foresees.
func plan(t *testing.T, objectsFile, typesFile string) outcome {
	t.Helper()
	result := harness.Run(t, exec.Command(harness.BerthPath(t),
		"plan", "-f", objectsFile, "--node-types", typesFile, "--kubernetes-version", harness.Release().String(), "-o", "json"))
	var answer struct {
		Decisions []struct{ Pod, Workload, Outcome string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &answer); err != nil {
		t.Fatalf("berth plan ended with status %d and no answer: %v\n%s", result.Status, err, result.Stderr)
	}
	// A pod's last decision is the one that stands.
	o, seen := outcome{}, map[string]bool{}
	for _, d := range slices.Backward(answer.Decisions) {
		if seen[d.Pod] {
			continue
		}
		seen[d.Pod] = true
		switch d.Outcome {
		case "Scheduled":
			o.add(strings.ToLower(d.Workload), pods{Running: 1})
		case "Pending":
			o.add(strings.ToLower(d.Workload), pods{Pending: 1})
		}
	}
	return o
}
