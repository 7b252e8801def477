//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/berth-sched/berth/e2e/scrape"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

type contender string

const (
	berth contender = "berth"
	// untuned has Go's default collector setting, as kube-scheduler has. Left alone, berth chooses a tighter one.
	untuned contender = "berth, GOGC=100"
	stock   contender = "kube-scheduler"
	ceiling contender = "bindings alone"
)

// contenders are in the order of their turns. The ceiling is next to berth, since their ratio is the most sensitive to noise.
var contenders = []contender{berth, ceiling, untuned, stock}

// scheduler is a running berth or kube-scheduler.
type scheduler struct {
	pid  int
	port scrape.Port
}

// startScheduler gives both the same user and the same configuration, with the client's limit lifted.
// The context that it returns ends if the scheduler does.
func (c *cluster) startScheduler(ctx context.Context, who contender, binary string) (context.Context, *scheduler, error) {
	processes := c.plane.Processes
	config, err := processes.SchedulerConfig(nil)
	if err != nil {
		return nil, nil, err
	}
	port, err := controlplane.FreePort()
	if err != nil {
		return nil, nil, err
	}
	command := []string{binary, "run"}
	switch who {
	case untuned:
		command = []string{"GOGC=100", binary, "run"}
	case stock:
		binary = processes.Programs().Path(programs.Scheduler)
		command = []string{binary}
	}
	if err := uncache(binary); err != nil {
		return nil, nil, err
	}
	process := controlplane.Process{Name: "scheduler", Path: "env", Args: slices.Concat(
		[]string{"-u", "GOGC", "-u", "GOMEMLIMIT"}, command,
		[]string{"--config=" + config, "--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port)},
	)}
	if err := processes.Launch(ctx, process); err != nil {
		return nil, nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil && processes.PID(process.Name) != 0 {
			time.Sleep(time.Second)
		}
		text, _ := os.ReadFile(processes.LogPath(process.Name)) // Only to explain the failure.
		fail(fmt.Errorf("%s ended:\n%s", who, text[max(0, len(text)-2000):]))
	}()
	return ctx, &scheduler{pid: processes.PID(process.Name), port: scrape.Port{Number: port, User: c.plane.Config}}, nil
}

// uncache drops a program from the page cache. Linux maps cached pages in the pieces in which they came, and those of a
// file that was just linked are up to 2 MiB. A program's resident size would vary by 20 MiB with the history of its file.
func uncache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

// profile takes a CPU profile as soon as berth serves, and a heap profile when the function that it returns is called.
func (s *scheduler) profile(ctx context.Context, folder string) (finish func()) {
	save := func(name, path string) error {
		body, err := s.port.Text(ctx, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(folder, name), []byte(body), 0o644)
	}
	var cpu errgroup.Group
	cpu.Go(func() error {
		_, _ = poll(ctx, time.Minute, func() (bool, error) { // If it never serves, saving says so.
			status, _, _ := s.port.Get(ctx, "/livez")
			return status == http.StatusOK, nil
		})
		return save("cpu.pprof", "/debug/pprof/profile?seconds=10")
	})
	return func() {
		if err := errors.Join(cpu.Wait(), save("heap.pprof", "/debug/pprof/heap?gc=1")); err != nil {
			log.Print("cannot save a profile: ", err)
		}
	}
}

// usage is what a process has taken since it started.
type usage struct {
	cpu time.Duration
	// peakMemory is the largest resident size. It includes mappedFiles, the pages of the program and its libraries.
	peakMemory, mappedFiles float64
}

func (s *scheduler) usage() (usage, error) {
	process, err := procfs.NewProc(s.pid)
	if err != nil {
		return usage{}, err
	}
	stat, err := process.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	return usage{cpu: time.Duration(stat.CPUTime() * float64(time.Second)), peakMemory: float64(status.VmHWM), mappedFiles: float64(status.RssFile)}, err
}
