//go:build realredis

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
)

type startTopology = func(testing.TB, testredis.Setup) *testredis.Topology

func TestProgramsReachEachTopologyWithTLSAndACLFromTheURLAlone(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]startTopology{
		"single": testredis.Single, "sentinel": testredis.Sentinel, "cluster": testredis.Cluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := start(t, testredis.Setup{Secured: true, Replicas: true}).URL()
			fleet := fleettest.New(t, address, "LANEQ_RUNTIME=echo", "LANEQ_ECHO_DELAY=1ms")
			ingress, worker := fleet.Ingress(), fleet.Worker()
			g := connect(t, ingress)
			for session := range strings.FieldsSeq("a b c d e f g h") {
				if reply := g.completed(g.send(session, client.Input{Text: "hello " + session})).Reply; reply.Text != "hello "+session {
					t.Errorf("replied %+v", reply)
				}
			}
			if strings.Contains(ingress.Log()+worker.Log(), "NOPERM") {
				t.Error("the ACL user lacks a permission")
			}

			secret, _, _ := strings.Cut(testredis.Password, "/")
			stranger := fleet.Start("worker", "LANEQ_REDIS_URL="+strings.ReplaceAll(address, secret, secret+"-wrong"))
			if stranger.Wait() == 0 || !strings.Contains(stranger.Log(), "WRONGPASS") {
				t.Error("a wrong password did not stop the worker with Redis's reason")
			}
			if strings.Contains(ingress.Log()+worker.Log()+stranger.Log(), secret) {
				t.Error("the password is in a log")
			}
		})
	}
}

func TestProgramsRefuseAnEvictingRedis(t *testing.T) {
	t.Parallel()
	top := testredis.Single(t, testredis.Setup{Config: []string{"maxmemory 100mb", "maxmemory-policy allkeys-lru"}})
	for _, program := range []string{"ingress", "worker"} {
		process := fleettest.New(t, top.URL(), "LANEQ_RUNTIME=echo").Start(program)
		if process.Wait() == 0 || !strings.Contains(process.Log(), "noeviction") {
			t.Errorf("%s did not stop and name the fix", program)
		}
	}
}

func TestIdleAndBusyWorkersResumeAfterAFailover(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]startTopology{"sentinel": testredis.Sentinel, "cluster": testredis.Cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := start(t, testredis.Setup{Replicas: true, DownAfter: 2 * time.Second})
			fleet := fleettest.New(t, top.URL(), "LANEQ_RUNTIME=echo")
			ingress, busy, idle := fleet.Ingress(), fleet.Worker("LANEQ_LANES=main"), fleet.Worker("LANEQ_LANES=other")
			g := connect(t, ingress)
			text := strings.Repeat("word ", 20) + "end"
			running := g.send("busy", client.Input{Text: text})
			g.event(running, "delta")

			// Holding the replica back makes the outage last until every process has noticed it.
			master := top.Masters()[0]
			replica := top.ReplicaOf(master)
			replica.Freeze()
			master.Kill()
			for _, process := range []*fleettest.Process{ingress, busy, idle} {
				probe := connect(t, process)
				testredis.Eventually(t, process.String()+" is not ready", func() bool { return probe.Ready(t.Context()) != nil })
			}
			replica.Thaw()
			top.AwaitPromotion(replica)
			for _, process := range []*fleettest.Process{ingress, busy, idle} {
				process.Ready()
			}

			if reply := g.completed(running).Reply; reply.Text != text {
				t.Errorf("replied %+v", reply)
			}
			g.completed(g.send("idle", client.Input{Text: "hello", Lane: "other"}))
		})
	}
}
