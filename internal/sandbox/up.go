package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/berth-sched/berth/internal/sandbox/controlplane"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// A Request is what `up` was asked for. What it leaves empty stays as it was, or else takes its default.
type Request struct {
	// Contents names the cluster's first objects: the flags that describe them, in a fixed order.
	Contents string
	// InitialObjects makes those objects. It is not called for a sandbox that exists.
	InitialObjects func() (InitialObjects, error)

	Kubernetes string
	// Programs is a folder with the control plane's programs.
	Programs string
	// Scheduler is SchedulerBerth or SchedulerStock.
	Scheduler string
	// SchedulerConfig is a KubeSchedulerConfiguration. If it points to "", the stored one is dropped.
	SchedulerConfig *string
	// SchedulerConfigName is the file that it came from, for messages.
	SchedulerConfigName string
	// ExtraArgs are more flags for the processes, by name.
	ExtraArgs map[string][]string

	// Progress is told what is happening, and warned.
	Progress io.Writer
}

// An Outcome says what `up` had to do.
type Outcome int

// The outcomes.
const (
	Created Outcome = iota
	Resumed
	AlreadyRunning
)

// Up makes or resumes the sandbox, and returns when it is usable. If it fails, or the context ends, nothing is left
// running and the stored settings are as they were.
func (f Folder) Up(ctx context.Context, request Request) (Outcome, error) {
	// Mistakes are found before the folder is touched, and looked for again once no other command can change it.
	stored, _, err := f.resolveSettings(request)
	if err != nil {
		return 0, err
	}
	var initial InitialObjects
	if !stored.Created {
		if initial, err = request.InitialObjects(); err != nil {
			return 0, err
		}
	}
	lock, err := f.lockForCommand(ctx, request.Progress)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	wasCreated := stored.Created
	stored, wanted, err := f.resolveSettings(request)
	if err != nil {
		return 0, err
	}
	if wasCreated && !stored.Created {
		return 0, fmt.Errorf("the sandbox in %s has just been deleted", f)
	}
	if running, err := holderStays(f.path(supervisorLock)); err != nil {
		return 0, err
	} else if running && stored.Created {
		if !reflect.DeepEqual(stored, wanted) {
			return 0, fmt.Errorf("the sandbox in %s is running with other settings; stop it first with `berth sandbox down`", f)
		}
		return AlreadyRunning, nil
	}

	if !stored.Created {
		return Created, f.start(ctx, wanted, initial, request.Progress)
	}
	if err := f.start(ctx, wanted, InitialObjects{}, request.Progress); err != nil {
		return 0, errors.Join(err, f.save(stored))
	}
	return Resumed, nil
}

// resolveSettings returns the stored settings, which are zero unless there is a sandbox to resume, and those that result from the request.
func (f Folder) resolveSettings(request Request) (stored, wanted settings, err error) {
	if stored, err = f.settings(); errors.Is(err, ErrNoSandbox) {
		err = f.checkUnused()
	}
	if err != nil {
		return stored, wanted, err
	}
	if !stored.Created {
		stored = settings{}
	}
	wanted = stored
	wanted.Version = layoutVersion
	wanted.Contents = cmp.Or(request.Contents, stored.Contents)
	wanted.Scheduler = cmp.Or(request.Scheduler, stored.Scheduler, SchedulerBerth)
	if request.SchedulerConfig != nil {
		wanted.SchedulerConfig = *request.SchedulerConfig
	}
	if request.ExtraArgs != nil {
		if wanted.ExtraArgs = request.ExtraArgs; len(wanted.ExtraArgs) == 0 {
			wanted.ExtraArgs = nil
		}
	}
	if request.Programs != "" {
		if wanted.Programs, err = filepath.Abs(request.Programs); err != nil {
			return stored, wanted, err
		}
	}
	if wanted.Kubernetes, err = programs.ParseVersion(cmp.Or(request.Kubernetes, stored.Kubernetes)); err != nil {
		return stored, wanted, err
	}
	// kube-scheduler judges its own configuration, and may accept what berth cannot honour.
	if wanted.Scheduler == SchedulerBerth && wanted.SchedulerConfig != "" {
		if _, err := profile.Parse(cmp.Or(request.SchedulerConfigName, "the sandbox's --config"), []byte(wanted.SchedulerConfig)); err != nil {
			return stored, wanted, err
		}
	}
	const advice = "resume it with a plain `berth sandbox up`, remove it with `berth sandbox down --delete`, or choose another --dir"
	switch {
	case stored.Created && wanted.Contents != stored.Contents:
		err = fmt.Errorf("the sandbox in %s was made with other nodes or files (%s): %s", f, stored.Contents, advice)
	case stored.Created && wanted.Kubernetes != stored.Kubernetes:
		err = fmt.Errorf("the sandbox in %s holds the data of Kubernetes %s: %s", f, stored.Kubernetes, advice)
	}
	return stored, wanted, err
}

func (f Folder) start(ctx context.Context, s settings, initial InitialObjects, progress io.Writer) error {
	// A supervisor that was killed, or that of an `up` that was, may still be on its way out.
	if _, err := f.Down(ctx); err != nil {
		return err
	}
	if err := f.save(s); err != nil {
		return err
	}
	found, err := programs.Find(ctx, programs.Options{Version: s.Kubernetes, Folder: s.Programs, Progress: progress})
	if err != nil {
		return err
	}
	if !s.Created {
		if err := os.RemoveAll(f.path(controlplane.DataFolder)); err != nil {
			return err
		}
	}
	if err := f.linkKubectl(found); err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	supervisor, err := f.startSupervisor(cancel)
	if err != nil {
		return err
	}
	defer supervisor.instructions.Close()
	if err = f.bringUp(ctx, supervisor, found, initial, progress); err == nil {
		return nil
	}
	// If a process has died, the supervisor is about to say why, which is more use than the failed request's error.
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	err = cmp.Or(context.Cause(ctx), err)
	_ = supervisor.instructions.Close()
	_, stopErr := f.Down(context.WithoutCancel(ctx))
	if stopErr == nil {
		<-supervisor.exited
	}
	return errors.Join(err, stopErr)
}
