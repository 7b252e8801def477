// Package scenarios_test plays the scenarios that plans are tested on through real kubectl, each in an empty sandbox.
package scenarios_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-shellwords"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/scenario"
)

var all = flag.Bool("all", false, "play every scenario, not one in twelve")

func TestThroughKubectl(t *testing.T) {
	scenarios, err := scenario.ReadAll("../../testdata/scenarios")
	aboutControllers, moreErr := scenario.ReadAll("../../testdata/controllers")
	if err := errors.Join(err, moreErr); err != nil {
		t.Fatal(err)
	}
	for i, s := range slices.Concat(scenarios, aboutControllers) {
		if *all || i%12 == 0 {
			t.Run(s.Name, func(t *testing.T) {
				if strings.HasPrefix(s.Name, "devices-") && !harness.Release().Serves(kinds.ResourceClaim.Name) {
					t.Skip("the release lacks dynamic resource allocation")
				}
				t.Parallel()
				play(t, s)
			})
		}
	}
}

func play(t *testing.T, s scenario.Scenario) {
	cluster := harness.StartSandbox(t, "--nodes", "0")
	for _, step := range slices.Concat([]scenario.Step{{Run: "apply -f cluster.yaml"}}, s.Steps) {
		words, err := shellwords.Parse(step.Run)
		if err != nil {
			t.Fatal(err)
		}
		// kubectl can wait for ever for a StatefulSet's pod to go, when a new pod of its name comes quickly.
		if strings.HasPrefix(step.Run, "delete pod") && len(step.Expect) > 0 && !step.Refused {
			words = append(words, "--wait=false")
		}
		command := cluster.Command(t.Context(), cluster.KubectlPath, words...)
		command.Dir = s.Dir
		if result := harness.Run(t, command); step.Refused != (result.Status != 0) {
			t.Fatalf("%s: exit status %d\n%s", step.Run, result.Status, result.Stderr)
		}
		awaitNodes(t, cluster)
		if len(step.Expect) > 0 {
			await(t, cluster, step)
		}
	}
}

// awaitNodes waits for new nodes to lose the taint that they have until their kubelet reports.
func awaitNodes(t *testing.T, cluster *harness.Sandbox) {
	harness.Eventually(t, func() error {
		if taints := cluster.Kubectl(t, "get", "nodes", "-o", "jsonpath={..taints[*].key}"); strings.Contains(taints, v1.TaintNodeNotReady) {
			return fmt.Errorf("the nodes have the taints %s", taints)
		}
		return nil
	})
}

// await waits until what the step expects has held for a while, since a cluster passes through many states.
func await(t *testing.T, cluster *harness.Sandbox, step scenario.Step) {
	const steady = 1500 * time.Millisecond
	since := time.Now()
	harness.Eventually(t, func() error {
		pods, err := cluster.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		if err == nil {
			err = step.Check(pods.Items)
		}
		if err != nil {
			since = time.Now()
			return fmt.Errorf("after %s: %w", step.Run, err)
		}
		if time.Since(since) < steady {
			return fmt.Errorf("after %s, the cluster does not stay as expected", step.Run)
		}
		return nil
	})
}
