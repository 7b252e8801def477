// Package snapshot_test reads a real cluster with --live and berth snapshot.
package snapshot_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/e2e/harness"
)

const (
	shop        = "testdata/shop.yaml"
	shopRunning = 4 + 2 + 3 + 1
	// classes is more than fit one page of a list.
	classes = 520
)

type plan struct {
	Decisions []struct{ Pod, Workload, Outcome string }
	Summary   struct{ Running, Pending int }

	KubernetesVersion string
}

// scheduled counts the pods that were placed anew, by workload.
func (p plan) scheduled() string {
	counts := map[string]int{}
	for _, d := range p.Decisions {
		if d.Outcome == "Scheduled" {
			counts[d.Workload]++
		}
	}
	return fmt.Sprint(counts)
}

func planOf(t *testing.T, cluster *harness.Sandbox, status int, args ...string) (p plan, warnings string) {
	t.Helper()
	result := cluster.Berth(t, slices.Concat([]string{"plan", "-o", "json"}, args)...)
	if err := json.Unmarshal([]byte(result.Stdout), &p); err != nil || result.Status != status {
		t.Fatalf("berth plan %q: status %d, want %d\n%s%s", args, result.Status, status, result.Stdout, result.Stderr)
	}
	return p, result.Stderr
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestARealCluster(t *testing.T) {
	auditLog := write(t, "audit.log", "")
	policy := write(t, "policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: Metadata}]")
	cluster := harness.StartSandbox(t, "--nodes", "3",
		"--extra-arg", "kube-apiserver=--audit-policy-file="+policy, "--extra-arg", "kube-apiserver=--audit-log-path="+auditLog)
	cluster.Kubectl(t, "apply", "-f", shop, "-f", "testdata/syntax.yaml")
	if strings.Contains(cluster.Kubectl(t, "api-versions"), "resource.k8s.io/v1\n") {
		cluster.Kubectl(t, "apply", "-f", "testdata/device-class.yaml")
	}
	harness.Eventually(t, func() error {
		if ready := cluster.Kubectl(t, "get", "pods", "-o", `jsonpath={..conditions[?(@.type=="Ready")].status}`); strings.Count(ready, "True") != shopRunning {
			return fmt.Errorf("the pods' readiness is %s", ready)
		}
		return nil
	})
	snapshot := write(t, "snapshot.yaml", cluster.Berth(t, "snapshot").Stdout)
	dumped := "nodes,pods,deploy,rs,sts,ds,jobs,controllerrevisions,pdb,pvc,pv,sc"

	for name, input := range map[string][]string{
		"live":         {"--live"},
		"snapshot":     {"-f", snapshot},
		"kubectl JSON": {"-f", write(t, "dump.json", cluster.Kubectl(t, "get", dumped, "-A", "-o", "json", "--show-managed-fields"))},
		"kubectl YAML": {"-f", write(t, "dump.yaml", cluster.Kubectl(t, "get", dumped, "-A", "-o", "yaml"))},
	} {
		t.Run(name, func(t *testing.T) { checkManifestsAgainst(t, cluster, input) })
	}
	t.Run("nodes and pods alone", func(t *testing.T) {
		dump := write(t, "dump.json", cluster.Kubectl(t, "get", "nodes,pods", "-A", "-o", "json"))
		p, _ := planOf(t, cluster, 1, "-f", dump, "--then", "delete pods -l app=web")
		if p.Summary.Running != shopRunning || !strings.Contains(p.scheduled(), ":4]") {
			t.Errorf("the deleted pods should be replaced: %+v", p)
		}
	})
	t.Run("cluster-info dump", func(t *testing.T) {
		dir := t.TempDir()
		cluster.Kubectl(t, "cluster-info", "dump", "-A", "--output-directory", dir, "--pod-running-timeout=1s")
		if p, _ := planOf(t, cluster, 1, "-f", dir); p.Summary.Running != shopRunning || p.scheduled() != "map[]" {
			t.Errorf("nothing should move: %+v", p)
		}
	})
	t.Run("support bundle", func(t *testing.T) {
		if p, _ := planOf(t, cluster, 1, "-f", supportBundle(t, cluster), "-f", shop); p.Summary.Running != shopRunning || p.scheduled() != "map[]" {
			t.Errorf("nothing should move: %+v", p)
		}
	})
	t.Run("nothing secret", func(t *testing.T) {
		if text := read(t, snapshot); strings.Contains(text, "hunter") || strings.Contains(text, "192.0.2") ||
			strings.Contains(text, "kind: Secret") || !strings.Contains(text, "kind: ControllerRevision") {
			t.Errorf("the snapshot is\n%s", text)
		}
	})
	t.Run("the same plans", func(t *testing.T) { checkSamePlans(t, cluster, snapshot) })
	t.Run("real controllers see no new revision", func(t *testing.T) {
		copied := harness.StartSandbox(t, "-f", snapshot)
		const listing = `jsonpath={range .items[*]}{.kind} {.metadata.name} {.spec.nodeName}{"\n"}{end}`
		time.Sleep(3 * time.Second) // Nothing is to happen, so there is nothing to wait for.
		args := []string{"get", "pods,rs,controllerrevisions,services,pv", "-A", "-o", listing}
		if got, want := copied.Kubectl(t, args...), cluster.Kubectl(t, args...); got != want {
			t.Errorf("the copy has\n%s\nand the original\n%s", got, want)
		}
	})
	t.Run("denied kinds are named", func(t *testing.T) { checkDenials(t, cluster) })
	t.Run("paged and read-only", func(t *testing.T) { checkRequests(t, cluster, auditLog) })
}

func checkManifestsAgainst(t *testing.T, cluster *harness.Sandbox, input []string) {
	with := func(more ...string) []string { return slices.Concat(input, more) }
	if p, _ := planOf(t, cluster, 1, with("-f", shop)...); p.scheduled() != "map[]" || p.Summary.Running != shopRunning || p.Summary.Pending != 1 {
		t.Errorf("unchanged manifests should move nothing: %+v", p)
	}
	for secret, want := range map[string]string{"hunter6": "map[Deployment/web:4]", "hunter10": "map[StatefulSet/db:2]", "hunter11": "map[DaemonSet/logs:3]"} {
		changed := write(t, "changed.yaml", strings.Replace(read(t, shop), secret, "another", 1))
		if p, _ := planOf(t, cluster, 0, with("-f", changed, "--fail-on", "new")...); p.scheduled() != want {
			t.Errorf("changing %s placed %s, want %s", secret, p.scheduled(), want)
		}
	}
	planOf(t, cluster, 1, with("-f", write(t, "large.yaml", strings.Replace(read(t, shop), "100m", "40", 1)), "--fail-on", "new")...)
}

// supportBundle lays out the server's own lists, whose items have no kind, as troubleshoot.sh does.
func supportBundle(t *testing.T, cluster *harness.Sandbox) string {
	root := t.TempDir()
	for file, path := range map[string]string{
		"groups.json": "/apis", "nodes.json": "/api/v1/nodes", "pvs.json": "/api/v1/persistentvolumes",
		"storage-classes.json": "/apis/storage.k8s.io/v1/storageclasses", "events/default.json": "/api/v1/namespaces/default/events",
		"pods/default.json": "/api/v1/namespaces/default/pods", "pvcs/default.json": "/api/v1/namespaces/default/persistentvolumeclaims",
		"deployments/default.json": "/apis/apps/v1/namespaces/default/deployments", "replicasets/default.json": "/apis/apps/v1/namespaces/default/replicasets",
		"statefulsets/default.json": "/apis/apps/v1/namespaces/default/statefulsets", "daemonsets/default.json": "/apis/apps/v1/namespaces/default/daemonsets",
		"jobs/default.json": "/apis/batch/v1/namespaces/default/jobs",
	} {
		file = filepath.Join(root, "cluster-resources", file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(cluster.Kubectl(t, "get", "--raw", path)), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func checkSamePlans(t *testing.T, cluster *harness.Sandbox, snapshot string) {
	for _, step := range []string{
		"apply -f " + shop + " -f testdata/syntax.yaml", "drain node01 --ignore-daemonsets --force", "lose nodes node02", "scale deploy/web --replicas=9",
	} {
		answer := func(input ...string) (fields map[string]any) {
			result := cluster.Berth(t, slices.Concat([]string{"plan", "-o", "json", "--then", step}, input)...)
			if err := json.Unmarshal([]byte(result.Stdout), &fields); err != nil {
				t.Fatalf("%s: %+v", step, result)
			}
			delete(fields, "warnings") // Only a live cluster tells its release.
			return fields
		}
		if diff := cmp.Diff(answer("--live"), answer("-f", snapshot)); diff != "" {
			t.Errorf("%s: -live +snapshot:\n%s", step, diff)
		}
	}
}

func checkDenials(t *testing.T, cluster *harness.Sandbox) {
	if result := cluster.Berth(t, "plan", "--as", "viewer"); result.Status != 2 || !strings.Contains(result.Stderr, "nodes") {
		t.Errorf("with no rights: %+v", result)
	}
	cluster.Kubectl(t, "create", "clusterrole", "viewer", "--verb=list", "--resource=nodes,pods")
	cluster.Kubectl(t, "create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--user=viewer")
	harness.Eventually(t, func() error {
		if answer := cluster.TryKubectl(t, "auth", "can-i", "list", "nodes", "--as", "viewer"); answer.Status != 0 {
			return fmt.Errorf("%+v", answer)
		}
		return nil
	})
	p, warnings := planOf(t, cluster, 1, "--as", "viewer")
	if p.Summary.Running != shopRunning || p.KubernetesVersion != harness.Release().String() ||
		!strings.Contains(warnings, "you may not list poddisruptionbudgets, so the plan cannot know whether a budget blocks a drain") {
		t.Errorf("with nodes and pods only: %+v\n%s", p, warnings)
	}
	if result := cluster.Berth(t, "plan", "--as", "viewer", "--fail-on", "new,unjudged"); result.Status != 1 || !strings.Contains(result.Stdout, "Not judged") {
		t.Errorf("the denied kinds are judged: %+v", result)
	}
}

func checkRequests(t *testing.T, cluster *harness.Sandbox, auditLog string) {
	var manifests strings.Builder
	for i := range classes {
		fmt.Fprintf(&manifests, "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: class-%d}, value: %[1]d}\n", i)
	}
	cluster.Kubectl(t, "create", "-f", write(t, "classes.yaml", manifests.String()))
	start := len(read(t, auditLog))
	if got := strings.Count(cluster.Berth(t, "snapshot").Stdout, "name: class-"); got != classes {
		t.Errorf("the snapshot has %d of %d classes", got, classes)
	}
	planOf(t, cluster, 1, "--then", "drain node01 --ignore-daemonsets --force")
	continued := 0
	for line := range strings.Lines(read(t, auditLog)[start:]) {
		var request struct{ Verb, RequestURI, UserAgent string }
		if json.Unmarshal([]byte(line), &request) != nil || request.UserAgent != "berth" {
			continue
		}
		if request.RequestURI != "/version" && !strings.HasPrefix(request.RequestURI, "/version?") && (request.Verb != "list" || !strings.Contains(request.RequestURI, "limit=")) ||
			strings.Contains(request.RequestURI, "secrets") || strings.Contains(request.RequestURI, "configmaps") {
			t.Errorf("berth sent %+v", request)
		}
		if strings.Contains(request.RequestURI, "continue=") {
			continued++
		}
	}
	if continued != 2 {
		t.Errorf("%d lists were continued, want one for each command", continued)
	}
}
