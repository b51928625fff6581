//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/redisq"
)

// run keeps up the load until both counts are reached, lets the fleet finish, and gathers the evidence.
// No watchdog runs: it would mend what the queue must not leave behind.
func (f *fleet) run(messages int64, faults int, deck []fault) Evidence {
	l := &load{queue: f.open(limits), aborted: map[Key]bool{}}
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
		f.wantWorkersAlive()
	}
	stopDelivering()
	f.succeed(gateway.Wait())
	f.lookUp(l)
	f.readTakes(l)
	evidence := Evidence{Limits: limits, Messages: l.messages, Attempts: f.attempts(), Deliveries: l.deliveries, Leftovers: leftovers}
	f.summarize(evidence, injected, l.queue)
	return evidence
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
		f.wantWorkersAlive()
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
			m.Aborted = l.aborted[m.Key]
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

// readTakes notes which runs took steers, in the sessions whose handlers may have been stopped before they could say so.
func (f *fleet) readTakes(l *load) {
	sessions := map[string]map[int]*Message{}
	for i, m := range l.messages {
		if m.MayBeCutShort {
			if sessions[m.Session] == nil {
				sessions[m.Session] = map[int]*Message{}
			}
			sessions[m.Session][m.Number] = &l.messages[i]
		}
	}
	var group errgroup.Group
	group.SetLimit(256)
	for session, messages := range sessions {
		group.Go(func() error {
			for cursor := ""; ; {
				events, err := insist(f.t.Context(), func(ctx context.Context) ([]redisq.Event, error) {
					return l.queue.History(ctx, session, cursor)
				})
				if len(events) == 0 {
					return err
				}
				for _, e := range events {
					for _, id := range e.MessageIDs {
						if m := messages[number(id)]; m != nil && e.Type == redisq.EventSteered {
							m.TakenBy = e.RunID
						}
					}
					cursor = e.Cursor
				}
			}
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
