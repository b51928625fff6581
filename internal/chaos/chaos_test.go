//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

var (
	seed        = flag.Uint64("seed", 1, "decides the messages and the faults, though not how they interleave")
	minMessages = flag.Int64("messages", 5000, "the least number of messages on each topology")
	minFaults   = flag.Int("faults", 10, "the number of faults on each topology")
)

func TestPromisesHoldUnderFaults(t *testing.T) {
	setup := testredis.Setup{AppendOnly: true, DownAfter: 2 * time.Second}
	replicated := setup
	replicated.Replicas = true
	for _, c := range []struct {
		name   string
		start  func(testing.TB, testredis.Setup) *testredis.Topology
		setup  testredis.Setup
		faults []fault
	}{
		{"single", testredis.Single, setup, []fault{restart}},
		{"sentinel", testredis.Sentinel, replicated, []fault{failover}},
		{"cluster", testredis.Cluster, replicated, []fault{failover, migration}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFleet(t, c.start(t, c.setup))
			f.addProxies()
			wantNoViolations(t, f.run(*minMessages, *minFaults, slices.Concat(faultsAnywhere, c.faults)))
		})
	}
}

func TestCheckerCatchesABrokenQueue(t *testing.T) {
	for name, c := range map[string]struct {
		sabotage []string
		want     Kind
	}{
		"no fence": {[]string{
			"s.worker == call.caller and s.run.fence == fence", "true", // any attempt may write,
			"== 'work'", "== 'none'", // with or without a lease,
			"values[i] ~= ARGV[1]", "false", // and renewing one does not show that it is gone
		}, TwoHolders},
		"no dedupe": {[]string{"'HSETNX', s.records, m.id, line) == 0", "'HSET', s.records, m.id, line) < 0"}, NotDeduped},
	} {
		t.Run(name, func(t *testing.T) {
			// Whether two attempts meet is a matter of chance.
			for range 5 {
				f := newFleet(t, testredis.Single(t, testredis.Setup{}))
				f.link.Sabotage = c.sabotage
				if found := Check(f.run(0, 4, []fault{earlyExpiry}))[c.want]; found != nil {
					t.Logf("caught %q %d times, such as %s", c.want, len(found), found[0])
					return
				}
			}
			t.Errorf("the checker found no case of %q", c.want)
		})
	}
}

func wantNoViolations(t *testing.T, evidence Evidence) {
	for kind, cases := range Check(evidence) {
		t.Errorf("%s: %d times with -seed=%d, such as:", kind, len(cases), *seed)
		for _, c := range cases[:min(len(cases), 5)] {
			t.Log(c)
		}
	}
}

// run keeps up the load until both counts are reached, lets the fleet finish, and gathers the evidence.
// No watchdog runs: it would mend what the queue must not leave behind.
func (f *fleet) run(messages int64, faults int, deck []fault) Evidence {
	l := &load{queue: f.open(limits)}
	for index := range workers {
		f.startWorker(index)
	}
	var gateway errgroup.Group
	delivering, stopDelivering := context.WithCancel(f.t.Context())
	defer stopDelivering()
	gateway.Go(func() error {
		return l.queue.Deliver(delivering, destination, redisq.DeliveryConfig{Concurrency: 64, Lease: lease}, l.receive)
	})

	var calm atomic.Bool
	ctx, abandon := context.WithCancel(f.t.Context())
	defer abandon()
	sending, ctx := errgroup.WithContext(ctx)
	for index := range senders {
		sending.Go(func() error {
			return l.send(ctx, *seed, index, func() bool { return calm.Load() && l.sent.Load() >= messages })
		})
	}
	// The faults are spread over all the messages.
	injected := f.inject(ctx, faults, deck, func(done int) bool { return l.sent.Load()*int64(faults) >= messages*int64(done) })
	calm.Store(true)
	var leftovers []string
	if f.link.Sabotage != nil { // a broken queue may never come to rest
		abandon()
		_ = sending.Wait()
		for _, worker := range f.workers {
			worker.Kill()
		}
	} else {
		if err := sending.Wait(); err != nil {
			f.t.Errorf("a sender gave up: %v", err)
		}
		leftovers = f.awaitRest(l.queue)
	}
	stopDelivering()
	f.succeed(gateway.Wait())
	f.lookUp(l)
	evidence := Evidence{Limits: limits, Messages: l.messages, Attempts: f.attempts(), Deliveries: l.deliveries, Leftovers: leftovers}
	f.summarize(evidence, injected, l.queue)
	return evidence
}

func (f *fleet) open(limits map[string]int) *redisq.Queue {
	logging.Disable()
	client := f.link.client()
	f.t.Cleanup(func() { client.Close() })
	config := redisq.Config{Lanes: map[string]redisq.LaneConfig{}, Logger: slog.New(slog.DiscardHandler)}
	for lane, limit := range limits {
		config.Lanes[lane] = redisq.LaneConfig{Limit: limit}
	}
	q, err := redisq.Open(f.t.Context(), client, config)
	f.succeed(err)
	f.t.Cleanup(func() { q.Close() })
	return q
}

// inject deals faults from a deck that is shuffled when it runs out, so that even a short run has each kind.
func (f *fleet) inject(ctx context.Context, count int, deck []fault, due func(done int) bool) map[string]int {
	random, injected := rand.New(rand.NewPCG(*seed, senders)), map[string]int{}
	for done := 0; done < count && sleep(ctx, between(random, 200*time.Millisecond, time.Second)); done++ {
		for !due(done) && sleep(ctx, 50*time.Millisecond) {
		}
		if done%len(deck) == 0 {
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		next := deck[done%len(deck)]
		next.inject(f, rand.New(rand.NewPCG(random.Uint64(), 0)))
		injected[next.name]++
	}
	return injected
}

// awaitRest returns what is still held or waiting when patience runs out.
func (f *fleet) awaitRest(q *redisq.Queue) (leftovers []string) {
	ctx, page := f.t.Context(), redisq.PageRequest{Limit: 5}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		leftovers = nil
		note := func(what any) { leftovers = append(leftovers, fmt.Sprintf("%+v", what)) }
		lanes, lanesErr := q.Lanes(ctx)
		for _, lane := range lanes {
			if lane.Active != 0 || lane.Ready != 0 || lane.Depth != 0 {
				note(lane)
			}
		}
		sessions, sessionsErr := q.Sessions(ctx, redisq.SessionFilter{Busy: true}, page)
		for _, session := range sessions.Items {
			note(session)
		}
		outbox, outboxErr := q.Outbox(ctx, redisq.OutboxFilter{}, page)
		for _, delivery := range outbox.Items {
			note(delivery)
		}
		if err := errors.Join(lanesErr, sessionsErr, outboxErr); err != nil {
			note(err)
		}
		if leftovers == nil {
			break
		}
	}
	return leftovers
}

// lookUp asks for every outcome after the last fault, so that one which Redis has forgotten since is noticed.
func (f *fleet) lookUp(l *load) {
	var group errgroup.Group
	group.SetLimit(256)
	for i := range l.messages {
		group.Go(func() error {
			m := &l.messages[i]
			status, err := insist(f.t.Context(), func(ctx context.Context) (redisq.Status, error) {
				return l.queue.Lookup(ctx, m.Session, strconv.Itoa(m.Number))
			})
			if errors.Is(err, redisq.ErrNotFound) {
				return nil
			}
			m.Outcome, m.Summarized = outcomeOf(status.State, status.RunID, status.Reply), status.Summarized
			return err
		})
	}
	f.succeed(group.Wait())
}

func (f *fleet) summarize(e Evidence, injected map[string]int, q *redisq.Queue) {
	states := map[string]int{}
	for _, m := range e.Messages {
		states[cmp.Or(m.Outcome.State, "refused")]++
	}
	totals, err := q.Totals(f.t.Context())
	f.succeed(err)
	f.t.Logf("%d messages: %v", len(e.Messages), states)
	f.t.Logf("%d attempts, %d steers, %d runs recovered; most at once %v of %v", len(e.Attempts), totals["steered"], totals["recovered"], peaks(e.holders()), limits)
	f.t.Logf("faults: %v", injected)
}
