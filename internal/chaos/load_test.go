//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const (
	senders     = 96
	destination = "gateway"
	// patience is how long anything may take before it counts as never.
	patience = 2 * time.Minute
)

var limits = map[string]int{"main": 48, "narrow": 3, "single": 1}

// allModes ends with the one that only rough conversations use.
var allModes = []modes.Mode{modes.Followup, modes.Collect, modes.Steer, modes.Queue, modes.SteerBacklog, modes.Interrupt}

// load plays the gateways: senders that each hold one conversation after another.
type load struct {
	queue *redisq.Queue
	sent  atomic.Int64

	mu         sync.Mutex
	messages   []Message
	aborted    map[Key]bool
	deliveries []Delivery
}

// send runs one sender until enough says so. Its choices depend only on the seed and its index.
func (l *load) send(ctx context.Context, seed uint64, index int, enough func() bool) error {
	random := rand.New(rand.NewPCG(seed, uint64(index)))
	lane := "main"
	if index < 4 {
		lane = "single"
	} else if index < 12 {
		lane = "narrow"
	}
	for i := 0; !enough(); i++ {
		c := conversation{
			load: l, random: random, session: fmt.Sprintf("chat:{%d}/%d", index, i), lane: lane,
			tenant: fmt.Sprint("tenant", index%3), rough: random.IntN(3) == 0, plain: random.IntN(3) == 0,
		}
		for bursts := 1 + random.IntN(12); bursts > 0 && !enough(); bursts-- {
			if err := c.burst(ctx); err != nil {
				session, _ := l.queue.Session(ctx, c.session)
				return fmt.Errorf("message %d: %w; its session: %+v", c.last, err, session)
			}
		}
	}
	return nil
}

type conversation struct {
	*load
	random                *rand.Rand
	session, lane, tenant string
	rough                 bool // with aborts, interrupts, low caps and failures
	plain                 bool // mostly one message at a time, with no delivery
	last                  int
}

func (c *conversation) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// burst sends a few messages in a row, then waits for the last to end.
func (c *conversation) burst(ctx context.Context) error {
	size := 1 + c.random.IntN(10)
	if c.plain && !c.oneIn(4) {
		size = 1
	}
	for range size {
		if err := c.sendNext(ctx); err != nil {
			return err
		}
		if c.rough && c.oneIn(15) {
			if err := c.abort(ctx); err != nil {
				return err
			}
		}
	}
	_, err := insist(ctx, func(ctx context.Context) (redisq.Status, error) {
		return c.queue.Wait(ctx, c.session, strconv.Itoa(c.last))
	})
	if errors.Is(err, redisq.ErrNotFound) { // refused, or lost: the checker tells which
		return nil
	}
	return err
}

// abort asks for the session or for one of its messages, and notes what the queue says it stopped.
func (c *conversation) abort(ctx context.Context) error {
	request := redisq.AbortRequest{Session: c.session}
	if c.oneIn(2) {
		request.ID = strconv.Itoa(1 + c.random.IntN(c.last))
	}
	result, err := insist(ctx, func(ctx context.Context) (redisq.AbortResult, error) { return c.queue.Abort(ctx, request) })
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range result.IDs {
		if request.ID == "" || request.ID == id { // the stopped run may still hand back its other steers
			c.aborted[Key{c.session, number(id)}] = true
		}
	}
	return err
}

func (c *conversation) sendNext(ctx context.Context) error {
	c.last++
	message, repeat := c.compose(), c.oneIn(10)
	send := func(ctx context.Context) (redisq.Receipt, error) { return c.queue.Send(ctx, message) }
	record := Message{Key: Key{c.session, c.last}, Mode: string(message.Queue.Mode), MayBeCutShort: c.rough, NoDelivery: c.plain}

	_, err := insist(ctx, send)
	if errors.Is(err, redisq.ErrQueueFull) {
		record.Refused, err = true, nil
	} else if err == nil && repeat {
		var again redisq.Receipt
		again, err = insist(ctx, send)
		record.AcceptedAgain = !again.Duplicate
	}
	if err != nil {
		return err
	}
	c.sent.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.messages = append(c.messages, record)
	return nil
}

func (c *conversation) compose() redisq.Message {
	debounce := time.Duration(c.random.IntN(2)*c.random.IntN(5)) * time.Millisecond
	m := redisq.Message{
		Session: c.session, ID: strconv.Itoa(c.last), Text: "the same text each time", Lane: c.lane, Tenant: c.tenant, Deliver: destination,
		Queue: modes.Settings{Mode: allModes[c.random.IntN(len(allModes)-1)], Debounce: &debounce, Cap: 1000},
	}
	asked := script{Retry: c.oneIn(30)}
	if c.oneIn(4) {
		asked.Think = time.Duration(c.random.IntN(20)) * time.Millisecond
	}
	if c.lane == "main" && c.oneIn(60) {
		asked.Think, asked.Stubborn = 3*abortGrace, true
	}
	if c.rough {
		m.Queue.Mode, m.Queue.Cap = allModes[c.random.IntN(len(allModes))], 2+c.random.IntN(4)
		m.Queue.Drop = []modes.Drop{modes.DropSummarize, modes.DropOld, modes.DropNew}[c.random.IntN(3)]
		asked.Fail = c.oneIn(50)
		if c.oneIn(10) {
			m.OnLost = redisq.OnLostFail
		}
	}
	if c.plain {
		m.Deliver, asked.Quiet = "", !c.oneIn(4)
	}
	m.Data, _ = json.Marshal(asked)
	return m
}

func outcomeOf(state redisq.State, run string, reply *redisq.Reply) Outcome {
	outcome := Outcome{State: string(state), Run: run}
	if state == redisq.Completed && reply != nil && len(reply.Segments) > 0 {
		outcome.Result = reply.Segments[len(reply.Segments)-1]
	}
	return outcome
}

func (l *load) receive(_ context.Context, d redisq.Delivery) (string, error) {
	delivery := Delivery{ID: d.ID, Session: d.Session, Outcome: outcomeOf(d.State, d.RunID, d.Reply)}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range d.MessageIDs {
		delivery.Messages = append(delivery.Messages, number(id))
	}
	l.deliveries = append(l.deliveries, delivery)
	return "", nil
}

// insist repeats a call whose outcome is unknown, as a gateway must.
func insist[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		result, err := call(ctx)
		if !errors.Is(err, redisq.ErrUnavailable) || !sleep(ctx, 50*time.Millisecond) {
			return result, err
		}
	}
}
