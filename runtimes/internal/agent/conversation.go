package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/laneq/laneq/redisq"
)

// conversation moves the agent's file to and from the fenced store.
//
// The file, not the agent's events, decides which messages a save contains. The two are written at
// different moments, and a save that was wrong about a message would lose it or double it after a crash.
type conversation struct {
	path    string // empty until the agent has named it
	scanned int    // lines that are from earlier attempts or have been searched for batches
	saved   extent
	stored  snapshot       // as the store has it
	missing []redisq.Input // the run's inputs that it lacked when this attempt began
}

// onTrial reports whether the agent was started with a fallback that has not been saved.
func (c *conversation) onTrial() bool {
	return c.stored.Fallback != noFallback && c.stored.Fallback != fallbackSpent
}

// extent tells whether there is anything new to save.
type extent struct{ fileBytes, messagesSaid int }

// Track names the conversation file, which need not exist yet.
func (t *Turn) Track(path string) { t.conversation.path = path }

// restore says again what earlier attempts had said, and returns what this one starts with.
func (t *Turn) restore(ctx context.Context) (opening, error) {
	c := &t.conversation
	saved, err := t.run.Load(ctx, t.options.Name)
	if err != nil {
		return opening{}, fmt.Errorf("load the conversation: %w", err)
	}
	if c.stored, err = unpack(saved.Data); err != nil {
		t.options.Logger.Warn("starting anew, as the stored conversation cannot be read", "session", t.run.Session, "error", err)
		c.stored, saved.IDs = snapshot{}, nil
	}
	h := splitHistory(c.stored.File, t.dialect.Entries)
	if c.stored.RunID != t.run.ID {
		c.stored = snapshot{RunID: t.run.ID, FollowsUnanswered: len(h.unanswered) > 0, Recap: c.stored.Recap, File: c.stored.File}
	}
	if len(h.answered) > 0 {
		c.stored.Recap = ""
	}
	t.sayAgain(c.stored.Segments)
	c.missing = slices.DeleteFunc(t.run.Inputs(), saved.Contains)

	start := opening{c.stored.File, paragraphs(texts(c.missing)...)}
	if c.onTrial() {
		start = c.stored.Fallback.opening(h, t.run.Inputs(), c.missing)
	}
	switch {
	case start.prompt == "":
		start.prompt = Nudge
	case t.run.Attempt > c.stored.FellBackIn+1: // an attempt has been cut off, perhaps after its last save
		start.prompt = paragraphs(CutOff, start.prompt)
	}
	if recap := c.stored.Recap; recap != "" && !c.onTrial() && !h.awaitsAnswer(recap) {
		start.prompt = paragraphs(recap, start.prompt)
	}
	c.scanned = bytes.Count(start.file, []byte("\n"))
	return start, nil
}

// save stores what is still of use in the file, with the ids of the batches that have entered it.
func (t *Turn) save(ctx context.Context) error {
	c := &t.conversation
	info, err := os.Stat(c.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && c.saved == (extent{int(info.Size()), t.output.count()}) {
		return nil
	}
	file, err := os.ReadFile(c.path)
	if err != nil {
		return err
	}
	file = file[:bytes.LastIndexByte(file, '\n')+1] // the last line may be half written
	t.scan(file)
	next := c.stored
	if c.onTrial() {
		if !t.output.responded() {
			return nil
		}
		next.Fallback = fallbackSpent
	}
	next.Segments, next.File = t.output.segments(), t.dialect.Prune(file)
	packed, ids := next.pack(), t.batches.recordedIDs()
	if err := t.run.Save(ctx, t.options.Name, packed, ids...); err != nil {
		return fmt.Errorf("save the conversation: %w", err)
	}
	if c.onTrial() {
		t.options.Logger.Warn("the conversation goes on in another form, after a failure", "session", t.run.Session, "fallback", c.stored.Fallback)
	}
	c.stored = next
	c.saved = extent{len(file), t.output.count()}
	t.options.Logger.Debug("conversation saved", "session", t.run.Session, "bytes", len(packed), "messages", len(ids))
	return nil
}

func (t *Turn) scan(file []byte) {
	number := 0
	for line := range bytes.Lines(file) {
		if number++; number > t.conversation.scanned {
			t.batches.markRecorded(t.dialect.UserMessage(line))
		}
	}
	t.conversation.scanned = number
}
