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

// importsOf lists a field of the packages that match a pattern, each line a package and then that field.
func importsOf(t *testing.T, field, pattern string) (lines [][]string) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, internal+pattern).Output()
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

func TestImportsPointOneWay(t *testing.T) {
	// A package may depend on those after it in its chain, and on none of the other chain.
	chains := [][]string{{"./cli", "./sandbox", "./live"}, {"./cli", "./report", "./diagnose", "./simulate"}}
	for _, line := range importsOf(t, "Deps", "...") {
		allowed := []string{}
		for _, chain := range chains {
			if i := slices.IndexFunc(chain, func(root string) bool { return within(line[0], root) }); i >= 0 {
				allowed = append(allowed, chain[i:]...)
			}
		}
		for _, dependency := range line[1:] {
			if within(dependency, slices.Concat(chains...)...) && !within(dependency, allowed...) {
				t.Errorf("%s depends on %s", line[0], dependency)
			}
		}
	}
}

var readsTheClock = regexp.MustCompile(`\b(time|metav1)\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)\b`)

func TestTheEngineIsPure(t *testing.T) {
	for _, line := range slices.Concat(importsOf(t, "Imports", "engine/..."), importsOf(t, "Imports", "queue")) {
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
