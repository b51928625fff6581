package driver

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

const (
	destination = "gateway"
	sentence    = "Sure: the \"slow\" train leaves at 9:40, and it costs 12 €.\n"
	sentences   = 3                     // in a reply
	typing      = 60 * time.Millisecond // before each: just too long for two to share an event
	steerOneIn  = 4
)

// A chat is a gateway and its agent with every queue setting at its default. A send returns once its
// reply is delivered, as a person waits for an answer, so the work is the same however fast it goes.
type chat struct {
	gateway *Laneq
	text    string
	handle  handler
	replies sync.Map // session -> chan redisq.Delivery
}

// openChat reads one setting: handlers (the lane's limit).
func openChat(ctx context.Context, o Options, handle handler) (queue, error) {
	gateway, err := OpenLaneq(ctx, o.Redis, modes.Settings{}, o.Settings["handlers"])
	if err != nil {
		return queue{}, err
	}
	c := &chat{gateway: gateway, text: Text(o.Bytes), handle: handle}
	go func() {
		if err := gateway.Deliver(ctx, destination, redisq.DeliveryConfig{}, c.receive); err != nil {
			log.Fatal("laneq: deliver: ", err)
		}
	}()
	return queue{c.ask, gateway.notCompleted}, startLaneqWorker(ctx, o, modes.Settings{}, c.answer)
}

// isSteered says whether a second message follows this one at once.
func isSteered(id string) bool { return Number(id)%steerOneIn == 0 }

func (c *chat) ask(ctx context.Context, session, id string) error {
	ids := []string{id}
	if isSteered(id) {
		ids = append(ids, id+"+")
	}
	for _, id := range ids {
		_, err := c.gateway.Send(ctx, redisq.Message{
			Session: session, ID: id, Text: c.text, Sender: "Ana", Owner: "user:" + session,
			Route: redisq.Route{Channel: "telegram", Account: "bot", To: session}, Deliver: destination,
		})
		if err != nil {
			return err
		}
	}
	select {
	case d := <-c.repliesTo(session):
		if d.State != redisq.Completed || !slices.Equal(d.MessageIDs, ids) || d.Reply.Text != strings.Repeat(sentence, sentences) {
			return fmt.Errorf("%v were answered with %+v", ids, d)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *chat) answer(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	prompt := run.Messages[0]
	c.handle(prompt.ID, len(prompt.Text))
	for range sentences {
		time.Sleep(typing)
		run.Write(sentence)
	}
	steers, err := run.TakeSteering(ctx)
	// Under load a steer can be late. Missing it would cost a further run, and a debounce window.
	for err == nil && len(steers) == 0 && isSteered(prompt.ID) {
		select {
		case <-run.Steering():
		case <-ctx.Done():
		}
		steers, err = run.TakeSteering(ctx)
	}
	return redisq.Reply{}, err
}

func (c *chat) receive(_ context.Context, d redisq.Delivery) (memo string, err error) {
	c.repliesTo(d.Session) <- d
	return "", nil
}

func (c *chat) repliesTo(session string) chan redisq.Delivery {
	replies, _ := c.replies.LoadOrStore(session, make(chan redisq.Delivery, 1))
	return replies.(chan redisq.Delivery)
}
