// Package controlplane runs a real Kubernetes control plane as child processes, on loopback, with TLS and RBAC.
//
// Each process is described as data (components.go) and one runner launches them all (process.go). The children
// cannot outlive the process that started them, however it ends.
package controlplane

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/berth-sched/berth/internal/sandbox/programs"
)

const loopback = "127.0.0.1"

// What a control plane keeps in its folder.
const (
	DataFolder   = "etcd"
	KeyFolder    = "pki"
	ConfigFolder = "config"
	LogFolder    = "logs"
)

// Options describe a control plane.
type Options struct {
	// Dir holds the data, keys and logs. A folder that was used before resumes with its objects.
	Dir      string
	Programs programs.Folder
	// Port is the API server's port if it is free. Otherwise, and if it is 0, any free port is taken.
	Port int
	// ExtraArgs, by process name, follow the built-in arguments and so override them.
	ExtraArgs map[string][]string
	// NoAdmission starts the API server without the plugins that change or refuse workloads, until EnableAdmission.
	NoAdmission bool
}

// A ControlPlane is etcd, an API server, and whatever else has been launched beside them.
// Its methods may be called concurrently, for different processes.
type ControlPlane struct {
	options   Options
	keys      keyFolder
	authority *authority
	prober    *http.Client
	egress    *http.Server
	etcdPort  int

	mu       sync.Mutex
	children []*child // in the order of their first launch
}

// Start starts etcd and kube-apiserver and returns when they serve. The context bounds only the start: the caller
// must Close the control plane.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	c := &ControlPlane{options: options, keys: keyFolder(filepath.Join(options.Dir, KeyFolder))}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *ControlPlane) start(ctx context.Context) error {
	for _, folder := range []string{DataFolder, KeyFolder, ConfigFolder, LogFolder} {
		if err := os.MkdirAll(filepath.Join(c.options.Dir, folder), 0o700); err != nil {
			return err
		}
	}
	if err := c.makeKeys(); err != nil {
		return err
	}
	if err := c.startEgressProxy(); err != nil {
		return err
	}
	ports, err := freePorts(3, c.options.Port)
	if err != nil {
		return err
	}
	c.options.Port, c.etcdPort = ports[0], ports[1]
	if err := c.Launch(ctx, c.etcd(ports[2])); err != nil {
		return err
	}
	server := c.apiServer()
	if c.options.NoAdmission {
		server.Args = append(server.Args, "--disable-admission-plugins="+workloadAdmission)
	}
	return c.Launch(ctx, server)
}

// EnableAdmission restarts an API server that was started with NoAdmission.
func (c *ControlPlane) EnableAdmission(ctx context.Context) error {
	c.Kill(programs.APIServer)
	return c.Launch(ctx, c.apiServer())
}

// URL is the API server's address.
func (c *ControlPlane) URL() string { return localURL(c.options.Port) }

// Port is the API server's port.
func (c *ControlPlane) Port() int { return c.options.Port }

// Programs is the folder that the programs are run from.
func (c *ControlPlane) Programs() programs.Folder { return c.options.Programs }

// LogPath is the file that takes a process's output.
func (c *ControlPlane) LogPath(name string) string { return LogPath(c.options.Dir, name) }

// LogPath is the file that takes the output of a process of the control plane in dir.
func LogPath(dir, name string) string { return filepath.Join(dir, LogFolder, name+".log") }

func (c *ControlPlane) configPath(name string) string {
	return filepath.Join(c.options.Dir, ConfigFolder, name)
}

// Launch starts a process and returns when it is ready. If it does not get there, it is ended, and the error quotes
// the line of its log that says why.
func (c *ControlPlane) Launch(ctx context.Context, process Process) error {
	if c.PID(process.Name) != 0 {
		return fmt.Errorf("%s is already running", process.Name)
	}
	started, err := spawn(process, c.options.ExtraArgs[process.Name], c.LogPath(process.Name))
	if err != nil {
		return err
	}
	c.mu.Lock()
	if i := c.index(process.Name); i >= 0 {
		c.children[i] = started
	} else {
		c.children = append(c.children, started)
	}
	c.mu.Unlock()
	if err := started.awaitReady(ctx, c.prober); err != nil {
		started.kill()
		return err
	}
	return nil
}

// Restart launches a process again, with the same arguments and ports. It stops it first if it still runs.
func (c *ControlPlane) Restart(ctx context.Context, name string) error {
	last := c.child(name)
	if last == nil {
		return fmt.Errorf("%s was never started", name)
	}
	last.stop()
	return c.Launch(ctx, last.process)
}

// Stop asks a process to end, kills it if it is slow, and returns when it has gone.
func (c *ControlPlane) Stop(name string) {
	if last := c.child(name); last != nil {
		last.stop()
	}
}

// Kill ends a process as a crash would, and returns when it has gone.
func (c *ControlPlane) Kill(name string) {
	if last := c.child(name); last != nil {
		last.kill()
	}
}

// PID returns the id of a process, or 0 if it does not run.
func (c *ControlPlane) PID(name string) int {
	if last := c.child(name); last != nil && last.running() {
		return last.command.Process.Pid
	}
	return 0
}

// Failure says how a process ended, with the line of its log that says why. It is nil while the process runs.
func (c *ControlPlane) Failure(name string) error {
	if last := c.child(name); last != nil && !last.running() {
		return last.failure()
	}
	return nil
}

// Names lists the processes that have been launched, running or not.
func (c *ControlPlane) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := make([]string, len(c.children))
	for i, each := range c.children {
		names[i] = each.process.Name
	}
	return names
}

// Close stops every process, clients before their servers.
func (c *ControlPlane) Close() {
	if c.prober != nil {
		c.prober.CloseIdleConnections()
	}
	for _, name := range slices.Backward(c.Names()) {
		c.Stop(name)
	}
	if c.egress != nil {
		c.egress.Close()
	}
}

func (c *ControlPlane) child(name string) *child {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(name); i >= 0 {
		return c.children[i]
	}
	return nil
}

func (c *ControlPlane) index(name string) int {
	return slices.IndexFunc(c.children, func(each *child) bool { return each.process.Name == name })
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (int, error) {
	ports, err := freePorts(1, 0)
	if err != nil {
		return 0, err
	}
	return ports[0], nil
}

// freePorts tries the preferred port first. It picks the rest from below Linux's ephemeral range, where no outgoing
// connection can take a port before its server listens, or while that server restarts.
func freePorts(count, preferred int) ([]int, error) {
	const lowest, highest = 11000, 30000
	var ports []int
	for attempt := 0; len(ports) < count; attempt++ {
		port := lowest + rand.IntN(highest-lowest)
		if attempt == 0 && preferred != 0 {
			port = preferred
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err == nil {
			defer listener.Close()
			ports = append(ports, port)
		} else if attempt > 1000 {
			return nil, fmt.Errorf("no free port on loopback: %w", err)
		}
	}
	return ports, nil
}

func localURL(port int) string { return "https://" + net.JoinHostPort(loopback, strconv.Itoa(port)) }
