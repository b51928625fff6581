package app_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

func newFleet(t *testing.T, env ...string) *fleettest.Fleet {
	return fleettest.New(t, "redis://"+testredis.Addr(t), append([]string{"LANEQ_RUNTIME=echo", "LANEQ_ECHO_DELAY=0"}, env...)...)
}

func configFile(t *testing.T, content string) (variable string) {
	path := filepath.Join(t.TempDir(), "laneq.json5")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "LANEQ_CONFIG=" + path
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func contains(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("%q is missing from:\n%.2000s", fragment, text)
		}
	}
}

func get(url, token string) string {
	req := must(http.NewRequest(http.MethodGet, url, nil))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func awaitEvent(t *testing.T, c *client.Client, session, eventType string) client.Event {
	t.Helper()
	for event, err := range c.Events(t.Context(), session, "") {
		if must(event, err).Type == eventType {
			return event
		}
	}
	panic("the events ended")
}

func TestHelpListsTheVariables(t *testing.T) {
	for program, variable := range map[string]string{"ingress": "LANEQ_ADMIN_TOKEN", "worker": "LANEQ_RUNTIME"} {
		help := must(exec.Command(fleettest.Binary(t, program), "--help").Output())
		contains(t, string(help), variable, "LANEQ_REDIS_URL", "LANEQ_LOG_LEVEL", "OTEL_EXPORTER_OTLP_ENDPOINT")
	}
}

func TestAMistakeStopsStartUpAndIsNamed(t *testing.T) {
	unused := httptest.NewServer(http.NotFoundHandler())
	defer unused.Close()
	fleet := newFleet(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+unused.URL)
	noRedis := "LANEQ_REDIS_URL=unix://ana:hunter2@" + filepath.Join(t.TempDir(), "absent")
	for _, c := range []struct{ program, variable, naming string }{
		{"worker", "LANEQ_RUNTIME=", "LANEQ_RUNTIME is required"},
		{"worker", "LANEQ_RUNTIME=gpt", "echo"},
		{"worker", "LANEQ_CONCURRENCY=many", "LANEQ_CONCURRENCY"},
		{"worker", "LANEQ_CONCURRENCY=0", "LANEQ_CONCURRENCY must be at least 1"},
		{"worker", "LANEQ_LISTEN=127.0.0.1", "LANEQ_LISTEN"},
		{"ingress", "LANEQ_LISTEN=:0", "without a token"},
		{"ingress", "LANEQ_LOG_FORMAT=xml", "LANEQ_LOG_FORMAT"},
		{"ingress", "LANEQ_MAX_READERS=-1", "LANEQ_MAX_READERS"},
		{"ingress", "OTEL_TRACES_EXPORTER=zipkin", "OTEL_TRACES_EXPORTER"},
		{"ingress", configFile(t, `{laneq: {destinations: {bot: {url: "`+unused.URL+`", secret: "hunter2!"}}}}`), "destinations.bot"},
		{"ingress", configFile(t, `{laneq: {destinations: {bot: {url: "`+unused.URL+`", secret: "whsec_YWJj"}}}}`), "at least 24"},
		{"ingress", configFile(t, `{laneq: {destinations: {bot: {url: "`+unused.URL+`", secret: "${UNSET_SECRET}"}}}}`), "UNSET_SECRET"},
		{"ingress", noRedis, "LANEQ_REDIS_URL"},
	} {
		t.Run(c.naming, func(t *testing.T) {
			process := fleet.Start(c.program, c.variable)
			if code := process.Wait(); code != 1 || strings.Contains(process.Log(), "hunter2") {
				t.Errorf("exit code %d after:\n%s", code, process.Log())
			}
			contains(t, process.Log(), c.naming)
		})
	}
}

func TestBothProgramsServeAndStopCleanly(t *testing.T) {
	fleet := newFleet(t, "LANEQ_TOKEN=old, new", "LANEQ_METRICS_TOKEN=scraper", "LANEQ_LOG_FORMAT=json")
	ingress, worker := fleet.Ingress(), fleet.Worker()
	c := client.New(ingress.URL, "new")
	contains(t, must(c.Send(t.Context(), "s", client.Input{Text: "hello"}, client.MaxWait)).Reply.Text, "hello")
	contains(t, get(ingress.URL, ""), "<html")
	for _, url := range []string{ingress.URL, worker.URL} {
		contains(t, get(url+"/metrics", "scraper"), "laneq_", `lane="main"`)
		contains(t, get(url+"/metrics", ""), "unauthorized")
	}
	contains(t, get(worker.URL+"/v1/sessions", ""), "404")

	worker.Term()
	if code := worker.Wait(); code != 0 {
		t.Errorf("the worker's exit code is %d", code)
	}
	held := make(chan client.Receipt)
	go func() { held <- must(c.Send(t.Context(), "t", client.Input{Text: "hello"}, client.MaxWait)) }()
	awaitEvent(t, c, "t", "queued")
	ingress.Term()
	contains(t, (<-held).State, "waiting")
	if code := ingress.Wait(); code != 0 {
		t.Errorf("the ingress's exit code is %d", code)
	}
	contains(t, ingress.Log(), `"msg":"queue open"`)
}

func TestOnlyTheProcessThatUsesAVariableNeedsIt(t *testing.T) {
	fleet := newFleet(t, configFile(t, `{laneq: {runtimes: {http: {url: "${UNSET_URL}"}}}}`))
	c := client.New(fleet.Ingress().URL, "")
	fleet.Worker()
	contains(t, must(c.Send(t.Context(), "s", client.Input{Text: "hello"}, client.MaxWait)).State, "completed")

	worker := fleet.Start("worker", "LANEQ_RUNTIME=HTTP")
	if code := worker.Wait(); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	contains(t, worker.Log(), "laneq.runtimes.http.url", "UNSET_URL is not set")
}

func TestOpenClawsKeysAreFollowedOrNamed(t *testing.T) {
	fleet := newFleet(t, "LANEQ_ECHO_DELAY=1h", configFile(t, `{agents: {defaults: {subagents: {runTimeoutSeconds: 1, maxSpawnDepth: 2}}}}`))
	ingress := fleet.Ingress()
	fleet.Worker()
	child := client.Input{Text: "slow words", Lane: "subagent"}
	contains(t, must(client.New(ingress.URL, "").Send(t.Context(), "s", child, 60e9)).State, "timed_out")
	contains(t, ingress.Log(), "has no effect", "agents.defaults.subagents.maxSpawnDepth")
}

func TestAWorkerIsReadyOnlyWhileItsAgentIsUp(t *testing.T) {
	agent := httptest.NewServer(http.NotFoundHandler())
	defer agent.Close()
	worker := newFleet(t).Worker("LANEQ_RUNTIME=http", "LANEQ_AGENT_URL="+agent.URL)
	agent.Close()
	testredis.Eventually(t, "the worker is not ready", func() bool { return strings.Contains(get(worker.URL+"/readyz", ""), `"status":503`) })
	contains(t, get(worker.URL+"/readyz", ""), "the agent is down")
	contains(t, get(worker.URL+"/healthz", ""), `"ok":true`)
}

func TestAnIngressRefusesAMisspeltDestination(t *testing.T) {
	_, err := client.New(newFleet(t).Ingress().URL, "").Send(t.Context(), "s", client.Input{Text: "hello", Deliver: "bto"}, 0)
	contains(t, fmt.Sprint(err), `deliver "bto"`)
}

func TestACronRunsAgentWorksUnderCronNested(t *testing.T) {
	fleet := newFleet(t)
	c := client.New(fleet.Ingress().URL, "")
	fleet.Worker()
	must(c.UpdateLane(t.Context(), "cron-nested", client.LaneUpdate{Paused: new(true)}))
	must(c.Send(t.Context(), "job", client.Input{ID: "a", Text: "report", Lane: "cron"}, 0))
	awaitEvent(t, c, "job", "started")
	contains(t, must(c.Lookup(t.Context(), "job", "a", 200e6)).State, "running")

	must(c.UpdateLane(t.Context(), "cron-nested", client.LaneUpdate{Paused: new(false)}))
	contains(t, must(c.Wait(t.Context(), "job", "a")).State, "completed")
}

func TestTheWatchdogUsesTheConfigFilesThresholds(t *testing.T) {
	fleet := newFleet(t, "LANEQ_ECHO_DELAY=1h", configFile(t, `{diagnostics: {stuckSessionWarnMs: 100, stuckSessionAbortMs: 200}}`))
	c := client.New(fleet.Ingress().URL, "")
	fleet.Worker()
	contains(t, must(c.Send(t.Context(), "s", client.Input{Text: "slow words"}, 60e9)).Reason, "stalled")
}
