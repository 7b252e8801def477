// Package explain_test pastes berth's fixes into a shell, with real kubectl and a real control plane.
package explain_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

func workload(kind string, replicas int, podFields, containerFields string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: app}
spec:
  replicas: %d
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {terminationGracePeriodSeconds: 0, containers: [{name: main, image: nginx, %s}], %s}
`, kind, replicas, containerFields, podFields)
}

const onePerNode = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
      {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app}}}]}}`

func TestPastedFixesWork(t *testing.T) {
	cluster := harness.StartSandbox(t, "--nodes", "2")
	// kubectl finds its plugins on the PATH.
	bin := t.TempDir()
	for name, target := range map[string]string{"kubectl": cluster.KubectlPath, "kubectl-berth": harness.BerthPath(t)} {
		if err := os.Symlink(target, filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	paste := func(t *testing.T, line string) string {
		return harness.MustRun(t, cluster.Command(t.Context(), "sh", "-c", line))
	}

	for _, test := range []struct {
		name, kind, manifest, fix string
		replicas                  int
	}{
		{"misspelt-label", "Deployment", workload("Deployment", 1, "nodeSelector: {kubernetes.io/os: Linux}", ""), "Change kubernetes.io/os=Linux", 1},
		{"missing-label", "Deployment", workload("Deployment", 1, "nodeSelector: {disk: ssd}", ""), "Label node01", 1},
		{"large-request", "StatefulSet", workload("StatefulSet", 2, "", "resources: {requests: {cpu: 6}}"), "Lower the cpu request", 2},
		{"sidecar-order", "Deployment", workload("Deployment", 1, `initContainers: [
      {name: proxy, image: nginx, restartPolicy: Always, resources: {requests: {cpu: 1}}},
      {name: unpack, image: busybox, resources: {requests: {cpu: 3500m}}}]`, ""), "List init container unpack", 1},
		{"one-per-node", "Deployment", workload("Deployment", 3, onePerNode, ""), "Make the anti-affinity", 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			namespace := test.name
			cluster.Kubectl(t, "create", "namespace", namespace)
			defer cluster.Kubectl(t, "delete", test.kind, "app", "-n", namespace, "--cascade=foreground")
			cluster.Apply(t, strings.Replace(test.manifest, "{name: app}", "{name: app, namespace: "+namespace+"}", 1))
			var pod string
			harness.Eventually(t, func() error {
				stuck := `jsonpath={range .items[?(@.status.conditions[0].reason=="Unschedulable")]}{.metadata.name}{end}`
				if pod = cluster.Kubectl(t, "get", "pods", "-n", namespace, "-o", stuck); pod == "" {
					return fmt.Errorf("no pod is Unschedulable yet")
				}
				return nil
			})

			type fix struct {
				Summary string
				Steps   []string
			}
			var answer struct {
				Pods []struct {
					Cause string
					Fixes []fix
				}
			}
			if err := json.Unmarshal([]byte(paste(t, "kubectl berth explain "+pod+" -n "+namespace+" -o json")), &answer); err != nil {
				t.Fatal(err)
			}
			fixes := answer.Pods[0].Fixes
			i := slices.IndexFunc(fixes, func(f fix) bool {
				return strings.Contains(strings.ToLower(f.Summary), strings.ToLower(test.fix))
			})
			if i < 0 {
				t.Fatalf("no fix says %q: %+v", test.fix, answer.Pods[0])
			}
			for _, step := range fixes[i].Steps {
				t.Log(step, "\n", paste(t, step))
			}
			harness.Eventually(t, func() error {
				phases := cluster.Kubectl(t, "get", "pods", "-n", namespace, "-o", "jsonpath={.items[*].status.phase}")
				if want := strings.TrimSpace(strings.Repeat("Running ", test.replicas)); phases != want {
					return fmt.Errorf("the pods are %q, want %q", phases, want)
				}
				return nil
			})
		})
	}
}
