package cli_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/ingresstest"
	"github.com/laneq/laneq/redisq"
)

func TestDevServesASteeredRunAndSaysWhatToTry(t *testing.T) {
	t.Parallel()
	dev := fleettest.Exec(t, exec.Command("laneq", "dev"), quickExit, "LANEQ_LISTEN=127.0.0.1:0", "LANEQ_ECHO_DELAY=1ms")
	url := dev.WaitForLog(`export LANEQ_URL=(\S+)\n  laneq chat`)[1]
	laneq := func(args ...string) string {
		t.Helper()
		p := fleettest.Exec(t, exec.Command("laneq", args...), quickExit, "LANEQ_URL="+url)
		if code := p.Wait(); code != 0 {
			t.Fatalf("laneq %v exited with %d", args, code)
		}
		return p.Log()
	}

	// The pause makes the second message certain to find the first unfinished.
	laneq("lanes", "pause", "main")
	laneq("send", "demo", "plan a trip", "--id", "1")
	laneq("send", "demo", "to Porto", "--id", "2")
	laneq("lanes", "resume", "main")
	if reply := laneq("send", "demo", "to Porto", "--id", "2", "--wait"); !strings.Contains(reply, "a trip") || !strings.HasSuffix(reply, "to Porto\n") {
		t.Errorf("the steer's reply is %q, not that of the run it joined", reply)
	}

	dev.Term()
	if code := dev.Wait(); code != 0 {
		t.Errorf("dev exited with %d", code)
	}
}

// heldChat starts a piped chat in session "s", and waits until its run is holding.
func heldChat(t *testing.T) (*fleettest.Process, *redisq.Queue) {
	url, queue := ingresstest.Start(t)
	cmd := exec.Command("laneq", "chat", "s")
	cmd.Stdin = strings.NewReader("hold on\n")
	chat := fleettest.Exec(t, cmd, quickExit, "LANEQ_URL="+url, "LANEQ_TOKEN="+ingresstest.Token)
	chat.WaitForLog("hold on")
	return chat, queue
}

func TestInterruptingAPipedChatStopsItsRun(t *testing.T) {
	t.Parallel()
	chat, queue := heldChat(t)
	if err := syscall.Kill(chat.PID(), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if code := chat.Wait(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
	waitForPhase(t, queue, "s", redisq.PhaseIdle)
}

func TestAPipedChatFailsWhenItsSessionIsDeleted(t *testing.T) {
	t.Parallel()
	chat, queue := heldChat(t)
	if err := queue.DeleteSession(t.Context(), "s"); err != nil {
		t.Fatal(err)
	}
	if code := chat.Wait(); code != 1 || !strings.Contains(chat.Log(), "1 message did not complete") {
		t.Errorf("exit code %d after %q", code, chat.Log())
	}
}

func TestChatInATerminal(t *testing.T) {
	t.Parallel()
	url, queue := ingresstest.Start(t)
	cmd := exec.CommandContext(t.Context(), "laneq", "chat", "s")
	cmd.Env = []string{quickExit, "TERM=xterm-256color", "LANEQ_URL=" + url, "LANEQ_TOKEN=" + ingresstest.Token}
	term := openTerminal(t, cmd)

	term.expect("Ctrl-D leaves")
	term.press("hold on\r")
	waitForPhase(t, queue, "s", redisq.PhaseRunning)
	term.press("go left\r")
	term.expect(`steered: "go left"`)

	// Someone else's steer reaches this screen, without its escape sequence.
	if _, err := queue.Send(t.Context(), redisq.Message{Session: "s", Text: "\x1b]0;title\a\n"}); err != nil {
		t.Fatal(err)
	}
	term.expect("heard �]0;title�")

	term.press("\x1b")
	term.expect("aborted")

	term.press("hold again\n")
	waitForPhase(t, queue, "s", redisq.PhaseRunning)
	term.press("now\r")
	term.expect(`steered: "now"`)
	term.press("\x03")
	term.expect("aborted")

	term.press("\x04")
	if err := cmd.Wait(); err != nil {
		t.Errorf("after Ctrl-D: %v", err)
	}
}

// terminal is the user's side of a pseudo-terminal.
type terminal struct {
	t      *testing.T
	tty    *os.File
	mu     sync.Mutex
	unread string
	wrote  chan struct{}
}

func openTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tty.Close() })
	term := &terminal{t: t, tty: tty, wrote: make(chan struct{}, 1)}
	go func() { _, _ = io.Copy(term, tty) }() // ends with an error when the program does
	return term
}

func (term *terminal) Write(output []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.unread += string(output)
	select {
	case term.wrote <- struct{}{}:
	default:
	}
	return len(output), nil
}

func (term *terminal) press(keys string) {
	if _, err := term.tty.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// expect waits for text, and discards the output up to its end.
func (term *terminal) expect(text string) {
	term.t.Helper()
	for timeout := time.After(patience); ; {
		term.mu.Lock()
		output := term.unread
		_, rest, found := strings.Cut(output, text)
		if found {
			term.unread = rest
		}
		term.mu.Unlock()
		if found {
			return
		}
		select {
		case <-term.wrote:
		case <-timeout:
			term.t.Fatalf("no %q in %q", text, output)
		}
	}
}
