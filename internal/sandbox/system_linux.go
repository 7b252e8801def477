package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// tryLock takes a POSIX lock, which lasts until the file is closed or the process ends. It returns nil if another
// process has it.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		return nil, nil
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

// lockHolder asks the kernel which other process has a lock. The id is not positive if the holder is on another
// machine or in another container. The holder itself must not ask: closing the file would release its lock.
func lockHolder(path string) (pid int, held bool, err error) {
	lock, err := lockOn(path)
	return int(lock.Pid), lock.Type != syscall.F_UNLCK, err
}

func lockOn(path string) (syscall.Flock_t, error) {
	none := syscall.Flock_t{Type: syscall.F_UNLCK}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		return none, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return lock, nil
}

// announceEnd turns a lock into a shared one. That still keeps out the next holder, and tells it to wait.
func announceEnd(lock *os.File) error {
	return syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK})
}

// holderStays reports whether a lock has a holder that is not on its way out.
func holderStays(path string) (bool, error) {
	first, err := lockOn(path)
	if first.Type != syscall.F_WRLCK || isDoomed(int(first.Pid)) {
		return false, err
	}
	// A holder that went just now left no status to read.
	again, err := lockOn(path)
	return again.Type == syscall.F_WRLCK, err
}

// isDoomed reports whether a process is exiting, or has yet to take a signal that ends it. A killed process keeps its
// locks until the kernel has freed its memory, and SIGKILL shows as pending for all that time.
func isDoomed(pid int) bool {
	const endingSignals = 1<<(syscall.SIGKILL-1) | 1<<(syscall.SIGTERM-1) | 1<<(syscall.SIGINT-1)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // One that cannot be seen is taken to stay.
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		pending, _ := strconv.ParseUint(value, 16, 64)
		if name == "State" && strings.HasPrefix(value, "Z") || name == "ShdPnd" && pending&endingSignals != 0 {
			return true
		}
	}
	return false
}

// detached puts a process in a session of its own, where closing the terminal does not reach it.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
