//go:build agents

package openclaw_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

func TestOpenClawsOwnClientSendsListsAndAborts(t *testing.T) {
	fleet := fleettest.New(t, "redis://"+testredis.Addr(t), "LANEQ_TOKEN=gateway", "LANEQ_ADMIN_TOKEN=admin")
	ingress := fleet.Ingress()
	fleet.Worker("LANEQ_RUNTIME=echo", "LANEQ_ECHO_DELAY=1h")
	queue := client.New(ingress.URL, "gateway")

	home := t.TempDir()
	call := func(token, method, params string) (result payload, output string, err error) {
		url := "ws" + strings.TrimPrefix(ingress.URL, "http")
		cmd := exec.CommandContext(t.Context(), "openclaw", "gateway", "call", method,
			"--url", url, "--token", token, "--params", params, "--json", "--timeout", "60000")
		cmd.Dir, cmd.Env = home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdout, err := cmd.Output()
		if err == nil {
			err = json.Unmarshal(stdout, &result)
		}
		return result, string(stdout) + stderr.String(), err
	}
	succeed := func(token, method, params string) payload {
		t.Helper()
		result, output, err := call(token, method, params)
		if err != nil {
			t.Fatalf("%s: %v\n%s", method, err, output)
		}
		return result
	}

	sent := succeed("gateway", "chat.send", `{"sessionKey":"agent:main:main","message":"héllo there","idempotencyKey":"run-1"}`)
	equal(t, sent.RunID+" "+sent.Status, "run-1 started")
	for event, err := range queue.Events(t.Context(), "agent:main:main", "") {
		if err != nil {
			t.Fatal(err)
		}
		if event.Type == "started" {
			break
		}
	}
	equal(t, succeed("gateway", "sessions.list", `{}`).Sessions, "[{agent:main:main true [run-1]}]")

	// On loopback the client proves no device, so each call is a new owner.
	const abort = `{"sessionKey":"agent:main:main","runId":"run-1"}`
	if _, output, err := call("gateway", "chat.abort", abort); err == nil || !strings.Contains(output, "unauthorized") {
		t.Errorf("another owner's abort: %v\n%s", err, output)
	}
	equal(t, succeed("admin", "chat.abort", abort).RunIDs, []string{"run-1"})
	message, err := queue.Wait(t.Context(), "agent:main:main", "run-1")
	equal(t, []any{message.State, err}, []any{"aborted", nil})
}
