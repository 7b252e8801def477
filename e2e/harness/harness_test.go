package harness_test

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

func TestControlPlane(t *testing.T) {
	cluster := harness.Start(t, harness.Options{ControllerManager: true, StockScheduler: true})

	t.Run("controllers and the scheduler act", func(t *testing.T) {
		cluster.Kubectl(t, "create", "deployment", "web", "--image=nginx")
		cluster.Kubectl(t, "wait", "--timeout=2m", "--for=jsonpath={.status.replicas}=1", "deployment/web")
		cluster.Kubectl(t, "wait", "--timeout=2m", "--for=condition=PodScheduled=false", "pods", "--all")
	})
	t.Run("users have their own rights", func(t *testing.T) {
		scheduler := cluster.As(t, "system:kube-scheduler")
		scheduler.Kubectl(t, "get", "pods")
		if result := scheduler.TryKubectl(t, "get", "secrets"); !strings.Contains(result.Stderr, "Forbidden") {
			t.Errorf("the scheduler was not forbidden to list Secrets: %+v", result)
		}
	})
	t.Run("objects survive a restart", func(t *testing.T) {
		cluster.Processes.Kill(programs.APIServer)
		if result := cluster.TryKubectl(t, "get", "deployment", "web"); result.Status == 0 {
			t.Fatal("a killed API server answered")
		}
		if err := cluster.Processes.Restart(t.Context(), programs.APIServer); err != nil {
			t.Fatal(err)
		}
		cluster.Kubectl(t, "get", "deployment", "web")
	})
}
