package redisq_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// follow reads the chat's events from a cursor as they come.
func (r *rig) follow(cursor string) <-chan redisq.Event {
	events := make(chan redisq.Event)
	go func() {
		for event, err := range r.Events(r.ctx, chat, cursor) {
			if err != nil {
				event.Text = err.Error()
			}
			select {
			case events <- event:
			case <-r.ctx.Done():
				return
			}
		}
	}()
	return events
}

// says writes text and waits until the log has it.
func (t *turn) says(text string) {
	t.r.t.Helper()
	t.Write(text)
	t.r.until("the log has "+text, func() bool { return strings.HasSuffix(strings.Join(t.r.deltas(), ""), text) })
}

func (r *rig) deltas() []string {
	return pluck(r.events(chat, redisq.EventDelta), func(e redisq.Event) string { return e.Text })
}

func TestTheLogTellsASessionsStoryInOrder(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.Write("one")
	a.Tool("search", "start")
	r.until("the tool is logged", func() bool { return len(r.events(chat, redisq.EventTool)) == 1 })
	r.send("b")
	a.take("b")
	a.Write("two")
	a.retry()
	again := r.next("a")
	again.says("three")
	r.send("c")
	r.abort("c")
	again.finish()

	story := pluck(r.events(chat), func(e redisq.Event) string {
		if e.Type == redisq.EventQueued || e.Type == redisq.EventRemoved {
			return fmt.Sprint(e.Type, e.MessageIDs)
		}
		r.equal(fmt.Sprint("run of ", e.Type), e.RunID, a.ID)
		return strings.TrimSpace(fmt.Sprintln(e.Type, e.MessageIDs, e.Attempt, e.Text))
	})
	story = slices.DeleteFunc(story, func(line string) bool { return strings.HasSuffix(line, "two") }) // void, so optional
	r.list("story", story,
		"queued[a]", "started [a] 1", "delta [a] 1 one", "tool [a] 1 search", "queued[b]", "steered [b] 1",
		"retrying [a b] 1", "started [a b] 2", "delta [a b] 2 three", "queued[c]", "removed[c]", "finished [a b] 2")
	finished := r.events(chat, redisq.EventFinished)[0]
	r.equal("outcome", []any{finished.State, finished.Reply.Text}, []any{redisq.Completed, "three"})
}

func TestRemovedSaysHowAMessageWent(t *testing.T) {
	r := newRig(t)
	r.send("superseded")
	r.send("now", as(modes.Interrupt))
	r.overflow(1, modes.DropOld, "dropped", "cancelled")
	r.abort("cancelled")
	r.list("removed", pluck(r.events(chat, redisq.EventRemoved), func(e redisq.Event) string { return fmt.Sprint(e.MessageIDs, e.State) }),
		"[superseded]superseded", "[dropped]dropped", "[cancelled]cancelled")
}

func TestAReceiptsCursorLeadsToThatMessagesEvents(t *testing.T) {
	r := newRig(t)
	r.busy().finish()
	events := r.elsewhere().follow(r.send("b").Cursor)
	expect := func(want redisq.EventType) {
		e := receive(r, string(want), events)
		r.equal("event", []any{e.Type, e.MessageIDs}, []any{want, []string{"b"}})
	}
	expect(redisq.EventQueued)
	b := r.next("b")
	expect(redisq.EventStarted)
	b.Write("live")
	expect(redisq.EventDelta)
	b.finish()
	expect(redisq.EventFinished)
}

func TestAReaderResumesAfterAnyEvent(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.says("one")
	r.send("b")
	a.take("b")
	a.says("two")
	a.finish()
	log := r.events(chat)
	for i, seen := range log[:len(log)-1] {
		events := r.follow(seen.Cursor)
		for _, want := range log[i+1:] {
			r.equal("event", receive(r, "an event", events), want)
		}
	}
}

func TestDeltasAreCoalescedAndNoneIsLost(t *testing.T) {
	r := newRig(t)
	r.work(func(c *redisq.WorkerConfig) { c.DeltaInterval = forever })
	a := r.start("a")
	words := numbered(" ", 1000)
	for _, word := range words {
		a.Write(word)
	}
	a.finish()
	r.expect(len(r.deltas()) <= 2, "%d deltas", len(r.deltas()))
	r.equal("streamed text", strings.Join(r.deltas(), ""), strings.Join(words, ""))
}

func TestBlockStreamsWholeParagraphs(t *testing.T) {
	r := newRig(t)
	a := r.busy(streamed(redisq.StreamBlock))
	a.Write("One line\nand another.\n")
	a.Write("\nHalf a")
	r.until("a paragraph is logged", func() bool { return len(r.deltas()) > 0 })
	a.Write(" thought.")
	a.finish()
	r.list("deltas", r.deltas(), "One line\nand another.\n\n", "Half a thought.")
}

func TestATakenSteerStartsTheNextSegmentAndTheReplyHoldsAll(t *testing.T) {
	for stream, deltas := range map[redisq.Stream][]string{
		redisq.StreamPartial: {"0 before", "1 after"},
		redisq.StreamBlock:   {"0 before", "1 after"},
		redisq.StreamOff:     nil,
	} {
		t.Run(string(stream), func(t *testing.T) {
			r := newRig(t)
			a := r.busy(streamed(stream))
			a.take()
			a.Write("before")
			r.sendAll([]string{"b", "c"})
			a.take("b", "c")
			a.Write("after")
			a.finish()
			r.list("deltas", pluck(r.events(chat, redisq.EventDelta), func(e redisq.Event) string { return fmt.Sprint(e.Segment, " ", e.Text) }), deltas...)
			for _, id := range []string{"a", "c"} {
				reply := r.status(id).Reply
				r.list("segments", reply.Segments, "before", "after")
				r.mentions(reply.Text, "before", "after")
			}
		})
	}
}

func TestAReturnedTextStandsForTheLastSegment(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.Write("before")
	r.send("b")
	a.take("b")
	a.Write("draft")
	a.reply(redisq.Reply{Text: "final"})
	r.list("segments", r.status("a").Reply.Segments, "before", "final")
}

func TestTheLogIsBoundedInBytesAndALateReaderIsTold(t *testing.T) {
	const bound = 8 << 10
	r := newRig(t, retaining(func(k *redisq.Retention) { k.EventBytes = bound }))
	r.work()
	cursor := r.send("a").Cursor
	a := r.next("a")
	for _, n := range numbered("", 40) {
		a.says(strings.Repeat("x", 1000) + n)
	}
	kept := len(strings.Join(r.deltas(), ""))
	r.expect(kept <= 2*bound, "the log keeps %d bytes", kept)

	events := r.follow(cursor)
	gap := receive(r, "the gap", events)
	r.equal("first event", gap.Type, redisq.EventGap)
	r.equal("current run", gap.Current.Run.ID, a.ID)
	a.finish()
	for receive(r, "the run's end", events).Type != redisq.EventFinished {
		continue
	}
}

func TestADeltaNeverSplitsACharacter(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.Write("a語"[:2])
	r.until("the whole character is logged", func() bool { return len(r.deltas()) > 0 })
	a.Write("a語"[2:])
	a.finish()
	r.list("deltas", r.deltas(), "a", "語")
}

func TestAHandlerMayChooseWhereASegmentEnds(t *testing.T) {
	r := newRig(t)
	a := r.busy()
	a.KeepSegment()
	a.Write("Hel")
	r.send("b")
	a.take("b")
	a.Write("lo")
	a.NextSegment()
	a.Write("after")
	a.finish()
	r.list("segments", r.status("a").Reply.Segments, "Hello", "after")
}
