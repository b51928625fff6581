package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/laneq/laneq/runtimes/internal/agent"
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

// Entries takes users' messages from the events, since Codex's own notes have their role among the model's items.
func (c *client) Entries(line []byte) []agent.Entry {
	var entry struct {
		Type    string
		Payload struct {
			Type, Role, Name, Message         string
			Arguments, Input, Content, Output text
			Item                              struct {
				Type    string
				Content text
			}
		}
	}
	_ = json.Unmarshal(line, &entry) // other kinds of line have other shapes
	switch p := entry.Payload; {
	case entry.Type == "compacted":
		return []agent.Entry{{Kind: agent.Summary, Text: p.Message}}
	case p.Type == "item_completed" && p.Item.Type == "UserMessage":
		return []agent.Entry{{Kind: agent.UserText, Text: string(p.Item.Content)}}
	case entry.Type != "response_item":
	case p.Role == "assistant":
		return []agent.Entry{{Kind: agent.Answer, Text: string(p.Content)}}
	case strings.HasSuffix(p.Type, "_call"):
		return []agent.Entry{{Kind: agent.ToolCall, Tool: cmp.Or(p.Name, p.Type), Text: string(p.Arguments + p.Input)}}
	case strings.HasSuffix(p.Type, "_call_output"):
		return []agent.Entry{{Kind: agent.ToolResult, Text: string(p.Output)}}
	}
	return nil
}

// text is given as a string or in parts. Anything else has none.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text text }
	if json.Unmarshal(data, &parts) != nil {
		_ = json.Unmarshal(data, (*string)(t))
	}
	for _, part := range parts {
		*t += part.Text
	}
	return nil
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
