package controlplane

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// startLimit is generous because a busy machine, or a large database, slows a start tenfold.
	startLimit = 3 * time.Minute
	stopLimit  = 10 * time.Second
)

// A Process describes one program of a control plane.
type Process struct {
	// Name identifies the process and names its log.
	Name string
	Path string
	Args []string
	// ReadyURL answers 200 once the process serves. If it is empty, the process is ready as soon as it has started.
	ReadyURL string
}

// A child is one run of a Process.
type child struct {
	process Process
	command *exec.Cmd
	log     Log
	exited  chan struct{}
}

func spawn(process Process, extraArgs []string, logPath string) (*child, error) {
	output, log, err := OpenLog(logPath)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command := exec.Command(process.Path, slices.Concat(process.Args, extraArgs)...)
	command.Stdout, command.Stderr = output, output
	// etcd reads its flags from the environment too, and refuses to start if both set one.
	command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "ETCD_") })
	exited, err := StartTied(command)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", process.Name, err)
	}
	return &child{process: process, command: command, log: log, exited: exited}, nil
}

// StartTied starts a command that the kernel kills when this process ends. The channel closes once the command has
// ended and been waited for.
func StartTied(command *exec.Cmd) (chan struct{}, error) {
	command.SysProcAttr = tiedToParent()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The kernel kills the child when the thread that forked it ends, so that thread must outlive it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := command.Start()
		started <- err
		if err == nil {
			_ = command.Wait() // the outcome is in command.ProcessState
		}
	}()
	return exited, <-started
}

func (c *child) awaitReady(ctx context.Context, prober *http.Client) error {
	if c.process.ReadyURL == "" {
		return nil
	}
	// A probe that hangs must not hide that the process has gone.
	probing, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	go func() {
		select {
		case <-c.exited:
			cancel()
		case <-probing.Done():
		}
	}()
	for !probe(probing, prober, c.process.ReadyURL) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-probing.Done():
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.running():
			return c.log.Failure(fmt.Sprintf("%s was not ready after %v", c.process.Name, startLimit))
		default:
			return c.failure()
		}
	}
	return nil
}

func (c *child) failure() error {
	return c.log.Failure(fmt.Sprintf("%s stopped (%v)", c.process.Name, c.command.ProcessState))
}

func probe(ctx context.Context, prober *http.Client, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := prober.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func (c *child) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

func (c *child) stop() {
	_ = c.command.Process.Signal(syscall.SIGTERM) // fails only if it has gone
	select {
	case <-c.exited:
	case <-time.After(stopLimit):
		c.kill()
	}
}

func (c *child) kill() {
	_ = c.command.Process.Kill() // fails only if it has gone
	<-c.exited
}
