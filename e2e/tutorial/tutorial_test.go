// Package tutorial_test types the tutorial into a shell.
package tutorial_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/testing/docblock"
)

const page = "../../docs/tutorial.md"

var update = flag.Bool("update", false, "rewrite the outputs in the tutorial")

// volatile matches ages, addresses, the endings of generated names, and the padding that follows from them.
var volatile = regexp.MustCompile(`\b(\d+m)?\d+s\b|\b\d+m\b  |\b10(\.\d+){3}\b|(-[bcdfghjklmnpqrstvwxz2456789]{5,10})+\b|\s+`)

// noJobsLeft fails a block that leaves a process in the background, and ends that process, also when the block has failed.
const noJobsLeft = `trap 'left=$(jobs -pr); if [ -n "$left" ]; then echo "left running: $(jobs -r)" >&2; kill $left; wait; exit 1; fi' EXIT`

func TestTutorial(t *testing.T) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	dir, berth := t.TempDir(), harness.BerthPath(t)
	// Each block has a shell of its own, which takes over the last one's variables.
	shell := func(commands string) harness.Result {
		command := exec.Command("bash", "-e", "-c", noJobsLeft+"\ntouch variables; source variables\n"+commands+"export -p > variables")
		command.Dir = dir
		command.Env = append(os.Environ(), "PATH="+filepath.Dir(berth)+":"+os.Getenv("PATH"),
			"XDG_STATE_HOME="+dir, "KUBECACHEDIR="+dir, "KUBERC=off", "KUBECONFIG="+filepath.Join(dir, "none"), harness.OwnedByTest())
		return harness.Run(t, command)
	}
	t.Cleanup(func() { shell("berth sandbox down\n") })

	compared := 0
	rewritten := docblock.Rewrite(string(text), func(e docblock.Example) string {
		if e.ShowsOutput && *update {
			time.Sleep(3 * time.Second)
		}
		result := shell(e.Commands)
		if !e.ShowsOutput || *update {
			if result.Status != 0 {
				t.Fatalf("%s%+v", e.Commands, result)
			}
			return result.Stdout
		}
		// A block that shows its output only reads, so it can be run until the cluster has caught up.
		harness.Eventually(t, func() error {
			if got := shell(e.Commands); volatile.ReplaceAllString(got.Stdout, "") != volatile.ReplaceAllString(e.Output, "") {
				return fmt.Errorf("%sprints\n%s%s\nand the tutorial shows\n%s", e.Commands, got.Stdout, got.Stderr, e.Output)
			}
			return nil
		})
		compared++
		return e.Output
	})
	if *update {
		if err := os.WriteFile(page, []byte(rewritten), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if shown := strings.Count(string(text), "```text"); compared != shown {
		t.Errorf("%d of %d outputs were compared", compared, shown)
	}
}
