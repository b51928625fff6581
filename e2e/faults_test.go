//go:build realredis

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

// endlessRun starts a worker on a turn that would take it an hour.
func endlessRun(t *testing.T, top *testredis.Topology, env ...string) (*fleettest.Fleet, gateway, *fleettest.Process, client.Message) {
	fleet := fleettest.New(t, top.URL(), append(env, "LANEQ_RUNTIME=echo")...)
	g, worker := connect(t, fleet.Ingress()), fleet.Worker("LANEQ_ECHO_DELAY=100ms")
	sent := g.send("chat", client.Input{Text: strings.Repeat("word ", 36000)})
	g.event(sent, "delta")
	return fleet, g, worker, sent
}

func TestAFrozenWorkerIsReplacedAndWorksAgainOnceThawed(t *testing.T) {
	t.Parallel()
	fleet, g, frozen, sent := endlessRun(t, testredis.Single(t, testredis.Setup{}), configFile(t, `{laneq: {worker: {lease: "2s"}}}`))
	frozen.Freeze()
	replacement := fleet.Worker("LANEQ_ECHO_DELAY=0s")
	g.completed(sent)
	replacement.Term()
	replacement.Wait()
	frozen.Thaw()
	g.completed(g.send("chat", client.Input{Text: "again", ID: "again"}))

	var after []string
	for event, err := range g.Events(t.Context(), "chat", g.event(sent, "retrying").Cursor) {
		if err != nil || event.Type == "queued" {
			break
		}
		if event.Attempt != 2 || event.Type != "delta" {
			after = append(after, fmt.Sprint(event.Type, " ", event.Attempt))
		}
	}
	equal(t, "events after the replacement", after, "started 2", "finished 2")
}

func TestSIGTERMHandsARunOverWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	fleet, g, leaving, sent := endlessRun(t, testredis.Single(t, testredis.Setup{}),
		configFile(t, `{laneq: {worker: {lease: "1h"}}}`), "LANEQ_SHUTDOWN_GRACE=100ms")
	fleet.Worker("LANEQ_ECHO_DELAY=0s")
	leaving.Term()
	if code, attempt := leaving.Wait(), g.completed(sent).Attempt; code != 0 || attempt != 2 {
		t.Errorf("exit code %d, completed by attempt %d", code, attempt)
	}
}

func TestSIGTERMEndsAWorkerWhoseRedisIsGone(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*testredis.Node){"killed": (*testredis.Node).Kill, "silent": (*testredis.Node).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := testredis.Single(t, testredis.Setup{})
			// Neither the lease nor a timeout will come to its help.
			_, _, leaving, _ := endlessRun(t, top, configFile(t, `{laneq: {worker: {lease: "1h"}}}`), "LANEQ_SHUTDOWN_GRACE=100ms",
				"LANEQ_REDIS_URL="+top.URL()+"?read_timeout=1h")
			remove(top.Nodes[0])
			leaving.Term()
			if code := leaving.Wait(); code != 0 {
				t.Errorf("exit code %d", code)
			}
		})
	}
}
