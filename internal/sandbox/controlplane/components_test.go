package controlplane

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSchedulerConfigNeverPointsAtAnotherCluster(t *testing.T) {
	dir := t.TempDir()
	c := &ControlPlane{options: Options{Dir: dir}, keys: keyFolder(dir)}
	if err := c.makeKeys(); err != nil {
		t.Fatal(err)
	}
	path, err := c.SchedulerConfig([]byte("{clientConnection: {kubeconfig: /home/me/production, qps: 7}, profiles: [{schedulerName: packer}]}"))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(path)
	want := `apiVersion: kubescheduler.config.k8s.io/v1
clientConnection:
  burst: 5000
  kubeconfig: ` + filepath.Join(dir, "config", "scheduler.kubeconfig") + `
  qps: 7
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: false
profiles:
- schedulerName: packer
`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}
