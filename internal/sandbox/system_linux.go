package sandbox

import (
	"errors"
	"io/fs"
	"os"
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
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		return 0, false, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return int(lock.Pid), lock.Type != syscall.F_UNLCK, nil
}

// detached puts a process in a session of its own, where closing the terminal does not reach it.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
