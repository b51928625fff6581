package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"
)

// loggedBytes is how much of a process's latest output a failed test shows.
const loggedBytes = 16 << 10

// Process is a running program. Methods that wait fail the test when they wait
// in vain, so call those from the test's goroutine.
type Process struct {
	// URL is where the process serves HTTP, once [Process.Ready] has returned.
	URL string

	t      testing.TB
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

// Exec starts any command. Its environment is PATH, HOME and env, so that the
// developer's own LANEQ_ settings and API keys never reach it.
func Exec(t testing.TB, cmd *exec.Cmd, env ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	p.output.grew = make(chan struct{})
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, env...)
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second // a child of the process may keep its output open
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); t.Failed() {
			t.Logf("output of %s:\n%s", p, log[max(0, len(log)-loggedBytes):])
		}
	})
	return p
}

func (p *Process) String() string { return fmt.Sprintf("%s[%d]", filepath.Base(p.cmd.Path), p.PID()) }

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Term asks for a graceful shutdown. Follow it with [Process.Wait].
func (p *Process) Term() { p.signal(syscall.SIGTERM) }

// Freeze suspends the process with SIGSTOP.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

// signal can fail only for a process that has exited.
func (p *Process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Running reports whether the process is still there.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit, and returns its exit code: -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s did not exit", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Log returns the standard output and error so far.
func (p *Process) Log() string {
	text, _ := p.output.read()
	return text
}

// WaitForLog waits until the output matches a regular expression, and returns
// the match and its groups.
func (p *Process) WaitForLog(pattern string) []string {
	p.t.Helper()
	wanted, timeout := regexp.MustCompile(pattern), time.After(patience)
	for exited := false; ; {
		text, grew := p.output.read()
		if match := wanted.FindStringSubmatch(text); match != nil {
			return match
		}
		if exited {
			p.t.Fatalf("%s exited without logging %q", p, pattern)
		}
		select {
		case <-grew:
		case <-p.exited:
			exited = true
		case <-timeout:
			p.t.Fatalf("%s never logged %q", p, pattern)
		}
	}
}

type output struct {
	mu   sync.Mutex
	text []byte
	grew chan struct{} // closed and replaced by each write
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, data...)
	close(o.grew)
	o.grew = make(chan struct{})
	return len(data), nil
}

func (o *output) read() (text string, grew <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text), o.grew
}
