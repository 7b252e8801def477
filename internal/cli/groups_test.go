package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// manyPods writes the nodes of a GPU cluster, and bare pods whose specs a function gives.
func manyPods(t *testing.T, nodes, pods int, spec func(i int) string) string {
	t.Helper()
	var text strings.Builder
	for i := range nodes {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Node, metadata: {name: gpu-%d}, status: {allocatable: {cpu: 96, memory: 384Gi, pods: 110, nvidia.com/gpu: 8}}}\n", i)
	}
	for i := range pods {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Pod, metadata: {name: pod-%04d}, spec: {%s}}\n", i, spec(i))
	}
	path := filepath.Join(t.TempDir(), "pods.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAThousandPodsShortOfGPUsAreOneProblem(t *testing.T) {
	const nodes, pending = 10, 1073
	path := manyPods(t, nodes, nodes+pending, func(i int) string {
		gpus := 1 << (i % 3)
		if i < nodes {
			gpus = 8
		}
		return fmt.Sprintf("containers: [{name: a, image: a, resources: {limits: {cpu: %dm, memory: %dGi, nvidia.com/gpu: %d}}}]", 1000+7*i, 1+i%40, gpus)
	})
	for command, want := range map[string]string{"plan": "✗ 1,073 pods: Pending, short of nvidia.com/gpu\n", "explain": "This helps all 1,073 pods."} {
		_, stdout, stderr := runBerth(t, command, "-f", path)
		if lines := strings.Count(stdout, "\n"); lines > 50 || !strings.Contains(stdout, want) {
			t.Errorf("%s has %d lines, and should say %q:\n%s%s", command, lines, want, stdout, stderr)
		}
	}
}

func TestManyUnlikeProblemsKeepToTheirBounds(t *testing.T) {
	const pods = 120
	path := manyPods(t, 1, pods, func(i int) string {
		return fmt.Sprintf("nodeSelector: {%s.example/team-%d: %s}, containers: [{name: a, image: a}]", strings.Repeat("long.", 45)+"name", i, strings.Repeat("x", 63))
	})
	_, stdout, _ := runBerth(t, "explain", "-f", path)
	if lines := strings.Count(stdout, "\n"); lines > 110 || !strings.Contains(stdout, "… and 112 more problems, with 112 pods") {
		t.Errorf("explain has %d lines:\n%s", lines, stdout)
	}
	_, stdout, _ = runBerth(t, "plan", "-f", path, "-o", "markdown")
	if size := utf8.RuneCountInString(stdout); size >= 1<<16 || !strings.Contains(stdout, "… and 95 more problems, cut") {
		t.Errorf("the comment has %d characters:\n%s", size, stdout)
	}
	document, _ := answer[struct {
		Pods []struct {
			Cause        string
			Nodes, Fixes []any
			Abridged     bool
		}
	}](t, "explain", "-f", path)
	abridged := 0
	for _, d := range document.Pods {
		if d.Cause == "" || d.Abridged != (len(d.Nodes) == 0) || d.Abridged != (len(d.Fixes) == 0) {
			t.Errorf("got %+v", d)
		}
		if d.Abridged {
			abridged++
		}
	}
	if len(document.Pods) != pods || abridged != 21 {
		t.Errorf("got %d entries, of which %d are abridged", len(document.Pods), abridged)
	}
}
