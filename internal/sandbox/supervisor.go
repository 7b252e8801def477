package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/kubelets"
	"github.com/berth-sched/berth/internal/sandbox/storage"
)

// OwnerVariable, set to a process id when `up` runs, makes the sandbox stop when that process ends.
const OwnerVariable = "BERTH_SANDBOX_OWNER"

// defaultSchedulerConfig serves the two names that `berth plan` serves.
const defaultSchedulerConfig = "profiles: [{schedulerName: default-scheduler}, {schedulerName: berth}]"

// maxNodesAtRealHeartbeat is the largest cluster whose kubelets renew their Leases as often as real ones do. Beyond it the
// renewals alone would occupy a small machine, so they slow down, and the node controller waits longer to match.
const maxNodesAtRealHeartbeat = 1000

type supervisor struct {
	folder   Folder
	lock     *os.File
	settings settings
	logger   *slog.Logger
	stop     context.CancelCauseFunc

	plane      *controlplane.ControlPlane
	simulation sync.WaitGroup
	listed     []Process
}

// errStopped is why the supervisor ends when it is asked to.
var errStopped = errors.New("the sandbox was stopped")

// Supervise is the sandbox's long-lived process. It takes the steps of the start from `up`, and then keeps the control
// plane running until the context ends.
func (f Folder) Supervise(ctx context.Context, instructions io.Reader, replies io.Writer, logger *slog.Logger) error {
	lock, err := tryLock(f.path(supervisorLock))
	if err != nil || lock == nil {
		return cmp.Or(err, fmt.Errorf("the sandbox in %s is already running", f))
	}
	defer lock.Close()
	ctx, stop := context.WithCancelCause(ctx)
	s := &supervisor{folder: f, lock: lock, logger: logger, stop: stop}
	defer s.shutDown()
	if s.settings, err = f.settings(); err != nil {
		return err
	}
	go s.stopWhenOrphaned(ctx)

	answers := json.NewEncoder(replies)
	if err := s.serveInstructions(ctx, instructions, answers); err != nil {
		if ctx.Err() != nil {
			err = errStopped
		}
		s.shutDown() // first, because writing to an `up` that has gone ends this process
		return errors.Join(err, answers.Encode(reply{Error: err.Error()}))
	}
	s.keepRunning(ctx)
	logger.Info("stopping", "because", context.Cause(ctx))
	return nil
}

// serveInstructions carries out instructions until the last one.
func (s *supervisor) serveInstructions(ctx context.Context, input io.Reader, answers *json.Encoder) error {
	instructions := make(chan instruction, 1)
	go func() {
		for decoder, o := json.NewDecoder(input), (instruction{}); o.Step != detach; instructions <- o {
			if decoder.Decode(&o) != nil {
				s.stop(errors.New("`berth sandbox up` did not finish"))
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(200 * time.Millisecond):
			if err := s.firstFailure(); err != nil {
				return err
			}
		case o := <-instructions:
			if err := errors.Join(s.execute(ctx, o), s.writeProcessList()); err != nil {
				return err
			}
			if err := answers.Encode(reply{}); err != nil || o.Step == detach {
				return err
			}
		}
	}
}

func (s *supervisor) execute(ctx context.Context, o instruction) error {
	switch {
	case o.Step == startAPIServer && s.plane == nil:
		return s.startAPIServer(ctx, o)
	case s.plane == nil:
		return fmt.Errorf("%q came before the API server was started", o.Step)
	case o.Step == enableAdmission:
		return s.plane.EnableAdmission(ctx)
	case o.Step == startControllers:
		return s.startControllers(ctx)
	case o.Step == detach:
		if err := s.firstFailure(); err != nil {
			return err
		}
		s.settings.Created, s.settings.Port = true, s.plane.Port()
		return s.folder.save(s.settings)
	}
	return fmt.Errorf("unknown step %q", o.Step)
}

func (s *supervisor) startAPIServer(ctx context.Context, o instruction) (err error) {
	if err := s.writeProcessList(); err != nil {
		return err
	}
	s.plane, err = controlplane.Start(ctx, controlplane.Options{
		Dir: string(s.folder), Programs: o.Programs, Port: s.settings.Port, ExtraArgs: s.settings.ExtraArgs, NoAdmission: o.NoAdmission,
	})
	if err != nil {
		return err
	}
	return s.plane.WriteKubeconfig(s.folder.Kubeconfig(), controlplane.Admin)
}

func (s *supervisor) startControllers(ctx context.Context) error {
	slowdown, err := s.startSimulation(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if slowdown == 1 {
			return s.plane.StartControllerManager(ctx)
		}
		return s.plane.StartControllerManager(ctx, fmt.Sprintf("--node-monitor-grace-period=%v", 5*slowdown*kubelets.HeartbeatInterval))
	})
	group.Go(func() error {
		config := []byte(cmp.Or(s.settings.SchedulerConfig, defaultSchedulerConfig))
		if s.settings.Scheduler == SchedulerStock {
			return s.plane.StartScheduler(ctx, config)
		}
		executable, err := os.Executable()
		if err != nil {
			return err
		}
		return s.plane.StartBerth(ctx, executable, config)
	})
	return group.Wait()
}

// startSimulation starts the kubelets and the storage drivers, takes the scheduler's Leases, and returns the factor by which heartbeats are slowed.
func (s *supervisor) startSimulation(ctx context.Context) (slowdown time.Duration, err error) {
	config, err := s.plane.Config(controlplane.User{Name: "system:sandbox", Groups: controlplane.Admin.Groups})
	if err != nil {
		return 0, err
	}
	config.UserAgent, config.ContentType, config.WarningHandler = "kubelet", runtime.ContentTypeProtobuf, rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return 0, err
	}
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return 0, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	// Rounding keeps the real interval for 1,000 workers and a control-plane node.
	slowdown = time.Duration(max(1, (len(nodes.Items)+maxNodesAtRealHeartbeat/2)/maxNodesAtRealHeartbeat))
	s.simulation.Go(func() {
		s.stop(kubelets.Run(ctx, client, kubelets.Options{Version: version.GitVersion, Heartbeat: slowdown * kubelets.HeartbeatInterval, Logger: s.logger}))
	})
	s.simulation.Go(func() { s.stop(storage.Run(ctx, client, s.logger)) })
	for _, name := range s.settings.schedulerLeases() {
		s.simulation.Go(func() {
			if err := holdLease(ctx, config, name); err != nil {
				s.logger.Warn("cannot keep the scheduler's Lease", "lease", name, "error", err)
			}
		})
	}
	return slowdown, nil
}

func (s *supervisor) names() []string {
	if s.plane == nil {
		return nil
	}
	return s.plane.Names()
}

func (s *supervisor) firstFailure() error {
	for _, name := range s.names() {
		if err := s.plane.Failure(name); err != nil {
			return err
		}
	}
	return nil
}

// keepRunning restarts a process that ends, as a kubelet does with a control plane's static pods. Servers come before
// their clients, and one that keeps failing is tried at longer and longer intervals.
func (s *supervisor) keepRunning(ctx context.Context) {
	for pause := time.Second; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if s.firstFailure() == nil {
			pause = time.Second
			continue
		}
		pause = min(2*pause, time.Minute)
		for _, name := range s.names() {
			if failure := s.plane.Failure(name); failure != nil {
				s.logger.Warn("restarting", "process", name, "because", failure)
				if err := errors.Join(s.writeProcessList(), s.plane.Restart(ctx, name), s.writeProcessList()); err != nil {
					s.logger.Error("cannot restart", "process", name, "error", err)
					break
				}
			}
		}
	}
}

// writeProcessList lists the processes for `status`.
func (s *supervisor) writeProcessList() error {
	dir := string(s.folder)
	processes := []Process{{Name: supervisorName, PID: os.Getpid(), Log: controlplane.LogPath(dir, supervisorName)}}
	for _, name := range slices.Sorted(slices.Values(s.names())) {
		processes = append(processes, Process{Name: name, PID: s.plane.PID(name), Log: controlplane.LogPath(dir, name)})
	}
	if slices.Equal(processes, s.listed) {
		return nil
	}
	s.listed = processes
	return writeJSON(s.folder.path(processesFile), processes)
}

// stopWhenOrphaned stops a sandbox that nobody could stop any more: its folder has been removed, or its owner has ended.
func (s *supervisor) stopWhenOrphaned(ctx context.Context) {
	var owner *os.Process
	if pid, err := strconv.Atoi(os.Getenv(OwnerVariable)); err == nil && pid > 0 {
		owner, _ = os.FindProcess(pid) // on Linux it always returns a handle
	}
	for ctx.Err() == nil {
		switch time.Sleep(250 * time.Millisecond); {
		case unlinked(s.lock):
			s.stop(errors.New("its folder was removed"))
		case owner != nil && errors.Is(owner.Signal(syscall.Signal(0)), os.ErrProcessDone):
			s.stop(errors.New("its owner has ended"))
		}
	}
}

func (s *supervisor) shutDown() {
	if err := announceEnd(s.lock); err != nil {
		s.logger.Warn("cannot mark the sandbox as stopping", "error", err)
	}
	s.stop(errStopped)
	s.simulation.Wait()
	if s.plane != nil {
		s.plane.Close()
	}
}
