//go:build !linux

package fleettest

import "syscall"

// dieWithParent has no equivalent outside Linux, where only the test's cleanup ends a process.
func dieWithParent() *syscall.SysProcAttr { return nil }
