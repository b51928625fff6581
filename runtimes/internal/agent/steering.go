package agent

import (
	"context"
	"slices"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// retakePause is the wait before a take that failed is tried again.
const retakePause = time.Second

// steering takes steers on a goroutine, since a take can wait out a debounce window while the agent streams.
type steering struct {
	taken   chan []redisq.Message // set while a take is under way, and gets one result
	refused bool                  // a steer went back, and no later one may overtake it
}

// RefuseSteering makes messages wait for the end of this turn.
func (t *Turn) RefuseSteering() {
	t.steering.refused = true
	// This only tells the queue: whatever it still offers is never taken.
	if err := t.run.AcceptSteering(t.ctx, false); err != nil && t.ctx.Err() == nil {
		t.options.Logger.Warn("the queue was not told that steering is off", "session", t.run.Session, "error", err)
	}
}

// nextSteers returns the channel on which the next take arrives, or nil if the agent should get none now.
func (t *Turn) nextSteers(ctx context.Context) <-chan []redisq.Message {
	if t.steering.taken == nil && !t.steering.refused && !t.batches.blocked() {
		taken := make(chan []redisq.Message, 1)
		t.steering.taken = taken
		go func() { taken <- t.take(ctx) }()
	}
	return t.steering.taken
}

// take waits for at least one steer, or for ctx to end.
func (t *Turn) take(ctx context.Context) []redisq.Message {
	take := t.run.TakeSteering
	if t.options.Settle {
		take = t.run.TakeSettledSteering
	}
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-t.run.Steering():
		case <-again:
		}
		steers, err := take(ctx)
		if len(steers) > 0 {
			return steers
		}
		if err != nil {
			again = time.After(retakePause)
		}
	}
}

// forward gives the agent the steers as one batch, up to the first that needs a turn of its own.
func (t *Turn) forward(steers []redisq.Message) error {
	t.steering.taken = nil
	if i := slices.IndexFunc(steers, t.needsOwnTurn); i >= 0 {
		t.handBack(steers[i:])
		t.RefuseSteering()
		steers = steers[:i]
	}
	if len(steers) == 0 {
		return nil
	}
	var inputs []redisq.Input
	for _, m := range steers {
		inputs = append(inputs, m.Input())
	}
	batch := t.batches.add(paragraphs(texts(inputs)...), inputs)
	batch.alone = steers[len(steers)-1].Queue.Mode == modes.Queue
	accepted, err := t.dialect.Steer(batch.Batch)
	if err != nil {
		return err
	}
	t.options.Logger.Debug("steers forwarded", "session", t.run.Session, "ids", batch.ids, "accepted", accepted)
	if !accepted {
		t.RefuseSteering()
	}
	return nil
}

func (t *Turn) needsOwnTurn(m redisq.Message) bool { return !t.dialect.Steerable(m) }

// abandonTake waits for a cancelled take, and hands back what it had already got.
func (t *Turn) abandonTake() {
	if t.steering.taken != nil {
		t.handBack(<-t.steering.taken)
	}
}

func (t *Turn) handBack(steers []redisq.Message) {
	for _, m := range steers {
		t.run.HandBack(m.ID)
	}
}
