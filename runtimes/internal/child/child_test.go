package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/laneq/laneq/runtimes/internal/child"
)

// stubborn ignores its input and every polite signal, and prints the pids of itself and of a tool
// in another process group.
const stubborn = `trap '' TERM HUP INT; set -m; sleep 300 & echo $$ $!; wait`

func TestMain(m *testing.M) {
	if os.Getenv("CHILD_TEST_WORKER") == "" {
		os.Exit(m.Run())
	}
	p, err := child.Start(child.Spec{Command: []string{"bash", "-c", stubborn}})
	if err != nil {
		panic(err)
	}
	_, _ = io.Copy(os.Stdout, p)
}

func start(t *testing.T, script string, env map[string]string) *child.Process {
	t.Helper()
	p, err := child.Start(child.Spec{Command: []string{"bash", "-c", script}, Env: env})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func readPids(t *testing.T, r io.Reader) (program, tool int) {
	t.Helper()
	if _, err := fmt.Fscanln(r, &program, &tool); err != nil {
		t.Fatal(err)
	}
	if !alive(program) || !alive(tool) {
		t.Fatal("the program or its tool did not start")
	}
	return program, tool
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

func awaitDeath(t *testing.T, pids ...int) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for _, pid := range pids {
		for ; alive(pid); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("process %d is still running", pid)
			}
		}
	}
}

func TestInputAndOutputAreThePrograms(t *testing.T) {
	p := start(t, "cat", nil)
	fmt.Fprintln(p, "hello")
	if line, err := bufio.NewReader(p).ReadString('\n'); line != "hello\n" {
		t.Fatalf("read %q, %v", line, err)
	}
}

func TestOnlyHarmlessAndNamedVariablesArePassed(t *testing.T) {
	for _, name := range []string{"LANEQ_TOKEN", "LANEQ_ADMIN_TOKEN", "LANEQ_REDIS_URL", "ANY_OTHER"} {
		t.Setenv(name, "secret")
	}
	t.Setenv("TZ", "UTC")
	t.Setenv("HOME", "/secret")
	env, _ := io.ReadAll(start(t, "env", map[string]string{"KEY": "given", "HOME": "/given"}))
	if strings.Contains(string(env), "secret") {
		t.Errorf("the environment leaks:\n%s", env)
	}
	for _, want := range []string{"TZ=UTC", "KEY=given", "HOME=/given"} {
		if !strings.Contains(string(env), want+"\n") {
			t.Errorf("%s is missing from:\n%s", want, env)
		}
	}
}

func TestCloseEndsAProgramThatIgnoresItAndItsTools(t *testing.T) {
	t.Parallel()
	p := start(t, stubborn, nil)
	program, tool := readPids(t, p)
	_ = p.Close()
	awaitDeath(t, program, tool)
}

func TestAKilledWorkerLeavesNoProgramOrTool(t *testing.T) {
	worker := exec.Command(os.Args[0])
	worker.Env = append(os.Environ(), "CHILD_TEST_WORKER=1")
	out, _ := worker.StdoutPipe()
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	program, tool := readPids(t, out)
	_ = worker.Process.Kill()
	_ = worker.Wait()
	awaitDeath(t, program, tool)
}

func TestFailureGivesTheStatusAndTheEndOfStderr(t *testing.T) {
	got := start(t, "seq 100000 >&2; echo no such model >&2; exit 3", nil).Failure().Error()
	if !strings.Contains(got, "exit status 3") || !strings.Contains(got, "no such model") || len(got) > 4<<10 {
		t.Fatalf("failure: %s", got)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	_, err := child.Start(child.Spec{Command: []string{"no-such-agent"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-agent") {
		t.Fatalf("error: %v", err)
	}
}

func TestAFailureDoesNotQuoteAKey(t *testing.T) {
	p, err := child.Start(child.Spec{
		Command: []string{"sh", "-c", `echo "bad key $KEY" >&2; exit 1`},
		Env:     map[string]string{"KEY": "sk-0123456789abcdef"},
	})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, p)
	if failure := p.Failure().Error(); !strings.Contains(failure, `"bad key $KEY"`) {
		t.Errorf("failure: %s", failure)
	}
}
