//go:build !linux

package sandbox

import (
	"os"
	"syscall"

	"github.com/berth-sched/berth/internal/sandbox/programs"
)

func tryLock(string) (*os.File, error) { return nil, programs.Supported() }

func lockHolder(string) (pid int, held bool, err error) { return 0, false, programs.Supported() }

func announceEnd(*os.File) error { return programs.Supported() }

func holderStays(string) (bool, error) { return false, programs.Supported() }

func detached() *syscall.SysProcAttr { return nil }
