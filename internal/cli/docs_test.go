package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/internal/testing/docblock"
)

// TestExamplesInTheDocs runs each example whose output is shown. The tutorial needs a sandbox, and is tested under e2e/.
func TestExamplesInTheDocs(t *testing.T) {
	t.Chdir("../..")
	for _, path := range []string{"README.md", "docs/explain.md", "docs/survive.md", "docs/size.md", "docs/devices.md", "docs/kube-scheduler.md"} {
		page, ran := string(must(os.ReadFile(path))), 0
		rewritten := docblock.Rewrite(page, func(e docblock.Example) string {
			if !e.ShowsOutput {
				return ""
			}
			ran++
			output, _ := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(e.Commands, "go run ./cmd/berth", "berth")).CombinedOutput()
			return string(output)
		})
		if *update {
			if err := os.WriteFile(path, []byte(rewritten), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(page, rewritten); diff != "" || ran == 0 {
			t.Errorf("%s has %d examples; if the change is right, run the test with -update:\n%s", path, ran, diff)
		}
	}
}

var markdownLink = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)

func TestLinksInTheDocs(t *testing.T) {
	t.Chdir("../..")
	for _, path := range append(must(filepath.Glob("docs/*.md")), "README.md", "CONTRIBUTING.md") {
		for _, link := range markdownLink.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			text, err := os.ReadFile(target)
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[2], "-", "[.,:]?[- ]") + `$`)
			if err != nil || link[2] != "" && !heading.Match(text) {
				t.Errorf("%s links to %s, which is not there", path, link[0])
			}
		}
	}
}
