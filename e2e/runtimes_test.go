package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/internal/testredis"
)

func newFleet(t *testing.T) (*fleettest.Fleet, gateway) {
	processes := fleettest.New(t, "redis://"+testredis.Addr(t))
	return processes, connect(t, processes.Ingress())
}

func TestATerminatedOpenAIWorkerHandsItsSteeredRunToTheNext(t *testing.T) {
	processes, g := newFleet(t)
	model := modeltest.Start(t)
	env := []string{
		"LANEQ_RUNTIME=openai", "LANEQ_MODEL=scripted", "OPENAI_BASE_URL=" + model.URL, "LANEQ_SHUTDOWN_GRACE=1ms",
		configFile(t, `{laneq: {runtimes: {openai: {systemPrompt: "Be brief.", params: {stop: ["END"]}}}}}`),
	}
	worker := processes.Worker(env...)
	first := g.send("demo", client.Input{Text: "plan my trip"})
	call := model.Next()
	if !strings.Contains(string(call.Body), `"stop":["END"]`) {
		t.Errorf("the configured params are not in %s", call.Body)
	}
	call.Write("Day one")
	g.event(first, "delta")
	steer := g.send("demo", client.Input{Text: "by train"})
	call.Answer(": fly.")

	model.Next()
	worker.Term()
	if code := worker.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	processes.Worker(env...)
	call = model.Next()
	equal(t, "conversation", call.Transcript(), "system: Be brief.", "user: plan my trip", "assistant: Day one: fly.", "user: by train")
	call.Answer("Day one: ride.")
	equal(t, "reply", []string{g.completed(steer).Reply.Text}, "Day one: fly.\n\nDay one: ride.")
}

func TestAnHTTPWorkerPostsToTheConfiguredAgent(t *testing.T) {
	processes, g := newFleet(t)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"type":"done","text":%q}`, r.Header.Get("Authorization"))
	}))
	t.Cleanup(agent.Close)
	processes.Worker("LANEQ_RUNTIME=http", "LANEQ_AGENT_URL="+agent.URL,
		configFile(t, `{laneq: {runtimes: {http: {headers: {Authorization: "Bearer agent"}}}}}`))
	equal(t, "reply", g.completed(g.send("demo", client.Input{Text: "hi"})).Reply.Segments, "Bearer agent")
}

func TestAWorkerNamesWhatItsRuntimeLacks(t *testing.T) {
	processes := fleettest.New(t, "redis://"+testredis.Addr(t))
	for missing, env := range map[string][]string{
		"LANEQ_MODEL":     {"LANEQ_RUNTIME=openai"},
		"OPENAI_API_KEY":  {"LANEQ_RUNTIME=openai", "LANEQ_MODEL=scripted"},
		"LANEQ_AGENT_URL": {"LANEQ_RUNTIME=http"},
	} {
		if worker := processes.Start("worker", env...); worker.Wait() == 0 || !strings.Contains(worker.Log(), missing) {
			t.Errorf("without %s: %s", missing, worker.Log())
		}
	}
}
