package http_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
	httpruntime "github.com/laneq/laneq/runtimes/http"
)

func (r *rig) workBehindGate(url string, log *logBuffer) *redisq.Gate {
	gate := new(redisq.Gate)
	runtime := newRuntime(r.t, url, log.attach, func(cfg *httpruntime.Config) { cfg.Gate = gate })
	redisqtest.Work(r.t, r.Queue, redisq.WorkerConfig{Gate: gate}, runtime.Handle)
	return gate
}

func (r *rig) completesAtFirstAttempt(id string) {
	r.t.Helper()
	r.Say(id)
	r.next().end(done)
	if attempt := r.Ends(id, redisq.Completed).Attempt; attempt != 1 {
		r.t.Errorf("%s took %d attempts", id, attempt)
	}
}

func TestAWorkerWhoseAgentIsDownLeavesTheTurnsToOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	port, _ := reservePort(t)
	r.workBehindGate(fmt.Sprintf("http://127.0.0.1:%d", port), new(logBuffer))
	r.agent.Start()
	r.workBehindGate(r.agent.URL, new(logBuffer))
	for i := range 10 {
		r.completesAtFirstAttempt(fmt.Sprint(i))
	}
}

func TestAWorkerStartsClaimingOnceItsAgentIsUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.agent.Listener.Close()
	port, listen := reservePort(t)
	gate := r.workBehindGate(fmt.Sprintf("http://127.0.0.1:%d", port), new(logBuffer))
	if gate.IsOpen() {
		t.Fatal("the gate is open before the agent is up")
	}
	r.agent.Listener = listen()
	r.agent.Start()
	r.completesAtFirstAttempt("a")
}

func TestAProxyThatHasNoAgentClosesTheGateForAWhile(t *testing.T) {
	for _, status := range []int{http.StatusBadGateway, http.StatusServiceUnavailable} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			r, log := newRig(t), new(logBuffer)
			r.agent.Start()
			r.workBehindGate(r.agent.URL, log)
			r.begin().refuse(status, "")
			r.next().end(done)
			r.Ends("a", redisq.Completed)
			contains(t, log.String(), "takes no turns", "takes turns again")
		})
	}
}
