// Package agenttest lets a test play a coding agent line by line, so that the runtimes are tested with only Go.
package agenttest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

const stageVariable = "LANEQ_TEST_STAGE"

// A test binary that is started as an agent only connects its standard input and output to the test.
func init() {
	addr := os.Getenv(stageVariable)
	if addr == "" {
		return
	}
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		panic(err)
	}
	_ = json.NewEncoder(conn).Encode(Launch{Args: os.Args[1:], Env: os.Environ()})
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		syscall.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, conn)
	fmt.Fprintln(os.Stderr, "the puppet crashed")
	syscall.Exit(1)
}

// Launch is how a runtime started its agent.
type Launch struct{ Args, Env []string }

// Puppet is one agent process.
type Puppet struct {
	Launch
	t     testing.TB
	conn  net.Conn
	lines *json.Decoder
}

// Next waits for the runtime to start an agent.
func (s *Stage) Next() *Puppet {
	s.t.Helper()
	_ = s.listener.SetDeadline(time.Now().Add(patience))
	conn, err := s.listener.Accept()
	if err != nil {
		s.t.Fatalf("no agent was started: %v", err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	p := &Puppet{t: s.t, conn: conn, lines: json.NewDecoder(conn)}
	p.Read(&p.Launch)
	return p
}

// Read decodes the next line that the runtime has sent.
func (p *Puppet) Read(into any) {
	p.t.Helper()
	if err := p.lines.Decode(into); err != nil {
		p.t.Fatalf("the agent got no line: %v", err)
	}
}

// Emit prints a line of the agent's output.
func (p *Puppet) Emit(format string, args ...any) { _, _ = fmt.Fprintf(p.conn, format+"\n", args...) }

// Crash makes the process exit with an error.
func (p *Puppet) Crash() { _ = p.conn.Close() }

// Append adds text to the conversation file at path.
func (p *Puppet) Append(path, text string) {
	p.t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.WriteString(text)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}
