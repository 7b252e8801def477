package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 25 * time.Millisecond
	// shutdownLimit lets each process take its full time to stop.
	shutdownLimit = time.Minute
)

// Running reports whether the sandbox's supervisor is alive.
func (f Folder) Running() (bool, error) {
	_, held, err := lockHolder(f.path(supervisorLock))
	return held, err
}

// Down ends the sandbox's processes, and reports whether there were any. Its objects stay.
func (f Folder) Down(ctx context.Context) (wasRunning bool, err error) {
	pid, held, err := lockHolder(f.path(supervisorLock))
	if err != nil || !held {
		return false, err
	}
	if pid <= 0 {
		return true, fmt.Errorf("the sandbox in %s runs in another container or on another machine; stop it there", f)
	}
	// An id can be reused, but an open handle stays with its process. So ask for the lock's holder again once it is open.
	supervisor, err := os.FindProcess(pid)
	if err != nil {
		return true, err
	}
	gone := func(context.Context) (bool, error) {
		holder, held, err := lockHolder(f.path(supervisorLock))
		return !held || holder != pid, err
	}
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if done, err := gone(ctx); done || err != nil {
			return true, err
		}
		// A second SIGTERM would cut an orderly stop short.
		if stays, _ := holderStays(f.path(supervisorLock)); stays || signal == syscall.SIGKILL {
			if err := supervisor.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
				return true, fmt.Errorf("cannot stop process %d: %w", pid, err)
			}
		}
		if err = wait.PollUntilContextTimeout(ctx, pollInterval, shutdownLimit, true, gone); err == nil || ctx.Err() != nil {
			return true, err
		}
	}
	return true, fmt.Errorf("process %d does not end: %w", pid, err)
}

// Delete stops the sandbox and removes what berth put in its folder, and the folder too if that empties it.
func (f Folder) Delete(ctx context.Context, progress io.Writer) error {
	if _, err := f.Down(ctx); err != nil {
		return err
	}
	if _, err := f.settings(); err != nil {
		return err
	}
	lock, err := f.lockForCommand(ctx, progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := f.Down(ctx); err != nil { // an `up` that held the lock may have started it
		return err
	}
	for _, entry := range append(ownEntries, commandLock) {
		if err := os.RemoveAll(f.path(entry)); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(string(f)); err == nil && info.IsDir() {
		_ = os.Remove(string(f)) // fails, rightly, if the user keeps files there
	}
	return nil
}

// lockForCommand makes the commands that change a folder take turns.
func (f Folder) lockForCommand(ctx context.Context, progress io.Writer) (*os.File, error) {
	var lock *os.File
	attempts := 0
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (locked bool, err error) {
		if attempts++; attempts == int(time.Second/pollInterval) {
			fmt.Fprintf(progress, "Waiting for another berth command that is working in %s\n", f)
		}
		if err := os.MkdirAll(string(f), 0o700); err != nil {
			return false, err
		}
		if lock, err = tryLock(f.path(commandLock)); lock != nil && unlinked(lock) {
			return false, lock.Close()
		}
		return lock != nil, err
	})
	return lock, err
}

// unlinked reports whether an open file has been removed or replaced.
func unlinked(file *os.File) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(open, named)
}
