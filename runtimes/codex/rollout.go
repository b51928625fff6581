package codex

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// restore puts the rollout file where thread/resume looks for it.
func (c *client) restore(dir string, rollout []byte) error {
	var header struct {
		Payload struct {
			ID        string
			Timestamp time.Time
		}
	}
	if err := json.NewDecoder(bytes.NewReader(rollout)).Decode(&header); err != nil {
		return err
	}
	c.threadID = header.Payload.ID
	name := header.Payload.Timestamp.Format("2006/01/02/rollout-2006-01-02T15-04-05-") + filepath.Base(c.threadID) + ".jsonl"
	path := filepath.Join(dir, "sessions", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, rollout, 0o600)
}

// UserMessage knows both of the lines that Codex writes for a user message: its text, then its id.
func (c *client) UserMessage(line []byte) (id, text string) {
	var entry struct {
		Payload struct {
			Role    string
			Content []struct{ Text string }
			Item    struct {
				ClientID string `json:"client_id"`
			}
		}
	}
	_ = json.Unmarshal(line, &entry) // other kinds of line have other shapes
	if entry.Payload.Role == "user" && len(entry.Payload.Content) == 1 {
		text = entry.Payload.Content[0].Text
	}
	return entry.Payload.Item.ClientID, text
}

// Prune keeps the header, and the rest from the latest compaction on. That line holds the whole history that replaces the earlier ones.
func (c *client) Prune(rollout []byte) []byte {
	lines := slices.Collect(bytes.Lines(rollout))
	for i, line := range slices.Backward(lines) {
		if i > 1 && replacesHistory(line) {
			return bytes.Join(slices.Delete(lines, 1, i), nil)
		}
	}
	return rollout
}

func replacesHistory(line []byte) bool {
	var entry struct {
		Type    string
		Payload struct {
			History []json.RawMessage `json:"replacement_history"`
		}
	}
	return bytes.Contains(line, []byte(`"compacted"`)) && // spares most lines the decoding
		json.Unmarshal(line, &entry) == nil && entry.Type == "compacted" && entry.Payload.History != nil
}
