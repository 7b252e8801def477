//go:build linux

package live

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/e2e/scrape"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

const (
	reservations  = `scheduler_cache_size{type="assumed_pods"}`
	runningTasks  = `scheduler_goroutines{operation="binding"}`
	pendingWrites = "berth_pending_writes"
)

// berth is a running `berth run`.
type berth struct {
	c       *cluster
	command *exec.Cmd
	exited  chan struct{}
	logPath string
	port    scrape.Port
	// idleGoroutines is how many it had when it became ready.
	idleGoroutines float64
}

func (c *cluster) schedulerKubeconfig() string {
	return plane.As(c.T, controlplane.SchedulerUser.Name).Kubeconfig
}

// startBerth runs berth in kube-scheduler's place, with its stock roles and no election. Later flags override that.
func (c *cluster) startBerth(flags ...string) *berth {
	c.Helper()
	standard := []string{"--scheduler-name=default-scheduler", "--leader-elect=false", "--kubeconfig=" + c.schedulerKubeconfig()}
	return c.launch(slices.Concat(standard, flags)...).awaitReady()
}

// launch runs berth with no flags but these and those for serving on loopback.
func (c *cluster) launch(flags ...string) *berth {
	c.Helper()
	port, err := controlplane.FreePort()
	c.must(err)
	b := &berth{c: c, logPath: filepath.Join(c.TempDir(), "log"), port: scrape.Port{Number: port, User: plane.Config}}
	log, err := os.Create(b.logPath)
	c.must(err)
	defer log.Close()
	args := slices.Concat([]string{"run", "-v=2", "--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port)}, flags)
	b.command = exec.Command(harness.BerthPath(c.T), args...)
	b.command.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=")
	b.command.Stdout, b.command.Stderr = log, log
	b.exited, err = controlplane.StartTied(b.command)
	c.must(err)
	c.Cleanup(func() {
		b.kill()
		text := b.log()
		if strings.Contains(text, "DATA RACE") || strings.Contains(text, "panic: ") {
			c.Errorf("berth raced or panicked:\n%s", text)
		} else if c.Failed() {
			c.Logf("the end of the log of berth %s:\n%s", strings.Join(flags, " "), text[max(0, len(text)-6000):])
		}
	})
	return b
}

func (b *berth) awaitReady() *berth {
	b.c.Helper()
	b.c.eventually(func() error {
		select {
		case <-b.exited:
			b.c.Fatalf("berth ended: %v", b.command.ProcessState)
		default:
		}
		_, err := b.port.Text(b.c.ctx, "/readyz")
		return err
	})
	b.idleGoroutines = b.metric("go_goroutines")
	return b
}

func (b *berth) log() string {
	text, err := os.ReadFile(b.logPath)
	b.c.must(err)
	return string(text)
}

func (b *berth) awaitLog(saying string) {
	b.c.Helper()
	b.c.eventually(func() error {
		if !strings.Contains(b.log(), saying) {
			return fmt.Errorf("the log does not say %q", saying)
		}
		return nil
	})
}

func (b *berth) signal(signal os.Signal) {
	b.c.Helper()
	b.c.must(b.command.Process.Signal(signal))
}

func (b *berth) kill() {
	_ = b.command.Process.Kill() // It may have ended already.
	<-b.exited
}

func (b *berth) terminate() {
	b.c.Helper()
	b.signal(syscall.SIGTERM)
	b.awaitExit()
}

func (b *berth) awaitExit() {
	b.c.Helper()
	select {
	case <-b.exited:
	case <-time.After(harness.Patience):
		b.c.Fatal("berth did not end")
	}
	if !b.command.ProcessState.Success() {
		b.c.Fatalf("berth ended with %v", b.command.ProcessState)
	}
}

func (b *berth) metric(series string) (value float64) {
	b.c.Helper()
	b.c.eventually(func() error {
		metrics, err := b.port.Metrics(b.c.ctx)
		var found bool
		if value, found = metrics[series]; err == nil && !found {
			return fmt.Errorf("no series %s", series)
		}
		return err
	})
	return value
}

func (b *berth) awaitMetric(series string, want float64) {
	b.c.Helper()
	b.c.eventually(func() error {
		if got := b.metric(series); got != want {
			return fmt.Errorf("%s is %v, want %v", series, got, want)
		}
		return nil
	})
}

// awaitQuiet waits until berth has nothing left to write.
func (b *berth) awaitQuiet() {
	b.c.Helper()
	b.awaitMetric(runningTasks, 0)
	b.awaitMetric(pendingWrites, 0)
}

// awaitAttempts waits until pods have been found unschedulable n more times.
func (b *berth) awaitAttempts(n float64) {
	b.c.Helper()
	const series = `scheduler_schedule_attempts_total{profile="default-scheduler",result="unschedulable"}`
	want := b.metric(series) + n
	b.c.eventually(func() error {
		if got := b.metric(series); got < want {
			return fmt.Errorf("%v failed attempts, want %v", got, want)
		}
		return nil
	})
}

// configFile writes a KubeSchedulerConfiguration with the given body, and returns the flag that names it.
func (c *cluster) configFile(body string) string {
	path := filepath.Join(c.TempDir(), "config.yaml")
	c.must(os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	return "--config=" + path
}
