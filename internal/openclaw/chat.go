package openclaw

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
)

// maxChats bounds the messages that one connection follows at a time.
const maxChats = 256

type chatKey struct{ session, id string }

// chat turns a session's log into the chat events of one message.
type chat struct {
	conn *connection
	key  chatKey
	seq  int

	// runID is the run whose text this chat carries. Of a connection's messages
	// in one run only one does, or the client would show the reply twice.
	// It is written under conn.mu.
	runID   string
	text    strings.Builder
	segment int
	voided  bool // a retry has made what the client shows obsolete
}

func (c *connection) full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.chats) >= maxChats
}

// report returns the job that tells the client what becomes of a message, or nil if one is doing so.
func (c *connection) report(ctx context.Context, key chatKey, receipt redisq.Receipt) func() {
	ch := &chat{conn: c, key: key}
	if answer := receipt.Command; answer != nil {
		return func() { ch.emit(ctx, "final", answer.Text, object{}) }
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chats[key] != nil {
		return nil
	}
	c.chats[key] = ch
	return func() {
		if err := ch.follow(ctx, receipt.Cursor); err != nil {
			ch.emit(ctx, "error", "", object{"errorMessage": err.Error()})
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.chats, key)
	}
}

func (ch *chat) follow(ctx context.Context, cursor string) error {
	for e, err := range ch.conn.Queue.Events(ctx, ch.key.session, cursor) {
		if err != nil {
			return err
		}
		mine := slices.Contains(e.MessageIDs, ch.key.id)
		switch {
		case mine && (e.Type == redisq.EventStarted || e.Type == redisq.EventSteered):
			ch.claim(e.RunID)
		case e.Type == redisq.EventDelta && e.RunID == ch.runID:
			ch.delta(ctx, e)
		case e.Type == redisq.EventRetrying && e.RunID == ch.runID:
			ch.voided = true
			ch.text.Reset()
		case mine && (e.Type == redisq.EventFinished || e.Type == redisq.EventRemoved), e.Type == redisq.EventGap:
			// A steer that was kept or handed back outlives the run, so the state decides.
			status, err := ch.conn.Queue.Lookup(ctx, ch.key.session, ch.key.id)
			if err != nil {
				return err
			}
			if status.State.Final() {
				ch.finish(ctx, status, e.Type == redisq.EventGap)
				return nil
			}
		}
	}
	return nil
}

func (ch *chat) claim(runID string) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	for _, other := range ch.conn.chats {
		if other.runID == runID && other.key.session == ch.key.session {
			return
		}
	}
	ch.runID, ch.voided = runID, ch.voided || ch.text.Len() > 0
	ch.text.Reset()
}

func (ch *chat) delta(ctx context.Context, e redisq.Event) {
	if e.Segment != ch.segment && ch.text.Len() > 0 {
		e.Text = "\n\n" + e.Text
	}
	ch.segment = e.Segment
	ch.text.WriteString(e.Text)
	fields := object{"deltaText": e.Text}
	if ch.voided {
		fields["replace"], ch.voided = true, false
	}
	ch.emit(ctx, "delta", ch.text.String(), fields)
}

func (ch *chat) finish(ctx context.Context, s redisq.Status, missedEvents bool) {
	text := ""
	if s.Reply != nil && (s.RunID == ch.runID || missedEvents) {
		text = s.Reply.Text
	}
	switch s.State {
	case redisq.Completed:
		ch.emit(ctx, "final", text, object{})
	case redisq.Aborted, redisq.Cancelled, redisq.Superseded:
		ch.emit(ctx, "aborted", text, object{"stopReason": s.State})
	default:
		ch.emit(ctx, "error", text, object{"errorMessage": cmp.Or(s.Reason, string(s.State))})
	}
}

func (ch *chat) emit(ctx context.Context, state, text string, fields object) {
	ch.seq++
	fields["runId"], fields["sessionKey"], fields["seq"], fields["state"] = ch.key.id, ch.key.session, ch.seq, state
	if text != "" {
		fields["message"] = object{"role": "assistant", "content": []object{{"type": "text", "text": text}}, "timestamp": time.Now().UnixMilli()}
	}
	ch.conn.emit(ctx, "chat", fields)
}
