package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/laneq/laneq/internal/client"
)

// stopPatience bounds an abort, which a person is waiting for.
const stopPatience = 5 * time.Second

// A screen shows a conversation.
type screen interface {
	said(text string)  // what the user sent
	reply(text string) // more of the agent's text
	endReply()         // ends the current line of it, if there is one
	note(line string)  // what the queue did
	status(line string)
}

// conversation sends a user's lines to a session, and shows what happens in it.
type conversation struct {
	api      *client.Client
	session  string
	template client.Input
	screen   screen

	unfinished map[string]bool   // the ids of the session's messages, whoever sent them
	mine       map[string]string // the text of those sent here
	running    bool
	shown      map[int]*strings.Builder // the run's text so far, by segment
	failures   int                      // lines that were refused or did not complete
}

// A request is a line to send, or a wish to stop the session's work.
type request struct {
	line string
	stop bool
}

// run serves requests until they end and each message sent has too.
func (c *conversation) run(ctx context.Context, requests <-chan request) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	state, err := c.api.Session(ctx, c.session)
	if err != nil {
		return err
	}
	c.mine, c.shown = map[string]string{}, map[int]*strings.Builder{}
	c.catchUp(state)
	events := make(chan client.Event)
	go func() { cancel(c.follow(ctx, state.Cursor, events)) }()

	for requests != nil || len(c.mine) > 0 {
		c.screen.status(c.status())
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case event := <-events:
			c.show(ctx, event)
		case r, ok := <-requests:
			switch {
			case !ok:
				requests = nil
			case r.stop:
				c.stop(ctx)
			case strings.TrimSpace(r.line) != "":
				c.send(ctx, r.line)
			}
		}
	}
	return nil
}

func (c *conversation) follow(ctx context.Context, cursor string, events chan<- client.Event) error {
	for event, err := range c.api.Events(ctx, c.session, cursor) {
		if err != nil {
			return err
		}
		select {
		case events <- event:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (c *conversation) send(ctx context.Context, line string) {
	c.screen.said(line)
	in := c.template
	in.Text = line
	receipt, err := submit(ctx, c.api, c.session, in)
	switch {
	case err != nil:
		c.failures++
		c.screen.note("could not send: " + explain(err))
	case receipt.Answer != nil:
		if !receipt.Answer.OK {
			c.failures++
		}
		c.screen.note(receipt.Answer.Reply)
	default:
		c.mine[receipt.ID] = line
		if receipt.Unserved {
			c.screen.note(unserved(in))
		}
	}
}

func (c *conversation) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	if _, err := c.api.Abort(ctx, c.session, client.AbortRequest{Requester: c.template.Owner}); err != nil {
		c.screen.note("could not stop: " + explain(err))
	}
}

// catchUp takes the session's state in the place of events that were not seen.
func (c *conversation) catchUp(state client.Session) {
	c.unfinished = map[string]bool{}
	for _, w := range state.Waiting {
		c.unfinished[w.ID] = true
	}
	if c.running = state.ActiveRun != nil; c.running {
		for _, id := range state.ActiveRun.MessageIDs {
			c.unfinished[id] = true
		}
	}
}

// settleMissed looks up the messages sent here whose end was among the lost events.
func (c *conversation) settleMissed(ctx context.Context) {
	shownRuns := map[string]bool{}
	for id := range c.mine {
		if c.unfinished[id] {
			continue
		}
		m, err := c.api.Lookup(ctx, c.session, id, 0)
		if err != nil {
			m.State = "unknown"
		} else if !m.Final() {
			continue // sent since the gap
		}
		if m.Reply != nil && !shownRuns[m.RunID] {
			shownRuns[m.RunID] = true
			c.screen.reply(m.Reply.Text)
		}
		c.announce(m.State + ": " + c.quote([]string{id}))
		c.finish([]string{id}, m.State)
	}
}

func (c *conversation) show(ctx context.Context, e client.Event) {
	switch e.Type {
	case "queued":
		for _, id := range e.MessageIDs {
			c.unfinished[id] = true
		}
	case "started":
		c.running = true
		clear(c.shown)
	case "delta":
		if c.shown[e.Segment] == nil {
			c.shown[e.Segment] = new(strings.Builder)
			c.screen.endReply()
		}
		c.shown[e.Segment].WriteString(e.Text)
		c.screen.reply(e.Text)
	case "steered", "summarized":
		c.announce(e.Type + ": " + c.quote(e.MessageIDs))
	case "tool", "diagnostic":
		c.announce(words(": ", e.Type, describeEvent(e)))
	case "retrying":
		c.running = false
		c.announce(words(": ", "starting again", e.Reason))
	case "finished":
		c.running = false
		c.showRest(e.Reply)
		if isSilent(e.Reply) {
			c.announce(silence)
		}
		if e.State != "completed" {
			c.announce(words(": ", e.State, when(e.Reason != e.State, e.Reason)))
		}
		c.finish(e.MessageIDs, e.State)
	case "removed":
		c.screen.note(e.State + ": " + c.quote(e.MessageIDs))
		c.finish(e.MessageIDs, e.State)
	case "gap":
		c.announce(describeEvent(e))
		if e.Current != nil {
			c.catchUp(*e.Current)
			c.settleMissed(ctx)
		}
	}
}

// announce puts a note at this point of the reply.
func (c *conversation) announce(line string) {
	c.screen.endReply()
	c.screen.note(line)
}

// showRest shows what the final reply has beyond the text that was streamed.
func (c *conversation) showRest(reply *client.Reply) {
	if reply != nil {
		for i, segment := range reply.Segments {
			var shown string
			if c.shown[i] != nil {
				shown = c.shown[i].String()
			}
			rest, continues := strings.CutPrefix(segment, shown)
			if rest == "" || !continues && c.hasShown(segment, shown) {
				continue
			}
			if !continues || shown == "" {
				c.screen.endReply()
			}
			c.screen.reply(rest)
		}
	}
	c.screen.endReply()
}

// hasShown reports whether streamed text was the whole segment. Blocks add to it, to stay valid Markdown where they are cut.
func (c *conversation) hasShown(segment, streamed string) bool {
	if c.template.Stream != "block" {
		return strings.TrimSpace(segment) == strings.TrimSpace(streamed)
	}
	found := true
	for _, r := range segment {
		if found && !unicode.IsSpace(r) {
			_, streamed, found = strings.Cut(streamed, string(r))
		}
	}
	return found
}

func (c *conversation) finish(ids []string, state string) {
	for _, id := range ids {
		if _, mine := c.mine[id]; mine && state != "completed" {
			c.failures++
		}
		delete(c.mine, id)
		delete(c.unfinished, id)
	}
}

// quote names messages by their text where it is known.
func (c *conversation) quote(ids []string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		if text, ok := c.mine[id]; ok {
			names[i] = `"` + brief(text) + `"`
		} else {
			names[i] = "message " + oneLine(id)
		}
	}
	return strings.Join(names, ", ")
}

// status is empty while the session is idle.
func (c *conversation) status() string {
	switch {
	case c.running:
		return "running"
	case len(c.unfinished) > 0:
		return fmt.Sprintf("%d waiting", len(c.unfinished))
	}
	return ""
}

func (c *conversation) outcome() error {
	if c.failures > 0 {
		return errors.New(count(c.failures, "message", "messages") + " did not complete")
	}
	return nil
}
