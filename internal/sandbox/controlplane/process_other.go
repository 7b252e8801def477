//go:build !linux

package controlplane

import "syscall"

// tiedToParent has nothing to tie on a system for which no control plane is built.
func tiedToParent() *syscall.SysProcAttr { return nil }
