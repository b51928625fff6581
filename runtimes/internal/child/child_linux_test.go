package child_test

import (
	"syscall"
	"testing"
)

func TestAKilledProgramLeavesNoTool(t *testing.T) {
	program, tool := readPids(t, start(t, stubborn, nil))
	_ = syscall.Kill(program, syscall.SIGKILL)
	awaitDeath(t, tool)
}

func TestADaemonDoesNotEscape(t *testing.T) {
	p := start(t, `(setsid sleep 300 & echo $$ $!); cat`, nil)
	_, daemon := readPids(t, p)
	_ = p.Close()
	if alive(daemon) {
		t.Fatal("the daemon outlived Close")
	}
}
