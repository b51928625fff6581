// Package child runs programs that talk over standard input and output, and that must not outlive the worker.
//
// Each program runs under a keeper: a copy of this executable that kills the program and everything
// that it started once the program exits, is closed, or loses its worker, even to SIGKILL.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// exitGrace is how long a program has to exit by itself after its input is closed.
const exitGrace = 2 * time.Second

// Spec says what to start.
type Spec struct {
	// Command is the program, looked up in the worker's PATH, and its arguments.
	Command []string
	// Dir is the working directory. Default: the worker's.
	Dir string
	// Env adds to the few harmless variables that are inherited, and overrides them.
	Env map[string]string
}

// Process is a running program. Read gives its standard output and Write feeds its standard input.
// It must be closed.
type Process struct {
	name          string
	stdin, stdout *os.File
	lifeline      *os.File // the keeper acts when this closes
	stderr        tail
	secrets       *strings.Replacer
	exited        chan struct{}
	exitErr       error
	closing       sync.Once
}

// Start starts a program under a keeper.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("no command to start")
	}
	program, err := Find(spec.Command[0])
	if err != nil {
		return nil, err
	}
	p := &Process{name: filepath.Base(program), secrets: masking(spec.Env), exited: make(chan struct{})}
	keeper, err := p.startKeeper(program, spec)
	if err != nil {
		p.closePipes()
		return nil, fmt.Errorf("start %s: %w", p.name, err)
	}
	go func() {
		p.exitErr = keeper.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Find returns the absolute path of a program, which holds in any working directory.
func Find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func (p *Process) startKeeper(program string, spec Spec) (*exec.Cmd, error) {
	self, selfErr := executable()
	var stdin, stdout, lifeline *os.File
	var stdinErr, stdoutErr, lifelineErr error
	stdin, p.stdin, stdinErr = os.Pipe()
	p.stdout, stdout, stdoutErr = os.Pipe()
	lifeline, p.lifeline, lifelineErr = os.Pipe()
	defer closeAll(stdin, stdout, lifeline)
	if err := errors.Join(selfErr, stdinErr, stdoutErr, lifelineErr); err != nil {
		return nil, err
	}
	keeper := &exec.Cmd{
		Path:       self,
		Args:       append([]string{keeperName, program}, spec.Command[1:]...),
		Dir:        spec.Dir,
		Env:        environment(spec.Env),
		Stdin:      stdin,
		Stdout:     stdout,
		Stderr:     &p.stderr,
		ExtraFiles: []*os.File{lifeline},
		WaitDelay:  exitGrace,
		// Its own session, so that Ctrl-C drains the worker instead of ending its agents.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return keeper, keeper.Start()
}

// Read reads the program's standard output.
func (p *Process) Read(b []byte) (int, error) { return p.stdout.Read(b) }

// Write writes to the program's standard input.
func (p *Process) Write(b []byte) (int, error) { return p.stdin.Write(b) }

// Close closes the program's input and gives it a moment to exit. It returns once the program and all
// that it started are gone. It may be called more than once, and concurrently with Read and Write.
func (p *Process) Close() error {
	p.closing.Do(func() {
		closeAll(p.stdin)
		impatience := time.AfterFunc(exitGrace, func() { closeAll(p.lifeline) })
		defer impatience.Stop()
		<-p.exited
		p.closePipes()
	})
	return nil
}

// Failure closes a program that has stopped answering, and says how it ended, with the last of its standard error.
func (p *Process) Failure() error {
	_ = p.Close()
	ending := "exit status 0"
	if p.exitErr != nil {
		ending = p.exitErr.Error()
	}
	return fmt.Errorf("%s ended (%s) with stderr %q", p.name, ending, p.secrets.Replace(strings.TrimSpace(string(p.stderr))))
}

func (p *Process) closePipes() { closeAll(p.stdin, p.stdout, p.lifeline) }

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}

// tail keeps the end of what is written to it.
type tail []byte

const tailBytes = 2 << 10

func (t *tail) Write(b []byte) (int, error) {
	*t = append(*t, b...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(b), nil
}
