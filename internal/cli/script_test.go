package cli_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/laneq/laneq/internal/cli"
	"github.com/laneq/laneq/internal/ingresstest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

const (
	patience = time.Minute
	// A process built with -race otherwise sleeps for a second as it exits.
	quickExit = "GORACE=atexit_sleep_ms=0"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"laneq": func() { os.Exit(cli.Main()) }})
}

// Each script has its own ingress; [ingresstest.Start] says how the agent behaves.
func TestScripts(t *testing.T) {
	hangsUp := httptest.NewUnstartedServer(nil)
	hangsUp.Config.ConnState = func(conn net.Conn, _ http.ConnState) { conn.Close() }
	hangsUp.Start()
	t.Cleanup(hangsUp.Close)

	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			url, _ := ingresstest.Start(t)
			env.Vars = append(env.Vars, quickExit, "LANEQ_URL="+url, "LANEQ_TOKEN="+ingresstest.Token, "LANEQ_ADMIN_TOKEN="+ingresstest.AdminToken,
				"INGRESS_ADDR="+strings.TrimPrefix(url, "http://"), "HANGS_UP="+hangsUp.Listener.Addr().String())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"until": until, "setenv": setenv, "write": write},
	})
}

// until PATTERN COMMAND... runs the command until it succeeds and its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s; the last run gave the error %v", args[0], err)
		}
	}
}

// setenv NAME TEXT sets a variable to text with Go's escapes.
func setenv(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], unescape(ts, args[1]))
}

// write FILE TEXT writes text with Go's escapes.
func write(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(unescape(ts, args[1])), 0o600))
}

func unescape(ts *testscript.TestScript, text string) string {
	text, err := strconv.Unquote(`"` + text + `"`)
	ts.Check(err)
	return text
}

func waitForPhase(t *testing.T, queue *redisq.Queue, session string, phase redisq.Phase) {
	t.Helper()
	testredis.Eventually(t, "the session is "+string(phase), func() bool {
		state, err := queue.Session(t.Context(), session)
		return err == nil && state.Phase == phase
	})
}
