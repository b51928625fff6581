//go:build realredis

package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func processOn(t *testing.T, top *testredis.Topology, cfg redisq.Config) process {
	t.Helper()
	client, err := config.RedisURL(top.URL()).Client()
	if err != nil {
		t.Fatal(err)
	}
	return startProcess(t, client, cfg)
}

func (p process) pause(paused bool) {
	testredis.Eventually(p.t, "the lane is updated", func() bool {
		_, err := p.UpdateLane(p.ctx, "main", redisq.LaneUpdate{Paused: &paused})
		return err == nil
	})
}

func (p process) awaitWorker() {
	testredis.Eventually(p.t, "a worker has its lease", func() bool {
		workers, _ := p.Workers(p.ctx)
		return len(workers) > 0
	})
}

func TestWorkGoesOnWhenScriptsAreFlushedOrRedisRestarts(t *testing.T) {
	t.Parallel()
	for name, config := range map[string][]string{"with functions": nil, "without": {`rename-command FCALL ""`}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top, runs := testredis.Single(t, testredis.Setup{AppendOnly: true, Config: config}), new(ledger)
			server, p := top.Nodes[0], processOn(t, top, mainLimit(8))
			for range 2 {
				processOn(t, top, redisq.Config{}).work(redisq.WorkerConfig{}, runs.handle)
			}
			flush := func() {
				server.Do("script", "flush")
				server.Do("function", "flush")
			}
			restart := func() {
				server.Kill()
				server.Start()
			}
			p.underLoad(runs, flush, restart, flush, restart)
		})
	}
}

func TestAnOutageOfHalfTheLeaseCancelsNoRun(t *testing.T) {
	t.Parallel()
	const lease = 6 * time.Second
	top, started := testredis.Single(t, testredis.Setup{AppendOnly: true}), make(chan struct{}, 2)
	p := processOn(t, top, redisq.Config{})
	p.work(redisq.WorkerConfig{Lease: lease}, func(ctx context.Context, _ *redisq.Run) (redisq.Reply, error) {
		started <- struct{}{}
		time.Sleep(lease + time.Second)
		return redisq.Reply{}, context.Cause(ctx)
	})
	p.post(followup("s", "A"))
	awaited(t, started)
	top.Nodes[0].Kill()
	time.Sleep(lease / 2)
	top.Nodes[0].Start()
	if status := p.wantEnd("s", "A", redisq.Completed); status.Attempt != 1 {
		t.Errorf("it took %d attempts", status.Attempt)
	}
}

func TestAWorkerCutOffFromRedisStopsItsHandlersBeforeTheyAreReplaced(t *testing.T) {
	t.Parallel()
	top, contexts := testredis.Single(t, testredis.Setup{}), make(chan context.Context, 1)
	proxy, gateway := testredis.NewProxy(t, top.Nodes[0].Addr), processOn(t, top, redisq.Config{})
	processAt(t, proxy.Addr, redisq.Config{}).work(redisq.WorkerConfig{Lease: 3 * time.Second},
		func(ctx context.Context, _ *redisq.Run) (redisq.Reply, error) {
			contexts <- ctx
			<-ctx.Done()
			return redisq.Reply{}, ctx.Err()
		})
	gateway.post(followup("s", "A"))
	first := awaited(t, contexts)
	gateway.work(redisq.WorkerConfig{}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
		return redisq.Reply{Text: fmt.Sprint(errors.Is(context.Cause(first), redisq.ErrFenced))}, nil
	})
	proxy.Cut()
	if status := gateway.wantEnd("s", "A", redisq.Completed); status.Reply.Text != "true" {
		t.Error("the second attempt started while the first still took itself for the holder")
	}
}

func TestNearMaxmemorySendsAreRefusedAndAcceptedWorkFinishes(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]string{"at 90%": "12mb", "over the limit": "5mb"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := testredis.Single(t, testredis.Setup{Config: []string{"maxmemory 12mb"}})
			server, p := top.Nodes[0], processOn(t, top, redisq.Config{})
			accepted := 0
			for ; ; accepted++ {
				m := followup(fmt.Sprint(accepted), "A")
				m.Text = strings.Repeat("x", 50<<10)
				if _, err := p.Send(p.ctx, m); errors.Is(err, redisq.ErrNoMemory) {
					break
				} else {
					p.ok(err)
				}
			}
			if used := server.Number("Memory", "used_memory") / (12 << 20); used < 0.8 || used > 0.97 {
				t.Errorf("sends were refused at %.0f%% of maxmemory", 100*used)
			}
			if _, err := p.Lookup(p.ctx, fmt.Sprint(accepted), "A"); !errors.Is(err, redisq.ErrNotFound) {
				t.Errorf("looking up the refused message gave %v", err)
			}
			server.Do("config", "set", "maxmemory", then)

			_, err := p.Abort(p.ctx, redisq.AbortRequest{Session: "0"})
			p.ok(err)
			processOn(t, top, redisq.Config{}).work(redisq.WorkerConfig{}, replying("done"))
			p.wantEnd("0", "A", redisq.Cancelled)
			p.awaitWorker()
			server.Do("config", "set", "maxmemory", "12mb") // new turns wait above 97%
			for i := 1; i < accepted; i++ {
				p.wantEnd(fmt.Sprint(i), "A", redisq.Completed)
			}
			testredis.Eventually(t, "sends are accepted again", func() bool { return p.insist(followup("later", "A")) == nil })
		})
	}
}

func TestAnEvictingRedisIsRefusedEvenIfItHidesConfig(t *testing.T) {
	t.Parallel()
	for policy, refused := range map[string]bool{"noeviction": false, "allkeys-lru": true, "allkeys-lfu": true, "allkeys-random": true} {
		top := testredis.Single(t, testredis.Setup{Config: []string{"maxmemory 100mb", "maxmemory-policy " + policy, `rename-command CONFIG ""`}})
		if !refused {
			p := processOn(t, top, redisq.Config{})
			p.work(redisq.WorkerConfig{}, replying("done"))
			p.post(followup("s", "A"))
			p.wantEnd("s", "A", redisq.Completed)
			continue
		}
		_, err := redisq.Open(t.Context(), top.Nodes[0].Admin, redisq.Config{})
		if said := fmt.Sprint(err); !strings.Contains(said, policy) || !strings.Contains(said, "noeviction") {
			t.Errorf("%s: Open gave %v", policy, err)
		}
	}
}

func TestUnderSentinelAServerHasItsMastersAddress(t *testing.T) {
	t.Parallel()
	top := testredis.Sentinel(t, testredis.Setup{})
	p := processOn(t, top, redisq.Config{})
	if servers, err := p.Servers(p.ctx); err != nil || servers[0].Addr != top.Masters()[0].Addr {
		t.Errorf("got %+v, %v", servers, err)
	}
}

func TestNothingIsAcknowledgedBeforeAReplicaHasIt(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, testredis.Setup) *testredis.Topology{
		"replica": testredis.Single, "sentinel": testredis.Sentinel, "cluster": testredis.Cluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := start(t, testredis.Setup{Replicas: true})
			p := processOn(t, top, redisq.Config{})
			started, finish, delivered := make(chan struct{}), make(chan struct{}), make(chan redisq.Delivery, 10)
			p.work(redisq.WorkerConfig{Lanes: []string{"main"}, Lease: time.Minute}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
				close(started)
				<-finish
				return redisq.Reply{Text: "done"}, nil
			})
			var gateway sync.WaitGroup
			t.Cleanup(gateway.Wait)
			gateway.Go(func() {
				_ = p.Deliver(p.ctx, "gateway", redisq.DeliveryConfig{Lease: faultLease}, func(_ context.Context, d redisq.Delivery) (string, error) {
					delivered <- d
					return "", nil
				})
			})
			running, waiting := followup("result", "A"), followup("abort", "A")
			running.Deliver, waiting.Lane = "gateway", "unserved"
			p.post(running, waiting)
			awaited(t, started)

			var replicas []*testredis.Node
			for _, master := range top.Masters() {
				replicas = append(replicas, top.ReplicaOf(master))
			}
			for _, replica := range replicas {
				replica.Freeze()
			}
			close(finish)
			// A second call would find its work done by the first, and must wait no less.
			for range 2 {
				p.wantUnanswered(map[string]func(context.Context) (bool, error){
					"send": func(ctx context.Context) (bool, error) {
						_, err := p.Send(ctx, redisq.Message{Session: "send", ID: "A", Text: "hello", Lane: "unserved"})
						return true, err
					},
					"abort": func(ctx context.Context) (bool, error) {
						_, err := p.Abort(ctx, redisq.AbortRequest{Session: "abort"})
						return true, err
					},
					"wait": func(ctx context.Context) (bool, error) {
						status, err := p.Wait(ctx, "result", "A")
						return status.State.Final(), err
					},
					"lookup": func(ctx context.Context) (bool, error) {
						status, err := p.Lookup(ctx, "result", "A")
						return status.State.Final(), err
					},
				})
			}
			if len(delivered) > 0 {
				t.Error("the result was delivered")
			}

			for _, replica := range replicas {
				replica.Thaw()
			}
			p.wantEnd("result", "A", redisq.Completed)
			if outcome := awaited(t, delivered); outcome.Reply.Text != "done" {
				t.Errorf("delivered %+v", outcome)
			}
		})
	}
}

func (p process) wantUnanswered(calls map[string]func(context.Context) (answered bool, err error)) {
	ctx, cancel := context.WithTimeout(p.ctx, 1500*time.Millisecond)
	defer cancel()
	var group sync.WaitGroup
	for name, call := range calls {
		group.Go(func() {
			if answered, err := call(ctx); answered && err == nil {
				p.t.Errorf("%s was answered", name)
			}
		})
	}
	group.Wait()
}

// A restart from an older snapshot loses writes as a failover to a lagging replica does.
func TestAWorkerGivesUpRunsThatRedisHasForgotten(t *testing.T) {
	t.Parallel()
	top, causes := testredis.Single(t, testredis.Setup{}), make(chan error, 2)
	server, p := top.Nodes[0], processOn(t, top, mainLimit(1))
	var attempts atomic.Int64
	p.work(redisq.WorkerConfig{}, func(ctx context.Context, _ *redisq.Run) (redisq.Reply, error) {
		if attempts.Add(1) == 1 {
			causes <- nil
			<-ctx.Done()
			causes <- context.Cause(ctx)
		}
		return redisq.Reply{}, nil
	})
	p.awaitWorker()
	p.pause(true)
	p.post(followup("s", "A"))
	server.Do("save")
	p.pause(false)
	_ = awaited(t, causes)

	server.Kill()
	server.Start()
	p.pause(false)
	if cause := awaited(t, causes); !errors.Is(cause, redisq.ErrFenced) {
		t.Errorf("the forgotten attempt was stopped with %v", cause)
	}
	p.wantEnd("s", "A", redisq.Completed)
	p.wantRest()
}

func TestLaneLimitsStayExactOnAClusterWhileSlotsMigrate(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 5} {
		t.Run(fmt.Sprint("limit ", limit), func(t *testing.T) {
			t.Parallel()
			top, runs := testredis.Cluster(t, testredis.Setup{}), &ledger{pause: time.Duration(limit) * 2 * time.Millisecond}
			p := processOn(t, top, mainLimit(limit))
			for range 3 {
				processOn(t, top, redisq.Config{}).work(redisq.WorkerConfig{}, runs.handle)
			}
			// Every shard moves, the lane's home among them.
			p.underLoad(runs, func() {
				var slots [3][]int
				for i, master := range top.Nodes {
					if slots[i] = master.SlotsInUse(); len(slots[i]) == 0 {
						t.Errorf("%s holds no shard", master.Addr)
					}
				}
				for i, master := range top.Nodes {
					for _, slot := range slots[i] {
						top.MoveSlot(slot, master, top.Nodes[(i+1)%3], 3, func() { time.Sleep(10 * time.Millisecond) })
					}
				}
			})
			if runs.peak != limit {
				t.Errorf("at most %d ran at once", runs.peak)
			}
		})
	}
}

func TestAnySessionKeyWorksOnACluster(t *testing.T) {
	t.Parallel()
	p, runs := processOn(t, testredis.Cluster(t, testredis.Setup{}), redisq.Config{}), new(ledger)
	p.work(redisq.WorkerConfig{}, runs.handle)
	keys := []string{"*", "a:b", "{x}", "{x}y", "{}", "}{", "a/b", "a b", "a\nb", "会话"}
	for _, key := range keys {
		p.post(followup(key, key))
	}
	p.wantRest()
	for _, key := range keys {
		runs.want(t, key, key)
	}
}

func TestOpenWaitsForAReplicaThatIsLate(t *testing.T) {
	t.Parallel()
	top := testredis.Single(t, testredis.Setup{Replicas: true})
	master := top.Masters()[0]
	replica := top.ReplicaOf(master)
	replica.Freeze()
	waits := func() (calls int) {
		_, _ = fmt.Sscanf(master.Info("Commandstats", "cmdstat_wait"), "calls=%d", &calls) // none yet leaves 0
		return calls
	}
	opened, before := make(chan error, 1), waits()
	go func() {
		q, err := redisq.Open(t.Context(), master.Admin, redisq.Config{CallTimeout: time.Minute})
		if err == nil {
			q.Close()
		}
		opened <- err
	}()
	testredis.Eventually(t, "a WAIT has been repeated", func() bool {
		return len(opened) > 0 || waits() >= before+3
	})
	replica.Thaw()
	if err := <-opened; err != nil {
		t.Fatal(err)
	}
}
