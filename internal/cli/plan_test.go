package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// crowd writes 300 Deployments of 10 replicas, of which every tenth fits nowhere.
func crowd(t *testing.T) string {
	t.Helper()
	var text strings.Builder
	for i := range 300 {
		cpu := "100m"
		if i%10 == 0 {
			cpu = "64"
		}
		fmt.Fprintf(&text, `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d, namespace: team-%[2]d}
spec:
  replicas: 10
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d}}
    spec: {containers: [{name: main, image: nginx, resources: {requests: {cpu: %[3]q}}}]}
`, i, i%7, cpu)
	}
	path := filepath.Join(t.TempDir(), "crowd.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestALargePlanFitsTwoScreens(t *testing.T) {
	status, stdout, stderr := runBerth(t, "plan", "--nodes", "5000", "-f", crowd(t), "--then", "lose nodes -l topology.kubernetes.io/zone=zone-b")
	if lines := strings.Count(stdout, "\n"); status != statusNo || lines > 80 || !strings.HasPrefix(stdout, "Problems\n") {
		t.Errorf("status %d and %d lines:\n%s%s", status, lines, stdout, stderr)
	}
}

// Both are written a piece at a time.
func TestJSONAndYAMLSayTheSame(t *testing.T) {
	for name, input := range map[string][]string{"many decisions": {"-f", crowd(t)}, "none": {"-f", "../../examples/cluster.yaml"}} {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"plan", "--nodes", "100"}, input...)
			_, asJSON, _ := runBerth(t, append(args, "-o", "json")...)
			_, asYAML, _ := runBerth(t, append(args, "-o", "yaml")...)
			var fromJSON, fromYAML map[string]any
			if err := errors.Join(json.Unmarshal([]byte(asJSON), &fromJSON), yaml.UnmarshalStrict([]byte(asYAML), &fromYAML)); err != nil {
				t.Fatal(err)
			}
			if _, isList := fromJSON["decisions"].([]any); !isList {
				t.Errorf("decisions are %v", fromJSON["decisions"])
			}
			if diff := cmp.Diff(fromJSON, fromYAML); diff != "" {
				t.Error(diff)
			}
		})
	}
}
