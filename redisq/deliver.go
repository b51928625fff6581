package redisq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/session"
	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

const (
	maxDeliveryBackoff = 5 * time.Minute
	maxDeliveryClaim   = 64
)

// A DeliverFunc passes a delivery on. With a nil error it is done; memo, of up
// to 512 bytes, then comes back with the run's later deliveries. After any other
// error it is tried again, when [Postpone] says or with a backoff, unless the
// error comes from [Reject].
type DeliverFunc func(ctx context.Context, d Delivery) (memo string, err error)

// DeliveryConfig configures [Queue.Deliver]. The zero value is ready to use.
type DeliveryConfig struct {
	// Concurrency is the most sessions being delivered to at once. Default 256.
	Concurrency int
	// Queued and Started ask for those notices as well as outcomes.
	Queued, Started bool
	// Previews asks for the reply so far, at most this often. Default never.
	Previews time.Duration
	// Timeout bounds one attempt. Default 30 s.
	Timeout time.Duration
	// Backoff is the longest wait after a first failure. It doubles up to 5 min. Default 1 s.
	Backoff time.Duration
	// GiveUpAfter is the age at which a failing delivery is set aside and its session goes on. Default 24 h.
	GiveUpAfter time.Duration
	// Lease is how long a dead process keeps the deliveries that it had begun. Default 10 s.
	Lease time.Duration
}

func (c DeliveryConfig) withDefaults() (DeliveryConfig, error) {
	c.Concurrency = cmp.Or(c.Concurrency, 256)
	c.Timeout = cmp.Or(c.Timeout, 30*time.Second)
	c.Backoff = cmp.Or(c.Backoff, time.Second)
	c.GiveUpAfter = cmp.Or(c.GiveUpAfter, 24*time.Hour)
	c.Lease = cmp.Or(c.Lease, 10*time.Second)
	if c.Concurrency < 0 || min(c.Previews, c.Timeout, c.Backoff, c.GiveUpAfter, c.Lease) < 0 {
		return c, invalid("delivery settings: a field is negative")
	}
	return c, nil
}

// Deliver consumes a destination's outbox until ctx ends. Each entry is
// delivered at least once, and in order within its session. Any number of
// processes may consume one destination; the last to start says which notices it wants.
func (q *Queue) Deliver(ctx context.Context, destination string, cfg DeliveryConfig, deliver DeliverFunc) error {
	cfg, err := cfg.withDefaults()
	if err := cmp.Or(err, checkRequired("destination", destination)); err != nil {
		return err
	}
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(q.ctx, func() { stop(ErrClosed) })()

	d := &deliverer{queue: q, destination: destination, config: cfg, deliver: deliver, slots: make(chan struct{}, cfg.Concurrency)}
	for range q.store.Shards {
		d.due = append(d.due, make(chan struct{}, 1))
	}
	defer q.subscriber.Listen(q.store.WorkListener(store.Notices{Outbox: d.hear, CatchUp: d.catchUp}))()
	for _, s := range q.store.Shards {
		d.running.Go(func() { stop(d.serve(serving, s)) })
	}
	d.running.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

// HasConsumer reports whether [Queue.Deliver] has served the destination, in any process. The latest 256 are remembered.
// [Queue.Send] accepts any name, so this is how to tell a misspelt one.
func (q *Queue) HasConsumer(ctx context.Context, destination string) (bool, error) {
	if err := checkRequired("destination", destination); err != nil {
		return false, err
	}
	isKnown := func() bool { return q.store.Shards[0].Settings().Destinations[destination] != nil }
	if isKnown() {
		return true, nil
	}
	err := q.store.Ping(ctx) // it may be new
	return isKnown(), err
}

type deliverer struct {
	queue       *Queue
	destination string
	config      DeliveryConfig
	deliver     DeliverFunc
	slots       chan struct{}
	due         []chan struct{} // by shard
	running     sync.WaitGroup
}

func (d *deliverer) hear(shard int, destination string) {
	if destination == d.destination {
		timing.Poke(d.due[shard])
	}
}

func (d *deliverer) catchUp() {
	for _, due := range d.due {
		timing.Poke(due)
	}
}

func (d *deliverer) serve(ctx context.Context, s *store.Shard) error {
	for overrule := true; ctx.Err() == nil; {
		wait, err := d.claim(ctx, s, overrule)
		switch {
		case errors.Is(err, ErrUnavailable):
			timing.Sleep(ctx, retryPause)
			continue
		case err != nil:
			return err
		}
		overrule = false
		select {
		case <-d.due[s.Index]:
		case <-time.After(min(cmp.Or(wait, transport.PollInterval), transport.PollInterval)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// takeSlots waits for one free slot, and takes a batch's worth if they are there.
func (d *deliverer) takeSlots(ctx context.Context) (taken int) {
	select {
	case d.slots <- struct{}{}:
	case <-ctx.Done():
		return 0
	}
	for taken = 1; taken < maxDeliveryClaim; taken++ {
		select {
		case d.slots <- struct{}{}:
		default:
			return taken
		}
	}
	return taken
}

// claim starts the shard's due deliveries, and returns the time until the next, if there is one.
func (d *deliverer) claim(ctx context.Context, s *store.Shard, overrule bool) (time.Duration, error) {
	notices := &schema.Notices{Queued: d.config.Queued, Started: d.config.Started, PreviewEvery: session.Millis(d.config.Previews)}
	if proto.Size(notices) == 0 {
		notices = nil
	}
	if err := s.Register(ctx, d.destination, notices, overrule); err != nil {
		return 0, err
	}
	slots := d.takeSlots(ctx)
	claimed, wait, err := s.ClaimDeliveries(ctx, d.destination, slots, d.config.Lease)
	for range slots - len(claimed) {
		<-d.slots
	}
	for _, stored := range claimed {
		d.running.Go(func() {
			d.attempt(ctx, stored)
			<-d.slots
			timing.Poke(d.due[s.Index])
		})
	}
	if len(claimed) == maxDeliveryClaim {
		timing.Poke(d.due[s.Index])
	}
	return wait, err
}

// attempt ignores Redis's errors: the claim then lapses, and the entry is delivered again.
func (d *deliverer) attempt(serving context.Context, stored *store.Delivery) {
	delivery, settling := d.queue.deliveryOf(stored), context.WithoutCancel(serving)
	isNotice := delivery.Kind != DeliveryOutcome && delivery.Kind != DeliveryAnswer
	if isNotice && delivery.Attempt > 1 && stored.Overtaken {
		_ = stored.Done(settling, "")
		return
	}
	age := durationOf(stored.Shard.Now() - max(stored.Delivery.Created, stored.Trouble.Resent))
	ctx, cancel := context.WithTimeout(serving, d.config.Timeout)
	defer cancel()
	stopExtending := timing.Every(d.config.Lease/3, func() { stored.Extend(d.config.Lease, cancel) })
	memo, err := d.call(ctx, delivery)
	stopExtending()

	switch verdict, left := verdictOf(err), d.config.GiveUpAfter-age; {
	case err == nil:
		_ = stored.Done(settling, d.checkMemo(memo))
	case serving.Err() != nil:
		_ = stored.Retry(settling, reasonOf(err), 0)
	case verdict.kind != reject && left > 0 && verdict.after <= left:
		backoff := timing.Backoff(d.config.Backoff, maxDeliveryBackoff, delivery.Attempt-1)
		_ = stored.Retry(settling, reasonOf(err), cmp.Or(max(verdict.after, 0), min(backoff, left)))
	default:
		d.queue.config.Logger.Warn("delivery given up",
			"kind", delivery.Kind, "destination", delivery.Destination, "session", delivery.Session, "delivery", delivery.ID, "error", err)
		if isNotice {
			_ = stored.Done(settling, "")
		} else {
			_ = stored.SetAside(settling, reasonOf(err))
		}
	}
}

func (d *deliverer) call(ctx context.Context, delivery Delivery) (memo string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return d.deliver(ctx, delivery)
}

func (d *deliverer) checkMemo(memo string) string {
	if err := checkName("memo", memo); err != nil {
		d.queue.config.Logger.Warn("delivery memo not kept", "destination", d.destination, "error", err)
		return ""
	}
	return memo
}
