package openclaw

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
)

// maxChats bounds the messages that one connection follows at a time.
const maxChats = 256

// A delta has its new text and may repeat all the text so far, which some clients show instead. Past
// shortReply, it does so only once the text has grown by a share, or the bytes sent would grow with its square.
const shortReply, growthShare = 16 << 10, 64

type chatKey struct{ session, id string }

// chat turns a session's log into the chat events of one message.
type chat struct {
	conn *connection
	key  chatKey
	seq  int

	runID    string // the run whose text this chat carries
	text     strings.Builder
	repeated int // the length of the text when a delta last repeated it
	segment  int
	voided   bool // a retry has made what the client shows obsolete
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
	if c.chats[key] {
		return nil
	}
	c.chats[key] = true
	return func() {
		status, err := ch.follow(ctx, receipt.Cursor)
		c.mu.Lock()
		delete(c.chats, key)
		c.mu.Unlock()
		if err != nil {
			ch.emit(ctx, "error", "", object{"errorMessage": err.Error()})
			return
		}
		ch.finish(ctx, status)
	}
}

// claim is true for the first of the connection's messages to join a run. Only
// that one carries the run's text, or the client would show the reply twice.
func (c *connection) claim(session, runID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	run := chatKey{session, runID}
	if slices.Contains(c.claimed, run) {
		return false
	}
	c.claimed = append(c.claimed[max(0, len(c.claimed)-2*maxChats):], run)
	return true
}

// follow streams the message's text, and returns its final status.
func (ch *chat) follow(ctx context.Context, cursor string) (redisq.Status, error) {
	for e, err := range ch.conn.Queue.Events(ctx, ch.key.session, cursor) {
		if err != nil {
			return redisq.Status{}, err
		}
		mine := slices.Contains(e.MessageIDs, ch.key.id)
		switch {
		case mine && (e.Type == redisq.EventStarted || e.Type == redisq.EventSteered):
			ch.join(e.RunID)
		case e.Type == redisq.EventDelta && e.RunID == ch.runID:
			ch.delta(ctx, e)
		case e.Type == redisq.EventRetrying && e.RunID == ch.runID:
			ch.startOver()
		case mine && (e.Type == redisq.EventFinished || e.Type == redisq.EventRemoved):
			return redisq.Status{State: e.State, RunID: e.RunID, Reason: e.Reason, Reply: e.Reply}, nil
		case e.Type == redisq.EventGap:
			// The message's start may be among the lost events, so the rest is not streamed.
			status, err := ch.conn.Queue.Wait(ctx, ch.key.session, ch.key.id)
			ch.join(status.RunID)
			return status, err
		}
	}
	return redisq.Status{}, ctx.Err()
}

func (ch *chat) join(runID string) {
	if ch.conn.claim(ch.key.session, runID) {
		ch.runID = runID
		ch.startOver()
	}
}

func (ch *chat) startOver() {
	ch.voided = ch.voided || ch.text.Len() > 0
	ch.text.Reset()
	ch.repeated = 0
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
	soFar := ""
	if n := ch.text.Len(); n <= shortReply || n-ch.repeated >= n/growthShare {
		soFar, ch.repeated = ch.text.String(), n
	}
	ch.emit(ctx, "delta", soFar, fields)
}

func (ch *chat) finish(ctx context.Context, s redisq.Status) {
	defer runtime.KeepAlive(s.Reply) // so that further readers share its text
	ch.text.Reset()
	text := ""
	if s.Reply != nil && s.RunID == ch.runID {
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
