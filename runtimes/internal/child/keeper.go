package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	keeperName  = "laneq-keeper" // as argv[0], turns this executable into a keeper
	lifelineFD  = 3
	sweepPause  = 10 * time.Millisecond
	sweepRounds = 500 // bounds the wait for a process that cannot be killed, such as one under sudo
)

// A keeper starts from init so that any program that imports a runtime can be one, with no call in its main.
func init() {
	if len(os.Args) > 1 && os.Args[0] == keeperName {
		syscall.Exit(keep(os.Args[1:]))
	}
}

// keep runs a command until it exits or the lifeline closes, kills whatever is left, and returns
// the command's status as a shell would.
func keep(command []string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	pid, err := launch(command)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 127
	}
	abandoned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		close(abandoned)
	}()
	exited, childless := make(chan int, 1), make(chan struct{})
	go func() {
		reap(pid, exited)
		close(childless)
	}()

	status := 128 + int(syscall.SIGKILL)
	select {
	case status = <-exited:
	case <-abandoned:
	case <-signals:
	}
	sweep(pid, childless)
	return status
}

func launch(command []string) (pid int, err error) {
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	syscall.CloseOnExec(lifelineFD)
	// Only the command may hold these, or the worker would not see it close them.
	defer closeAll(os.Stdin, os.Stdout)
	return syscall.ForkExec(command[0], command, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
}

// reap collects children until there are none, and reports the status of the one named.
func reap(pid int, exited chan<- int) {
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case reaped == pid && status.Signaled():
			exited <- 128 + int(status.Signal())
		case reaped == pid:
			exited <- status.ExitStatus()
		}
	}
}

// sweep kills the keeper's descendants. Agents give each tool a process group of its own, so killing
// the command's group is not enough; and it repeats because a process can fork while it is being listed.
func sweep(group int, childless <-chan struct{}) {
	for range sweepRounds {
		children := childrenByParent()
		for doomed := children[os.Getpid()]; len(doomed) > 0; doomed = append(doomed[1:], children[doomed[0]]...) {
			_ = syscall.Kill(doomed[0], syscall.SIGKILL)
		}
		_ = syscall.Kill(-group, syscall.SIGKILL)
		select {
		case <-childless:
			return
		case <-time.After(sweepPause):
		}
	}
}
