package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func billionLaughs() string {
	text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: laughs}\nl0: &l0 [lol]\n"
	for i := 1; i <= 10; i++ {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	return text
}

// TestLimitsAreNamed runs berth under caps on memory and processor time, so that a limit which is
// checked too late fails the test and not the machine.
func TestLimitsAreNamed(t *testing.T) {
	const caps = `ulimit -d 1048576 && ulimit -t 20 && exec berth plan "$@"`
	manyWorkloads := cleanNodes
	for i := range 3 {
		manyWorkloads += "---\n" + strings.NewReplacer("web", fmt.Sprint("web", i), "replicas: 5", "replicas: 900000").Replace(cleanWorkload)
	}
	for _, test := range []struct {
		name, input, says string
		flags             []string
	}{
		{name: "replicas", input: edited("replicas: 5", "replicas: 2000000000"), says: "spec.replicas"},
		{name: "replicas past 32 bits", input: edited("replicas: 5", "replicas: 4294967301"), says: "spec.replicas"},
		{name: "replicas in all", input: manyWorkloads, says: "2000000"},
		{name: "replicas of a step", input: cleanFile, flags: []string{"--then", "scale deploy/web --replicas=2000000000"}, says: "2000000"},
		{name: "synthetic nodes", input: cleanFile, flags: []string{"--nodes", "2000000000"}, says: "200000"},
		{name: "added nodes", input: cleanFile, flags: []string{"--then", "add nodes 2000000000 --like a"}, says: "200000"},
		{name: "aliases", input: billionLaughs(), says: "alias expansion"},
		{name: "alias of itself", input: "kind: &a [*a]", says: "alias"},
		{name: "nesting in YAML", input: "kind: " + strings.Repeat("[", 1<<20), says: "nesting"},
		{name: "nesting in JSON", input: strings.Repeat(`{"a":`, 1<<20), says: "nesting"},
		{name: "nesting of Lists", input: strings.Repeat(`{"kind":"List","items":[`, 20) + strings.Repeat("]}", 20), says: "nesting of Lists"},
		{name: "size after gunzip", input: gzipped(`{"kind":"`) + strings.Repeat(gzipped(strings.Repeat("a", 1<<24)), 256), says: "16 MiB"},
		{name: "entries", input: edited("      containers:", "      tolerations: ["+strings.Repeat("{},", 300_000)+"]\n      containers:"), says: "entries"},
		{name: "exponent", input: edited("1G", "1e999999999"), says: "requests[memory]"},
		{name: "quantity past 64 bits", input: edited("500m", "9e18"), says: "requests[cpu]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(writeFolder(t, map[string]string{"input.yaml": test.input}), "input.yaml")
			command := exec.CommandContext(t.Context(), "sh", append([]string{"-c", caps, "sh", "-f", path}, test.flags...)...)
			output, _ := command.CombinedOutput()
			text := strings.ReplaceAll(string(output), ",", "")
			if status := command.ProcessState.ExitCode(); status != statusBadInput || !strings.Contains(text, "limit") || !strings.Contains(text, test.says) {
				t.Errorf("status %d, and it should name a limit and say %q:\n%.600s", status, test.says, output)
			}
		})
	}
}
