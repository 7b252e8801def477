package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// A Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// longestCommand leaves room for a build with a cold cache.
const longestCommand = 15 * time.Minute

// Run runs a command to its end. The command dies with the test binary.
func Run(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	exited, err := controlplane.StartTied(command)
	if err != nil {
		t.Fatal(err)
	}
	select {
	case <-exited:
	case <-time.After(longestCommand):
		_ = command.Process.Kill()
		t.Fatalf("%v has not ended after %v", command, longestCommand)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: command.ProcessState.ExitCode()}
}

// MustRun is Run for a command that has to succeed. It returns the standard output.
func MustRun(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	result := Run(t, command)
	if result.Status != 0 {
		t.Fatalf("%v: exit status %d\n%s%s", command, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Command prepares a command whose KUBECONFIG names the cluster. Set its Dir or Stdin and hand it to Run.
func (c *Cluster) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, path, args...)
	// kubectl would otherwise leave a discovery cache in the user's home for every cluster that a test starts.
	cache := filepath.Join(filepath.Dir(c.Kubeconfig), controlplane.ConfigFolder, "kubectl-cache")
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+cache, "KUBERC=off")
	return command
}

// Kubectl runs kubectl, fails the test if it fails, and returns its standard output.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return MustRun(t, c.Command(t.Context(), c.KubectlPath, args...))
}

// TryKubectl runs a kubectl command that may fail.
func (c *Cluster) TryKubectl(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, c.Command(t.Context(), c.KubectlPath, args...))
}

// Apply hands manifests to `kubectl apply`.
func (c *Cluster) Apply(t testing.TB, manifests string) {
	t.Helper()
	command := c.Command(t.Context(), c.KubectlPath, "apply", "-f", "-")
	command.Stdin = strings.NewReader(manifests)
	MustRun(t, command)
}

// Berth runs berth with KUBECONFIG naming the cluster.
func (c *Cluster) Berth(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, c.Command(t.Context(), BerthPath(t), args...))
}

// BerthPath returns the path of berth, built from this checkout.
func BerthPath(t testing.TB) string {
	t.Helper()
	path, err := BuildBerth()
	if err != nil {
		t.Fatal(err)
	}
	touchSources.Do(func() {
		// go test caches a result until a file that the test looked at changes, and cannot see what go build read.
		_ = filepath.Walk(filepath.Join(path, "..", "..", "internal"), func(string, os.FileInfo, error) error { return nil })
	})
	return path
}

var touchSources sync.Once

// BuildBerth builds bin/berth in the checkout, with the tag of make build, once for each test binary. Go links it only if it is stale.
var BuildBerth = sync.OnceValues(func() (string, error) {
	return build("berth", nil, "-tags=kustomize_disable_go_plugin_support")
})

// BuildPlainBerth builds bin/berth-plain as go install would: with no tag, no linker flags, and cgo if there is a C compiler.
func BuildPlainBerth() (string, error) {
	return build("berth-plain", []string{"CGO_ENABLED="}, "-tags=", "-ldflags=")
}

func build(name string, env []string, flags ...string) (string, error) {
	module, err := goCommand("", nil, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	// Test binaries run side by side, so each builds under a name of its own and renames the result into place.
	path := filepath.Join(module, "bin", name)
	own := fmt.Sprintf("%s-%d", path, os.Getpid())
	defer os.Remove(own)
	_ = os.Link(path, own) // lets Go see that the last build is still fresh
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", own}, flags, []string{"./cmd/berth"})
	if _, err := goCommand(module, env, args...); err != nil {
		return "", err
	}
	return path, os.Rename(own, path)
}

func goCommand(dir string, env []string, args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%v: %w\n%s", command, err, failed.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}
