package driver

import (
	"cmp"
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

// peers/groupmq-chat.js has the same numbers.
const (
	sentence    = "Sure: the \"slow\" train leaves at 9:40, and it costs 12 €.\n"
	sentences   = 3                     // in a reply
	pause       = 60 * time.Millisecond // between them: just too long for two to share an event
	steerOneIn  = 4
	promptBytes = 2000 // what a conversation starts with

	// TypingTime is how long a chat turn sleeps in all.
	TypingTime = (sentences - 1) * pause
)

const (
	destination = "gateway"
	storeName   = "conversation"
)

var reply = strings.Repeat(sentence, sentences)

// A chat is a gateway and its agent with every queue setting at its default. A send returns once its
// reply is delivered, as a person waits for an answer, so the work is the same however fast it goes.
type chat struct {
	gateway  *Laneq
	text     string
	handle   handler
	sessions sync.Map // name -> *chatSession
}

type chatSession struct {
	replies    chan redisq.Delivery
	savedBytes int // what the next turn must load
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
	return queue{send: c.ask, unfinished: gateway.notCompleted}, startLaneqWorker(ctx, o, modes.Settings{}, c.answer)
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
	case d := <-c.session(session).replies:
		if d.State != redisq.Completed || !slices.Equal(d.MessageIDs, ids) || d.Reply.Text != reply {
			return fmt.Errorf("%v were answered with %+v", ids, d)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// answer loads the conversation, streams a reply, reaches a boundary and saves.
func (c *chat) answer(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	prompt, session := run.Messages[0], c.session(run.Session)
	c.handle(prompt.ID, len(prompt.Text))
	saved, err := run.Load(ctx, storeName)
	if err != nil {
		return redisq.Reply{}, err
	}
	if len(saved.Data) != session.savedBytes {
		return redisq.Reply{}, fmt.Errorf("loaded %d bytes of a conversation of %d", len(saved.Data), session.savedBytes)
	}
	for i := range sentences {
		if i > 0 {
			time.Sleep(pause)
		}
		run.Write(sentence)
	}
	steers, err := takeSteers(ctx, run, isSteered(prompt.ID))
	if err != nil {
		return redisq.Reply{}, err
	}
	conversation, ids := cmp.Or(string(saved.Data), Text(promptBytes))+prompt.Text+reply, []string{prompt.ID}
	for _, steer := range steers {
		conversation, ids = conversation+steer.Text, append(ids, steer.ID)
	}
	session.savedBytes = len(conversation)
	return redisq.Reply{}, run.Save(ctx, storeName, []byte(conversation), ids...)
}

// takeSteers waits for a steer that is expected and late, as under load it can be.
// Missing it would cost a further run, and a debounce window.
func takeSteers(ctx context.Context, run *redisq.Run, expected bool) ([]redisq.Message, error) {
	for {
		steers, err := run.TakeSteering(ctx)
		if err != nil || len(steers) > 0 || !expected {
			return steers, err
		}
		select {
		case <-run.Steering():
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *chat) receive(_ context.Context, d redisq.Delivery) (memo string, err error) {
	c.session(d.Session).replies <- d
	return "", nil
}

func (c *chat) session(name string) *chatSession {
	session, known := c.sessions.Load(name)
	if !known {
		session, _ = c.sessions.LoadOrStore(name, &chatSession{replies: make(chan redisq.Delivery, 1)})
	}
	return session.(*chatSession)
}
