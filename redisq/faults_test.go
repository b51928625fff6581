package redisq_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

func TestARunOfFiveLeasesStaysTheOnlyOne(t *testing.T) {
	t.Parallel()
	addr, runs := testredis.Addr(t), &ledger{pause: 5 * faultLease}
	for range 2 {
		processAt(t, addr, redisq.Config{}).work(redisq.WorkerConfig{Lease: faultLease}, runs.handle)
	}
	gateway := processAt(t, addr, redisq.Config{})
	gateway.post(followup("s", "A"))
	gateway.wantEnd("s", "A", redisq.Completed)
	runs.want(t, "s", "A")
}

func TestAThawedWorkersOutputAndFinishAreRefused(t *testing.T) {
	t.Parallel()
	addr, network := testredis.Addr(t), new(wire)
	started, frozen, lateSave := make(chan int64), make(chan struct{}), make(chan error, 1)
	stopFirst := network.start(t, addr, redisq.Config{}).work(redisq.WorkerConfig{Lease: faultLease},
		func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
			started <- run.Fence
			<-frozen
			run.Write("stale")
			lateSave <- run.Save(context.WithoutCancel(ctx), "notes", []byte("stale"))
			return redisq.Reply{Text: "stale"}, nil
		})
	gateway := processAt(t, addr, redisq.Config{})
	gateway.post(followup("s", "A"))
	firstFence := awaited(t, started)
	network.frozen.Lock()
	close(frozen)

	thawed := make(chan struct{})
	gateway.work(redisq.WorkerConfig{}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		started <- run.Fence
		<-thawed
		saved, err := run.Load(ctx, "notes")
		return redisq.Reply{Text: "fresh" + string(saved.Data)}, err
	})
	if fence := awaited(t, started); fence <= firstFence {
		t.Errorf("the fence went from %d to %d", firstFence, fence)
	}
	network.frozen.Unlock()
	if err := awaited(t, lateSave); !errors.Is(err, redisq.ErrFenced) {
		t.Errorf("the late save gave %v", err)
	}
	stopFirst()
	close(thawed)

	if status := gateway.wantEnd("s", "A", redisq.Completed); status.Reply.Text != "fresh" || status.Attempt != 2 {
		t.Errorf("recorded %+v from attempt %d", status.Reply, status.Attempt)
	}
	stale := slices.ContainsFunc(gateway.eventsOf("s", redisq.EventDelta), func(e redisq.Event) bool { return e.Attempt == 1 })
	if finished := gateway.eventsOf("s", redisq.EventFinished); stale || len(finished) != 1 {
		t.Errorf("stale output logged: %t; results: %+v", stale, finished)
	}
}

// doomedWorker holds every run until the test ends, and announces each.
func doomedWorker(t *testing.T, addr string, network *wire) <-chan struct{} {
	started := make(chan struct{}, 100)
	network.start(t, addr, redisq.Config{}).work(redisq.WorkerConfig{Lease: faultLease, Concurrency: 100},
		func(context.Context, *redisq.Run) (redisq.Reply, error) {
			started <- struct{}{}
			<-t.Context().Done()
			return redisq.Reply{}, nil
		})
	return started
}

func TestAHundredSessionsOfADeadWorkerResumeInOrder(t *testing.T) {
	t.Parallel()
	addr, network, runs := testredis.Addr(t), new(wire), new(ledger)
	gateway := processAt(t, addr, mainLimit(100))
	for i := range 100 {
		gateway.post(followup(fmt.Sprint(i), "A"), followup(fmt.Sprint(i), "B"))
	}
	started := doomedWorker(t, addr, network)
	for range 100 {
		awaited(t, started)
	}
	network.dead.Store(true)

	gateway.work(redisq.WorkerConfig{}, runs.handle)
	gateway.wantRest()
	for i := range 100 {
		runs.want(t, fmt.Sprint(i), "A", "B")
	}
}

func TestAnAbortedRunIsNotRetriedWhenItsWorkerDies(t *testing.T) {
	t.Parallel()
	addr, network, runs := testredis.Addr(t), new(wire), new(ledger)
	gateway := processAt(t, addr, redisq.Config{})
	gateway.post(followup("s", "A"), followup("s", "B"))
	awaited(t, doomedWorker(t, addr, network))
	_, err := gateway.Abort(gateway.ctx, redisq.AbortRequest{Session: "s", ID: "A"})
	gateway.ok(err)
	network.dead.Store(true)

	gateway.work(redisq.WorkerConfig{}, runs.handle)
	gateway.wantEnd("s", "A", redisq.Aborted)
	gateway.wantRest()
	runs.want(t, "s", "B")
}

func TestALostReplyRunsNothingTwiceAndLocksNothing(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"sessions.append", "claims.turns", "sessions.read", "sessions.commit"} {
		for resender, retries := range map[string]int{"client": 3, "queue": -1} {
			t.Run(operation+" resent by the "+resender, func(t *testing.T) {
				t.Parallel()
				network := &wire{loseReplyTo: operation, retries: retries}
				p := network.start(t, testredis.Addr(t), redisq.Config{})
				steer := followup("s", "B")
				steer.Queue.Mode = modes.Steer
				p.post(followup("s", "A"), steer, followup("s", "C"))

				seen := make(chan string, 10)
				// With this lease, nothing is put right by its running out.
				p.work(redisq.WorkerConfig{Lease: time.Hour}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
					steers, err := run.TakeSteering(ctx)
					for _, m := range slices.Concat(run.Messages, run.Steers, steers) {
						seen <- m.Text
					}
					return redisq.Reply{}, err
				})
				for _, id := range []string{"A", "B", "C"} {
					p.wantEnd("s", id, redisq.Completed)
					if got := awaited(t, seen); got != id {
						t.Fatalf("the handler saw %q, want %q", got, id)
					}
				}
				p.wantRest()
				if queued := p.eventsOf("s", redisq.EventQueued); len(seen) > 0 || len(queued) != 3 || network.calls.Load() < 2 {
					t.Errorf("%d messages seen again, %d queued, %d calls of the operation", len(seen), len(queued), network.calls.Load())
				}
			})
		}
	}
}

func TestASteerAndAnAbortTakeEffectWithoutPubSub(t *testing.T) {
	t.Parallel()
	for name, reconnects := range map[string]bool{"once it is back": true, "if it never comes back": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr, network, started := testredis.Addr(t), new(wire), make(chan struct{}, 2)
			lease := 3 * faultLease
			if reconnects {
				lease = time.Hour // so that no refresh does the catching up
			}
			network.start(t, addr, redisq.Config{}).work(redisq.WorkerConfig{Lease: lease},
				func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
					started <- struct{}{}
					for {
						select {
						case <-ctx.Done():
							return redisq.Reply{}, ctx.Err()
						case <-run.Steering():
						}
						if steers, err := run.TakeSteering(ctx); len(steers) > 0 {
							return redisq.Reply{Text: steers[0].Text}, err
						}
					}
				})
			gateway := processAt(t, addr, redisq.Config{})
			gateway.post(followup("steered", "A"), followup("aborted", "A"))
			awaited(t, started)
			awaited(t, started)

			rdb := redis.NewClient(&redis.Options{Addr: addr})
			defer rdb.Close()
			testredis.Eventually(t, "the worker subscribes", func() bool { return len(rdb.PubSubChannels(t.Context(), "*:work").Val()) > 0 })
			if !network.deafen() {
				t.Fatal("the worker had no subscription")
			}
			gateway.post(redisq.Message{Session: "steered", ID: "B", Text: "turn left"})
			_, err := gateway.Abort(gateway.ctx, redisq.AbortRequest{Session: "aborted"})
			gateway.ok(err)
			network.deaf.Store(!reconnects)

			gateway.wantEnd("aborted", "A", redisq.Aborted)
			if status := gateway.wantEnd("steered", "A", redisq.Completed); status.Reply.Text != "turn left" {
				t.Errorf("replied %+v", status.Reply)
			}
		})
	}
}

func TestOrderLeasesAndDebounceHoldWhenClocksDiffer(t *testing.T) {
	t.Parallel()
	for _, seconds := range []int{-600, +600} {
		t.Run(fmt.Sprintf("Redis is %+d s off", seconds), func(t *testing.T) {
			t.Parallel()
			const debounce = 300 * time.Millisecond
			addr, runs := testredis.Addr(t), &ledger{pause: faultLease * 3 / 2}
			var p process
			for range 2 {
				client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
				client.AddHook(testredis.RewriteScripts("time[1] * 1000", fmt.Sprintf("(time[1] + %d) * 1000", seconds)))
				p = startProcess(t, client, redisq.Config{})
				p.work(redisq.WorkerConfig{Lease: faultLease}, runs.handle)
			}
			last := followup("s", "B")
			last.Queue.Debounce = new(runs.pause + debounce)
			p.post(followup("s", "A"), last)

			status := p.wantEnd("s", "B", redisq.Completed)
			runs.want(t, "s", "A", "B")
			if off := time.Until(status.Finished).Round(10 * time.Minute); off != time.Duration(seconds)*time.Second {
				t.Fatalf("the clocks differ by %s", off)
			}
			if waited := p.eventsOf("s", redisq.EventStarted)[1].At.Sub(status.Accepted); waited < *last.Queue.Debounce {
				t.Errorf("B started %s after it came", waited)
			}
		})
	}
}

func TestAHungHandlerIsFencedOffAndItsSessionGoesOn(t *testing.T) {
	t.Parallel()
	p, runs := processAt(t, testredis.Addr(t), mainLimit(1)), new(ledger)
	started, wake, lateSave := make(chan struct{}), make(chan struct{}), make(chan error)
	stop := p.work(redisq.WorkerConfig{Concurrency: 1, AbortGrace: 50 * time.Millisecond},
		func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
			if run.Messages[0].ID != "A" {
				return runs.handle(ctx, run)
			}
			close(started)
			<-wake
			lateSave <- run.Save(context.WithoutCancel(ctx), "notes", []byte("late"))
			return redisq.Reply{Text: "late"}, nil
		})
	p.post(followup("s", "A"), followup("s", "B"), followup("s", "C"))
	awaited(t, started)
	_, err := p.Abort(p.ctx, redisq.AbortRequest{Session: "s", ID: "A"})
	p.ok(err)
	p.wantRest()
	runs.want(t, "s", "B", "C")

	close(wake)
	if err := awaited(t, lateSave); !errors.Is(err, redisq.ErrFenced) {
		t.Errorf("the late save gave %v", err)
	}
	stop()
	if status := p.wantEnd("s", "A", redisq.Aborted); status.Reply != nil && status.Reply.Text != "" {
		t.Errorf("the late reply was recorded: %+v", status.Reply)
	}
}

// Each wave of runs ends only once all 40 are running, so one slot left unused would hang the test.
func TestALimitEqualToTheFleetsCapacityLeavesNoSlotUnused(t *testing.T) {
	t.Parallel()
	const limit, waves = 40, 5
	for _, shards := range []int{1, 4} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			addr, cfg := testredis.Addr(t), mainLimit(limit)
			cfg.Shards = shards
			var (
				started atomic.Int64
				full    [waves]sync.WaitGroup
				p       process
			)
			for i := range full {
				full[i].Add(limit)
			}
			for range 4 {
				p = processAt(t, addr, cfg)
				p.work(redisq.WorkerConfig{Concurrency: 10, Lease: time.Hour}, func(context.Context, *redisq.Run) (redisq.Reply, error) {
					wave := &full[(started.Add(1)-1)/limit]
					wave.Done()
					wave.Wait()
					return redisq.Reply{}, nil
				})
			}
			for i := range limit * waves {
				p.post(followup(fmt.Sprint(i), "A"))
			}
			p.wantRest()
		})
	}
}

func TestAReaderThatStopsReadingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	retention := redisq.DefaultRetention()
	retention.EventBytes = 4 << 10
	p := processAt(t, testredis.Addr(t), redisq.Config{Retention: retention})
	p.work(redisq.WorkerConfig{}, func(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
		run.Write(strings.Repeat("x", 1000))
		return redisq.Reply{}, nil
	})
	p.post(followup("s", "first"))

	stopped := false
	for event, err := range p.Events(p.ctx, "s", "") {
		p.ok(err)
		if event.Type == redisq.EventGap {
			return
		}
		for i := 0; i < 50 && !stopped; i++ {
			p.post(followup("s", fmt.Sprint(i)))
			p.wantEnd("s", fmt.Sprint(i), redisq.Completed)
		}
		stopped = true
		if slices.Contains(event.MessageIDs, "49") {
			break
		}
	}
	t.Error("everything was kept for the reader, or it was not told what it had missed")
}

// fillsUp loses the reply to a send, and then has Redis say that it is full.
type fillsUp struct{ full atomic.Bool }

func (*fillsUp) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*fillsUp) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (f *fillsUp) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if info, ok := cmd.(*redis.InfoCmd); ok && f.full.Load() {
			info.SetVal(map[string]map[string]string{"Memory": {"used_memory": "100", "maxmemory": "100"}})
		} else if err == nil && hasWord(cmd, "sessions.append") {
			f.full.Store(true)
			return io.EOF
		}
		return err
	}
}

func hasWord(cmd redis.Cmder, word string) bool {
	return slices.ContainsFunc(cmd.Args(), func(argument any) bool {
		pointer, ok := argument.(*string)
		return argument == word || ok && *pointer == word
	})
}

func TestASendThatMayBeStoredIsNotCalledRefused(t *testing.T) {
	r := newRig(t, oneShard)
	r.rdb.AddHook(new(fillsUp))
	_, err := r.try("a")
	r.fails(err, redisq.ErrUnavailable)
	r.expect(!errors.Is(err, redisq.ErrNoMemory), "it also passes for a refusal: %v", err)
	r.are(redisq.Waiting, "a")
	r.refused(redisq.ErrNoMemory, "b")
}
