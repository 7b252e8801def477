// Package sandbox is a local cluster: a real control plane, berth as its scheduler, and simulated nodes.
//
// `up` starts one detached process, the supervisor, which simulates the kubelets and is the parent of every other process.
// The kernel ends those when the supervisor ends, and names the supervisor as the holder of a lock on the sandbox's
// folder. So no process id is ever trusted after being stored, and nothing is stale after a crash or a reboot.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth-sched/berth/internal/input/atomicfile"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/text/printable"
)

// layoutVersion is the format of a sandbox's folder. Every later release must open every earlier one.
const layoutVersion = 1

// What a sandbox keeps in its folder, besides the control plane's folders. Only the settings and etcd's data are
// needed to resume.
const (
	settingsFile   = "sandbox.json"
	processesFile  = "processes.json"
	kubeconfigFile = "kubeconfig"
	binFolder      = "bin"
	supervisorLock = "supervisor.lock"
	commandLock    = "command.lock"
)

// ownEntries is all that berth creates or removes in the folder. The settings go last, so that a deletion that is cut
// short can be repeated.
var ownEntries = []string{
	controlplane.DataFolder, controlplane.KeyFolder, controlplane.ConfigFolder, controlplane.LogFolder,
	binFolder, kubeconfigFile, processesFile, supervisorLock, settingsFile,
}

// ErrNoSandbox means that a folder holds no sandbox.
var ErrNoSandbox = errors.New("there is no sandbox")

// A Folder is the absolute path of a sandbox's folder, which need not exist.
type Folder string

// Locate returns the folder at dir, or the default one if dir is empty.
func Locate(dir string) (Folder, error) {
	if err := programs.Supported(); err != nil {
		return "", err
	}
	if dir != "" {
		dir, err := filepath.Abs(dir)
		return Folder(dir), err
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; name a folder with --dir", err)
		}
		state = filepath.Join(home, ".local", "state")
	}
	return Folder(filepath.Join(state, "berth", "sandbox")), nil
}

func (f Folder) path(entry ...string) string {
	return filepath.Join(string(f), filepath.Join(entry...))
}

// Kubeconfig is the path of the administrator's kubeconfig.
func (f Folder) Kubeconfig() string { return f.path(kubeconfigFile) }

// Kubectl is the path of the sandbox's kubectl.
func (f Folder) Kubectl() string { return f.path(binFolder, programs.Kubectl) }

// Env returns the shell lines that point kubectl at the sandbox.
func (f Folder) Env() (string, error) {
	if _, err := f.settings(); err != nil {
		return "", err
	}
	return fmt.Sprintf("export KUBECONFIG=%s\nexport PATH=%s:\"$PATH\"\n",
		printable.ShellWord(f.Kubeconfig()), printable.ShellWord(f.path(binFolder))), nil
}

// The schedulers that a sandbox can run.
const (
	SchedulerBerth = "berth"
	SchedulerStock = "stock"
)

// settings is the content of sandbox.json.
type settings struct {
	Version int `json:"version"`
	// Created is false until the first `up` has finished, and the data is then of no use.
	Created bool `json:"created"`
	// Contents is the flags that made the cluster's first objects. It tells a repeated `up` from a different one.
	Contents   string `json:"contents,omitempty"`
	Kubernetes string `json:"kubernetes"`
	// Programs is the folder that the user named, if any.
	Programs        string              `json:"programs,omitempty"`
	Port            int                 `json:"port,omitempty"`
	Scheduler       string              `json:"scheduler"`
	SchedulerConfig string              `json:"schedulerConfig,omitempty"`
	ExtraArgs       map[string][]string `json:"extraArgs,omitempty"`
}

func (f Folder) settings() (settings, error) {
	var s settings
	path := f.path(settingsFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%w in %s", ErrNoSandbox, f)
	} else if err != nil {
		return s, err
	}
	err = json.Unmarshal(text, &s)
	switch {
	case s.Version > layoutVersion:
		return s, fmt.Errorf("%s: a newer berth made this sandbox (version %d; this one reads up to %d)", path, s.Version, layoutVersion)
	case err != nil:
		return s, fmt.Errorf("%s is not the settings of a sandbox: %w", path, err)
	case s.Version < 1 || s.Kubernetes == "":
		return s, fmt.Errorf("%s is not the settings of a sandbox", path)
	}
	return s, nil
}

func (f Folder) save(s settings) error { return writeJSON(f.path(settingsFile), s) }

func writeJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, 0o600, append(text, '\n'))
}

// checkUnused refuses to make a sandbox where it would overwrite, and later delete, something of the user's.
func (f Folder) checkUnused() error {
	for _, entry := range ownEntries {
		if _, err := os.Lstat(f.path(entry)); err == nil {
			return fmt.Errorf("%s is not a sandbox, and has a %q of its own; choose another --dir", f, entry)
		}
	}
	return nil
}

// linkKubectl puts kubectl alone in the folder that goes on the path, so that no other program of the user's is hidden.
func (f Folder) linkKubectl(from programs.Folder) error {
	if err := os.MkdirAll(f.path(binFolder), 0o700); err != nil {
		return err
	}
	if err := os.Remove(f.Kubectl()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(from.Path(programs.Kubectl), f.Kubectl())
}
