package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/berth-sched/berth/internal/"

// importsOf lists the packages that match a pattern, each line a package and then its imports.
func importsOf(t *testing.T, pattern string) (lines [][]string) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, internal+pattern).Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.ReplaceAll(string(output), internal, "./")) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
}

// below lists, for each folder of internal/, the folders that its product code may import.
var below = map[string][]string{
	"./cli":       {"./watch", "./report", "./ask", "./sim", "./sandbox", "./live", "./input", "./scheduler", "./kube", "./text"},
	"./watch":     {"./report", "./ask", "./sim", "./input", "./scheduler", "./kube", "./text"},
	"./report":    {"./ask", "./sim", "./input", "./scheduler", "./kube", "./text"},
	"./ask":       {"./sim", "./input", "./scheduler", "./kube", "./text"},
	"./sim":       {"./input", "./scheduler", "./kube", "./text"},
	"./sandbox":   {"./live", "./input", "./scheduler", "./kube", "./text"},
	"./live":      {"./scheduler", "./kube", "./text"},
	"./input":     {"./kube", "./text"},
	"./scheduler": {"./kube"},
	"./kube":      {},
	"./text":      {},
}

func TestImportsPointOneWay(t *testing.T) {
	for _, line := range importsOf(t, "...") {
		folder := "./" + strings.Split(line[0], "/")[1]
		allowed, known := below[folder]
		if folder == "./testing" {
			continue
		} else if !known {
			t.Errorf("%s is in a folder that has no place in the layout", line[0])
		}
		for _, imported := range line[1:] {
			if strings.HasPrefix(imported, "./") && !within(imported, folder) && !within(imported, allowed...) {
				t.Errorf("%s imports %s", line[0], imported)
			}
		}
	}
}

func TestOnlyTheSimulationUsesItsStoreAndActors(t *testing.T) {
	for _, line := range importsOf(t, "...") {
		for _, imported := range line[1:] {
			var forbidden bool
			switch {
			case !within(imported, "./sim"):
			case line[0] == "./sim/store": // It knows no actor.
				forbidden = !within(imported, "./sim/index", "./sim/admission")
			case !within(line[0], "./sim"): // Others reach the store and the actors through a Cluster.
				forbidden = imported != "./sim" && !within(imported, "./sim/step", "./sim/admission")
			}
			if forbidden {
				t.Errorf("%s imports %s", line[0], imported)
			}
		}
	}
}

func TestEveryPackageHasAComment(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{if not .Doc}}{{.ImportPath}}{{end}}", internal+"...").Output()
	if err != nil || len(output) > 0 {
		t.Errorf("%v; without a comment: %s", err, output)
	}
}

var readsTheClock = regexp.MustCompile(`\b(time|metav1)\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)\b`)

func TestTheEngineIsPure(t *testing.T) {
	for _, line := range slices.Concat(importsOf(t, "scheduler/engine/..."), importsOf(t, "scheduler/queue"), importsOf(t, "scheduler/cycle")) {
		for _, imported := range line[1:] {
			if within(imported, "os", "io", "net", "log", "syscall", "math/rand", "crypto/rand", "k8s.io/client-go", "k8s.io/utils/clock") {
				t.Errorf("%s imports %s", line[0], imported)
			}
		}
		for _, path := range must(filepath.Glob(filepath.Join("..", line[0], "*.go"))) {
			if call := readsTheClock.Find(must(os.ReadFile(path))); call != nil && !strings.HasSuffix(path, "_test.go") {
				t.Errorf("%s calls %s", path, call)
			}
		}
	}
}
