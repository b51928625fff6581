package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/laneq/laneq/redisq"
)

// conversation moves the agent's file to and from the fenced store.
//
// The file, not the agent's events, decides which messages a save contains. The two are written at
// different moments, and a save that was wrong about a message would lose it or double it after a crash.
type conversation struct {
	path    string // empty until the agent has named it
	scanned int    // lines that are from earlier attempts or have been searched for batches
	saved   int    // bytes of the file at the last save
}

// Track names the conversation file, which need not exist yet.
func (t *Turn) Track(path string) { t.conversation.path = path }

// load returns the saved file, and the inputs of this run that it lacks.
func (t *Turn) load(ctx context.Context) (file []byte, missing []redisq.Input, err error) {
	saved, err := t.run.Load(ctx, t.options.Name)
	if err != nil {
		return nil, nil, fmt.Errorf("load the conversation: %w", err)
	}
	if len(saved.Data) > 0 {
		if file, err = unpack(saved.Data); err != nil {
			return nil, nil, fmt.Errorf("read the stored conversation: %w", err)
		}
	}
	t.conversation.scanned = bytes.Count(file, []byte("\n"))
	for _, input := range t.run.Inputs() {
		if !saved.Contains(input) {
			missing = append(missing, input)
		}
	}
	return file, missing, nil
}

// save stores the file, if it has grown, with the ids of the batches that are in it.
func (t *Turn) save(ctx context.Context) error {
	c := &t.conversation
	info, err := os.Stat(c.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == int64(c.saved) {
		return nil
	}
	file, err := os.ReadFile(c.path)
	if err != nil {
		return err
	}
	file = file[:bytes.LastIndexByte(file, '\n')+1] // the last line may be half written
	t.scan(file)
	ids := t.batches.recordedIDs()
	if err := t.run.Save(ctx, t.options.Name, pack(file), ids...); err != nil {
		return fmt.Errorf("save the conversation: %w", err)
	}
	c.saved = len(file)
	t.options.Logger.Debug("conversation saved", "session", t.run.Session, "bytes", len(file), "messages", len(ids))
	return nil
}

// startAfresh drops a conversation that no longer fits the store. The file
// only grows, so every later turn would do its work and then fail to save it.
func (t *Turn) startAfresh(ctx context.Context, tooLarge error) error {
	if err := t.run.Save(ctx, t.options.Name, nil); err != nil {
		return errors.Join(tooLarge, err)
	}
	t.options.Logger.Warn("the conversation outgrew the store and was dropped", "session", t.run.Session, "error", tooLarge)
	return fmt.Errorf("the conversation is full, and the next turn starts a new one: %w", tooLarge)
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

func pack(file []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(file) // a buffer cannot fail
	_ = w.Close()
	return packed.Bytes()
}

func unpack(packed []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
