package redisq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"
)

const (
	maxDeliveryBackoff = 5 * time.Minute
	maxDeliveryClaim   = 32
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

	d := &deliverer{queue: q, token: escape(destination), config: cfg, deliver: deliver, slots: make(chan struct{}, cfg.Concurrency)}
	for range q.shards {
		d.due = append(d.due, make(chan struct{}, 1))
	}
	defer q.bells.listen(&listener{channel: workChannel(q.config.Namespace), hear: d.hear, catchUp: d.catchUp})()
	for _, s := range q.shards {
		d.running.Go(func() { stop(d.serve(serving, s)) })
	}
	d.running.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(serving)
}

// HasConsumer reports whether [Queue.Deliver] has ever served the destination, in any process.
// [Queue.Send] accepts any name, so this is how to tell a misspelt one.
func (q *Queue) HasConsumer(ctx context.Context, destination string) (bool, error) {
	if err := checkRequired("destination", destination); err != nil {
		return false, err
	}
	a := q.shards[0].reads.do(ctx, shardOp("deliver.registered", escape(destination)))
	return a.line == "1", a.err
}

type deliverer struct {
	queue   *Queue
	token   string
	config  DeliveryConfig
	deliver DeliverFunc
	slots   chan struct{}
	due     []chan struct{} // by shard
	running sync.WaitGroup
}

func (d *deliverer) hear(payload string) {
	notices := tokens(payload)
	for index := int(number(notices.upTo("\n"))); notices != "" && index < len(d.due); {
		if notice := tokens(notices.upTo("\n")); notice.next() == "outbox" && notice.next() == d.token {
			poke(d.due[index])
		}
	}
}

func (d *deliverer) catchUp() {
	for _, due := range d.due {
		poke(due)
	}
}

func (d *deliverer) serve(ctx context.Context, s *shard) error {
	for overrule := true; ctx.Err() == nil; {
		wait, err := d.claim(ctx, s, overrule)
		switch {
		case errors.Is(err, ErrUnavailable):
			continue
		case err != nil:
			return err
		}
		overrule = false
		select {
		case <-d.due[s.index]:
		case <-time.After(min(cmp.Or(wait, pollInterval), pollInterval)):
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
func (d *deliverer) claim(ctx context.Context, s *shard, overrule bool) (time.Duration, error) {
	spare := d.takeSlots(ctx)
	defer func() {
		for range spare {
			<-d.slots
		}
	}()
	a := s.controls.do(ctx, shardOp("deliver.claim", d.token, strconv.Itoa(spare), millis(d.config.Lease),
		flag(overrule), flag(d.config.Queued), flag(d.config.Started), millis(d.config.Previews)))
	if a.err != nil {
		return 0, a.err
	}
	if a.line == "refused" {
		return 0, d.queue.refusal("destinations")
	}
	// If the attachments were lost, the claims lapse and the entries come again.
	now, wait := a.line.time(), a.line.duration()
	for i := 0; i < len(a.attached); i += 2 {
		delivery, err := decodeDelivery(s, a.attached[i], a.attached[i+1])
		if err != nil {
			return 0, err
		}
		spare--
		d.running.Go(func() {
			d.attempt(ctx, s, delivery, now.Sub(delivery.since))
			<-d.slots
			poke(d.due[s.index])
		})
	}
	if len(a.attached) == 2*maxDeliveryClaim {
		poke(d.due[s.index])
	}
	return wait, nil
}

func (d *deliverer) attempt(serving context.Context, s *shard, delivery Delivery, age time.Duration) {
	claimed := func(name string, args ...string) *op {
		return shardOp(name, delivery.number, strconv.Itoa(delivery.Attempt)).with(args...)
	}
	ctx, cancel := context.WithTimeout(serving, d.config.Timeout)
	defer cancel()
	stopExtending := every(d.config.Lease/3, func() {
		s.controls.submit(claimed("deliver.extend", millis(d.config.Lease)).then(func(a answer) {
			if a.line == "lapsed" {
				cancel()
			}
		}))
	})
	memo, err := d.call(ctx, delivery)
	stopExtending()

	var outcome *op
	switch verdict, left := verdictOf(err), d.config.GiveUpAfter-age; {
	case err == nil:
		outcome = claimed("deliver.done", d.memoToken(memo))
	case serving.Err() != nil:
		outcome = claimed("deliver.retry", reasonToken(err), "0")
	case verdict.kind == reject || left <= 0 || verdict.after > left:
		d.queue.config.Logger.Warn("delivery given up",
			"kind", delivery.Kind, "destination", delivery.Destination, "session", delivery.Session, "delivery", delivery.ID, "error", err)
		outcome = claimed("deliver.set_aside", reasonToken(err))
	default:
		wait := cmp.Or(max(verdict.after, 0), min(backoff(d.config.Backoff, maxDeliveryBackoff, delivery.Attempt-1), left))
		outcome = claimed("deliver.retry", reasonToken(err), millis(wait))
	}
	// If this fails, the claim lapses and the entry is delivered again.
	s.controls.do(context.WithoutCancel(serving), outcome)
}

func (d *deliverer) call(ctx context.Context, delivery Delivery) (memo string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return d.deliver(ctx, delivery)
}

func (d *deliverer) memoToken(memo string) string {
	if err := checkName("memo", memo); err != nil {
		d.queue.config.Logger.Warn("delivery memo not kept", "destination", unescape(d.token), "error", err)
		return ""
	}
	return escape(memo)
}
