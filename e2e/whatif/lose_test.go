package whatif_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A node falls silent, and the real node controller reacts. Its pods are then forced out, and at last it is deleted.
func TestLosingANodeIsWhatFollowsItsSilence(t *testing.T) {
	t.Parallel()
	s, p := newSandbox(t, "--extra-arg", "kube-controller-manager=--node-monitor-grace-period=20s"), newPlan()
	s.addNodes(t, "testdata/lose/cluster.yaml")
	p.play(t, "apply -f testdata/lose/cluster.yaml")
	both := func(command string) {
		t.Helper()
		if theirs, ours := s.play(t, command), p.play(t, command); theirs.Status != 0 || len(ours.Refusals) > 0 {
			t.Fatalf("%s\nkubectl: %s\nberth: %v", command, theirs.Stderr, ours.Refusals)
		}
		s.await(t, p, command)
	}
	// With the spare cordoned, everything starts on the node that will be lost.
	both("cordon spare")
	both("apply -f testdata/lose/workloads.yaml")
	both("uncordon spare")

	s.Kubectl(t, "annotate", "node", "lost", "sandbox.berth.dev/silent=true")
	p.play(t, "lose nodes lost")
	after := countPods(p.pods())
	for _, key := range []string{"web rev= cpu=0 Terminating lost", "web rev= cpu=0 Running spare", "db-0 rev= cpu=0 Terminating lost", "patient rev= cpu=0 Running lost"} {
		if after[key] == 0 {
			t.Errorf("the plan has no %q:\n%s", key, after)
		}
	}
	s.await(t, p, "lose nodes lost")
	harness.Eventually(t, func() error {
		node, err := s.Client.CoreV1().Nodes().Get(t.Context(), "lost", metav1.GetOptions{})
		if err != nil {
			return err
		}
		got, want := health(node, s.pods(t)), health(p.Get(kinds.Node, "", "lost").(*v1.Node), p.pods())
		if !slices.Equal(got, want) {
			return fmt.Errorf("the sandbox has %q\nthe plan has    %q", got, want)
		}
		return nil
	})

	both("delete pod db-0 --force --grace-period=0")
	both("delete node lost")
}

// health is what the node controller has written on a node and on its pods.
func health(node *v1.Node, pods []*v1.Pod) (facts []string) {
	for _, taint := range node.Spec.Taints {
		facts = append(facts, taint.ToString())
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady {
			facts = append(facts, fmt.Sprintf("Ready=%s %s", condition.Status, condition.Reason))
		}
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if pod.Spec.NodeName == node.Name && condition.Type == v1.PodReady {
				facts = append(facts, fmt.Sprintf("%s Ready=%s", pod.Labels["app"], condition.Status))
			}
		}
	}
	slices.Sort(facts)
	return facts
}
