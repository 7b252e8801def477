// Package sandbox_test uses `berth sandbox` as a person does: through the real program and real kubectl.
package sandbox_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// processes returns the live processes whose command line names the sandbox's folder, by id.
func processes(s *harness.Sandbox) map[int]string {
	found := map[int]string{}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(s.Dir)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return found
}

func nothingRuns(s *harness.Sandbox) error {
	if left := processes(s); len(left) > 0 {
		return fmt.Errorf("still running: %v", left)
	}
	return nil
}

// pidOf reads a process's id from `status`, and returns 0 if it has none.
func pidOf(t *testing.T, s *harness.Sandbox, name string) int {
	t.Helper()
	row := regexp.MustCompile(`(?m)^` + name + ` +(\d+) `).FindStringSubmatch(harness.Run(t, s.Sandbox(t, "status")).Stdout)
	if row == nil {
		return 0
	}
	pid, _ := strconv.Atoi(row[1])
	return pid
}

func send(t *testing.T, s *harness.Sandbox, name string, signal syscall.Signal) int {
	t.Helper()
	pid := pidOf(t, s, name)
	if processes(s)[pid] == "" {
		t.Fatalf("status gives %s the id %d, which is not one of the sandbox's", name, pid)
	}
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
	return pid
}

func expect(t *testing.T, result harness.Result, status int, pieces ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Status != status {
		t.Errorf("exit status %d, want %d:\n%s", result.Status, status, output)
	}
	contains(t, output, pieces...)
}

func contains(t *testing.T, output string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(output, piece) {
			t.Errorf("%q is missing from:\n%s", piece, output)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLifecycle(t *testing.T) {
	s := harness.NewSandbox(t)
	s.Dir += " it's $HOME" // every printed command has to quote this
	home := t.TempDir()
	t.Setenv("KUBECONFIG", filepath.Join(home, "config"))
	expect(t, harness.Run(t, s.Sandbox(t, "status")), 1, "There is no sandbox")

	printed := s.Up(t, "--nodes", "2").Stdout
	s.Kubectl(t, "run", "web", "--image=nginx")
	s.Kubectl(t, "wait", "--timeout=2m", "--for=condition=Ready", "pod/web")
	web := s.Kubectl(t, "get", "pod", "web", "-o", "jsonpath={.metadata.uid} {.spec.nodeName} {.status.podIP}")

	t.Run("what it prints can be pasted", func(t *testing.T) {
		script := regexp.MustCompile(`(?m)^  (eval|kubectl) .*$`).FindAllString(printed, -1)
		shell := exec.Command("sh", "-ec", strings.Join(append(script, "command -v kubectl"), "\n"))
		shell.Env = append(os.Environ(), "HOME="+home, "PATH="+filepath.Dir(harness.BerthPath(t))+":"+os.Getenv("PATH"))
		expect(t, harness.Run(t, shell), 0, "node01   Ready", "node02   Ready", s.KubectlPath)
		if _, err := os.Stat(filepath.Join(home, "config")); err == nil {
			t.Error("the user's kubeconfig was written")
		}
	})
	t.Run("status", func(t *testing.T) {
		expect(t, harness.Run(t, s.Sandbox(t, "status")), 0, "2 of 2 nodes are Ready", "kube-controller-manager", filepath.Join(s.Dir, "logs", "etcd.log"))
	})
	t.Run("it is private", func(t *testing.T) { checkPrivate(t, s) })
	t.Run("up again changes nothing", func(t *testing.T) {
		expect(t, harness.Run(t, s.Sandbox(t, "up", "--nodes", "2")), 0, "already running")
		expect(t, harness.Run(t, s.Sandbox(t, "up", "--nodes", "5")), 2, "--nodes=2", "down --delete")
		expect(t, harness.Run(t, s.Sandbox(t, "up", "--scheduler", "stock")), 2, "stop it first")
	})
	t.Run("another runs beside it", func(t *testing.T) {
		other := harness.StartSandbox(t, "--node-names", "solo")
		if got := other.Kubectl(t, "get", "nodes,pods", "-o", "name"); got != "node/solo\n" {
			t.Errorf("the other sandbox holds %q", got)
		}
		expect(t, harness.Run(t, other.Sandbox(t, "down")), 0, "stopped")
		must(t, nothingRuns(other))
		s.Kubectl(t, "get", "pod", "web")
	})
	t.Run("a process that dies is restarted", func(t *testing.T) {
		old := send(t, s, "kube-controller-manager", syscall.SIGKILL)
		harness.Eventually(t, func() error {
			if pid := pidOf(t, s, "kube-controller-manager"); pid == 0 || pid == old {
				return fmt.Errorf("its id is %d", pid)
			}
			return nil
		})
	})
	t.Run("up resumes one that has just been killed", func(t *testing.T) {
		send(t, s, "sandbox", syscall.SIGTERM)
		contains(t, s.Up(t).Stdout, "up again")
	})
	t.Run("a crash leaves nothing, and its stale ids end nobody", func(t *testing.T) {
		s.Kubectl(t, "config", "set-context", "--current", "--namespace=default")
		send(t, s, "sandbox", syscall.SIGKILL)
		harness.Eventually(t, func() error { return nothingRuns(s) })

		bystander := exec.Command("sleep", "600")
		exited, err := controlplane.StartTied(bystander)
		must(t, err)
		defer bystander.Process.Kill() //nolint:errcheck // it has gone only if the test has failed
		stale := fmt.Sprintf(`[{"name": "sandbox", "pid": %d}]`, bystander.Process.Pid)
		must(t, os.WriteFile(filepath.Join(s.Dir, "processes.json"), []byte(stale), 0o600))
		expect(t, harness.Run(t, s.Sandbox(t, "status")), 1, "is stopped")
		expect(t, harness.Run(t, s.Sandbox(t, "down")), 0, "No sandbox is running")
		select {
		case <-exited:
			t.Error("down ended a stranger")
		default:
		}
	})

	// A resume that fails must not spoil the next one.
	expect(t, harness.Run(t, s.Sandbox(t, "up", "--extra-arg", "etcd=--no-such-flag")), 2, "not defined: -no-such-flag")
	before := s.Cluster
	contains(t, s.Up(t, "--scheduler", "stock").Stdout, "up again")
	if again := before.Kubectl(t, "get", "pod", "web", "-o", "jsonpath={.metadata.uid} {.spec.nodeName} {.status.podIP}"); again != web {
		t.Errorf("the pod was %q and is now %q", web, again)
	}
	contains(t, s.Kubectl(t, "config", "view"), "namespace: default")
	t.Run("a second scheduler notices its own", func(t *testing.T) {
		awaitFromBerthRun(t, s, "the sandbox's own. Standing by")
		awaitFromBerthRun(t, s, "schedulerName=berth lease=berth holder=berth-sandbox", "--leader-elect=false")
		if log, err := os.ReadFile(controlplane.LogPath(s.Dir, controlplane.Berth)); err != nil || bytes.Contains(log, []byte("Another scheduler")) {
			t.Errorf("the sandbox's berth took itself for a rival: %v\n%s", err, log)
		}
	})

	notes := filepath.Join(s.Dir, "notes.txt")
	must(t, os.WriteFile(notes, nil, 0o600))
	expect(t, harness.Run(t, s.Sandbox(t, "down", "--delete")), 0, "deleted")
	must(t, nothingRuns(s))
	if left, _ := os.ReadDir(s.Dir); len(left) != 1 || left[0].Name() != "notes.txt" {
		t.Errorf("the folder holds %v, want only the user's file", left)
	}
}

func awaitFromBerthRun(t *testing.T, s *harness.Sandbox, saying string, flags ...string) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer log.Close()
	run := s.Command(t.Context(), harness.BerthPath(t), append([]string{"run", "--secure-port=0"}, flags...)...)
	run.Stderr = log
	exited, err := controlplane.StartTied(run)
	must(t, err)
	harness.Eventually(t, func() error {
		if text, _ := os.ReadFile(log.Name()); !bytes.Contains(text, []byte(saying)) {
			return fmt.Errorf("%q is missing from:\n%s", saying, text)
		}
		return nil
	})
	must(t, run.Process.Kill())
	<-exited
}

// checkPrivate tries each port that the sandbox's processes listen on, without credentials.
func checkPrivate(t *testing.T, s *harness.Sandbox) {
	must(t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		secret := strings.HasSuffix(path, ".key") || strings.HasSuffix(path, "kubeconfig") || filepath.Dir(path) == s.Dir && entry.IsDir()
		if info, err := os.Stat(path); secret && (err != nil || info.Mode().Perm()&0o077 != 0) {
			t.Errorf("%s is not its owner's alone: %v, %v", path, info, err)
		}
		return err
	}))

	sockets := map[string]bool{}
	for pid := range processes(s) {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			target, _ := os.Readlink(file)
			sockets[target] = true
		}
	}
	tcp4, _ := os.ReadFile("/proc/net/tcp")
	tcp6, _ := os.ReadFile("/proc/net/tcp6")
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	listeners := 0
	for line := range strings.Lines(string(tcp4) + string(tcp6)) {
		const address, state, inode, listening, loopback = 1, 3, 9, "0A", "0100007F:"
		fields := strings.Fields(line)
		if fields[state] != listening || !sockets["socket:["+fields[inode]+"]"] {
			continue
		}
		listeners++
		hex, onLoopback := strings.CutPrefix(fields[address], loopback)
		if !onLoopback {
			t.Errorf("something listens on %s", fields[address])
			continue
		}
		port, _ := strconv.ParseUint(hex, 16, 16)
		for _, scheme := range []string{"http", "https"} {
			url := fmt.Sprintf("%s://127.0.0.1:%d/metrics", scheme, port)
			if response, err := stranger.Get(url); err == nil {
				response.Body.Close()
				if response.StatusCode < http.StatusBadRequest {
					t.Errorf("%s answers a stranger with %s", url, response.Status)
				}
			}
		}
	}
	if listeners != 6 {
		t.Errorf("found %d listeners, want etcd's two, the API server and its egress proxy, the controller manager and the scheduler", listeners)
	}
}

func TestAFailedUpLeavesNothingAndSaysWhy(t *testing.T) {
	s := harness.NewSandbox(t)
	result := harness.Run(t, s.Sandbox(t, "up", "--nodes", "1", "--extra-arg", "kube-controller-manager=--no-such-flag"))
	expect(t, result, 2, "kube-controller-manager stopped", "unknown flag: --no-such-flag", filepath.Join(s.Dir, "logs", "kube-controller-manager.log"))
	must(t, nothingRuns(s))

	s.Up(t, "--node-names", "fresh")
	if got := s.Kubectl(t, "get", "nodes", "-o", "name"); got != "node/fresh\n" {
		t.Errorf("the next up has the nodes %q", got)
	}
	// Nobody could run `down` after this.
	must(t, os.Rename(s.Dir, filepath.Join(t.TempDir(), "removed")))
	harness.Eventually(t, func() error { return nothingRuns(s) })
}

func TestAnUpThatIsCutShortLeavesNothing(t *testing.T) {
	owner := exec.Command("sleep", "600")
	_, err := controlplane.StartTied(owner)
	must(t, err)
	defer owner.Process.Kill() //nolint:errcheck // the last case has ended it

	for _, c := range []struct {
		name string
		cut  func(up *os.Process) error
	}{
		{"interrupted", func(up *os.Process) error { return up.Signal(os.Interrupt) }},
		{"killed", (*os.Process).Kill},
		{"its owner ends", func(*os.Process) error { return owner.Process.Kill() }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := harness.NewSandbox(t)
			up := s.Sandbox(t, "up")
			up.Env = append(up.Env, fmt.Sprintf("%s=%d", sandbox.OwnerVariable, owner.Process.Pid))
			exited, err := controlplane.StartTied(up)
			must(t, err)
			harness.Eventually(t, func() error {
				_, err := os.Stat(controlplane.LogPath(s.Dir, "kube-apiserver"))
				return err
			})
			must(t, c.cut(up.Process))
			<-exited
			if up.ProcessState.Success() {
				t.Error("up succeeded")
			}
			if up.ProcessState.Exited() {
				must(t, nothingRuns(s))
			}
			harness.Eventually(t, func() error { return nothingRuns(s) })
		})
	}
}

// The archive is a stopped sandbox of the first layout, without its keys and logs. It is a released format: never
// change it.
func TestResumesTheFirstLayout(t *testing.T) {
	t.Setenv(harness.VersionVariable, "") // its data is of one release
	s := harness.NewSandbox(t)
	must(t, os.Mkdir(s.Dir, 0o700))
	harness.MustRun(t, exec.Command("tar", "-xzf", "testdata/version-1.tar.gz", "-C", s.Dir))
	contains(t, s.Up(t).Stdout, "up again")
	s.Kubectl(t, "scale", "deployment", "web", "--replicas=3")
	await(t, s, `web 3/3 3 3`, "get deployment web")
	await(t, s, `^node/node02$`, "get nodes -l disk=ssd -o name")
}
