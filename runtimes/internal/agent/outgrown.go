package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/laneq/laneq/redisq"
)

var errNotCompacted = errors.New("the conversation was not compacted")

// fitToStore has the agent compact a conversation that the store refuses. By itself it would wait for
// the model's context to fill, and images or tool output can take far more room in the file than there.
func (t *Turn) fitToStore() error {
	if err := t.save(t.ctx); !errors.Is(err, redisq.ErrTooLarge) {
		return nil // the last save of the attempt reports any other failure
	}
	t.options.Logger.Info("compacting a conversation that has outgrown the store", "session", t.run.Session)
	t.ended = false
	err := t.dialect.Compact()
	if err == nil {
		err = t.Until(t.Ended)
	}
	if err = errors.Join(err, t.outcome); err != nil {
		return fmt.Errorf("%w: %w", errNotCompacted, err)
	}
	return nil
}

// outgrownAgain notes that the store has refused the conversation, and reports whether it
// did so before with no answer saved since. Once may be one huge turn, or a passing outage.
func (t *Turn) outgrownAgain(ctx context.Context) (bool, error) {
	name := t.options.Name + ".outgrown"
	answered := splitHistory(t.conversation.stored.File, t.dialect.Entries).answered
	mark := []byte(strconv.Itoa(len(answered)))
	last, err := t.run.Load(ctx, name)
	if err != nil {
		return false, err
	}
	if bytes.Equal(last.Data, mark) {
		return true, nil
	}
	return false, t.run.Save(ctx, name, mark)
}

// saveRecap replaces a conversation that keeps outgrowing the store with its end, as text. Otherwise it returns the refusal.
func (t *Turn) saveRecap(ctx context.Context, refusal error) error {
	c := &t.conversation
	if again, err := t.outgrownAgain(ctx); !again {
		return errors.Join(refusal, err)
	}
	file, err := os.ReadFile(c.path)
	if err != nil {
		return errors.Join(refusal, err)
	}
	whole := history{answered: t.dialect.Prune(file), read: t.dialect.Entries}
	next := snapshot{RunID: t.run.ID, Segments: t.output.segments(), Fallback: fallbackSpent}
	for _, next.Recap = range []string{
		fmt.Sprintf(recapNote, whole.recap(longRecapBytes, 1)), fmt.Sprintf(recapNote, whole.recap(shortRecapBytes, 2)), anewNote,
	} {
		if err = t.run.Save(ctx, t.options.Name, next.pack(), t.batches.recordedIDs()...); !errors.Is(err, redisq.ErrTooLarge) {
			break
		}
	}
	if err != nil {
		return errors.Join(refusal, err)
	}
	t.options.Logger.Warn("the conversation goes on from a recap, as it keeps outgrowing the store", "session", t.run.Session)
	c.stored = next
	return nil
}
