package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/berth-sched/berth/internal/sandbox"
)

// A Sandbox is a Cluster made by `berth sandbox up`: with controllers, a scheduler and simulated kubelets.
type Sandbox struct {
	Cluster
	Dir string
}

// StartSandbox runs `berth sandbox up` with the given flags. The sandbox lasts until the test ends.
func StartSandbox(t testing.TB, flags ...string) *Sandbox {
	t.Helper()
	s := NewSandbox(t)
	s.Up(t, flags...)
	return s
}

// NewSandbox chooses a folder and starts nothing. Whatever runs there is stopped when the test ends.
func NewSandbox(t testing.TB) *Sandbox {
	t.Helper()
	s := &Sandbox{Dir: filepath.Join(t.TempDir(), "sandbox")}
	t.Cleanup(func() { MustRun(t, s.Sandbox(t, "down")) })
	return s
}

// Up runs `berth sandbox up`, connects the clients, and returns what it printed.
func (s *Sandbox) Up(t testing.TB, flags ...string) Result {
	t.Helper()
	if version := os.Getenv(VersionVariable); version != "" {
		flags = append([]string{"--kubernetes-version", version}, flags...)
	}
	result := Run(t, s.Sandbox(t, "up", flags...))
	if result.Status != 0 {
		t.Fatalf("cannot start a sandbox:\n%s", result.Stderr)
	}
	var err error
	if s.Cluster, err = connect(sandbox.Folder(s.Dir).Kubeconfig(), sandbox.Folder(s.Dir).Kubectl()); err != nil {
		t.Fatal(err)
	}
	return result
}

// Sandbox prepares a `berth sandbox` command for this sandbox's folder.
func (s *Sandbox) Sandbox(t testing.TB, verb string, flags ...string) *exec.Cmd {
	t.Helper()
	command := exec.Command(BerthPath(t), append([]string{"sandbox", verb, "--dir", s.Dir}, flags...)...)
	command.Env = append(os.Environ(), OwnedByTest())
	return command
}

// OwnedByTest is the environment setting with which a sandbox stops when the test binary ends.
func OwnedByTest() string { return fmt.Sprintf("%s=%d", sandbox.OwnerVariable, os.Getpid()) }
