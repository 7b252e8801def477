package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

const autoscaled = "testdata/autoscaled.yaml"

func awaitReplicas(t *testing.T, cluster *harness.Sandbox, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		got := cluster.Kubectl(t, "get", "deploy/web", "-o", "jsonpath={.spec.replicas} {.status.replicas} {.status.readyReplicas}")
		if got != fmt.Sprint(want, want, want) {
			return fmt.Errorf("web wants, has and has ready %s pods, and not %d", got, want)
		}
		return nil
	})
}

func TestAutoscalersOfARealCluster(t *testing.T) {
	flags := []string{"--extra-arg", "kube-controller-manager=--horizontal-pod-autoscaler-sync-period=1s"}
	cluster := harness.StartSandbox(t, append(flags, "--nodes", "1")...)
	if _, warnings := planOf(t, cluster, 0, "--live"); warnings != "" {
		t.Errorf("a cluster without Karpenter gives the warnings %s", warnings)
	}
	cluster.Kubectl(t, "apply", "-f", "testdata/nodepool-crd.yaml")
	cluster.Kubectl(t, "wait", "--for=condition=Established", "crd/nodepools.karpenter.sh")
	cluster.Kubectl(t, "apply", "-f", autoscaled)
	awaitReplicas(t, cluster, 2)

	// The real controller has no metrics here, so it too keeps only the bounds.
	for _, command := range []string{
		"scale deploy/web --replicas=9", "scale deploy/web --replicas=1", `patch hpa web -p {"spec":{"minReplicas":3}}`, "apply -f " + autoscaled,
	} {
		words := strings.Fields(command)
		p, _ := planOf(t, cluster, 0, "--live", "--then", "'"+strings.Join(words, "' '")+"'")
		cluster.Kubectl(t, words...)
		awaitReplicas(t, cluster, p.Summary.Running)
	}

	text := cluster.Berth(t, "snapshot").Stdout
	if !strings.Contains(text, "minValues: 2") || !strings.Contains(text, `do-not-disrupt: "true"`) || strings.Contains(text, "SECRET") {
		t.Errorf("the snapshot is\n%s", text)
	}
	snapshot := write(t, "snapshot.yaml", text)
	for _, input := range [][]string{{"--live"}, {"-f", snapshot}} {
		again := cluster.Berth(t, slices.Concat([]string{"plan", "--then", "apply -f " + autoscaled}, input)...)
		if again.Status != 0 || strings.Count(again.Stdout, "unchanged") != 3 || again.Stderr != "" {
			t.Errorf("%q: the same manifests should change nothing: %+v", input, again)
		}
		if p, _ := planOf(t, cluster, 0, append(input, "--then", "peak --all", "--then", "delete nodepool general")...); p.Summary.Running != 4 {
			t.Errorf("%q: at the peak, %d pods run", input, p.Summary.Running)
		}
	}

	restored := harness.NewSandbox(t)
	if up := restored.Up(t, append(flags, "-f", snapshot)...); !strings.Contains(up.Stderr, "NodePool general: left out") {
		t.Errorf("the sandbox does not say what it leaves out: %s", up.Stderr)
	}
	awaitReplicas(t, restored, 3)
	restored.Kubectl(t, "scale", "deploy/web", "--replicas=9")
	awaitReplicas(t, restored, 4)
}
