package controlplane

import "syscall"

// tiedToParent also gives the child a process group of its own, so that Ctrl-C reaches only the parent, which stops
// its children in order.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
