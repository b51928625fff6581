package codex

import (
	"encoding/json"
	"fmt"

	"github.com/laneq/laneq/redisq"
)

// turnKind is what a message asks of Codex, as the JSON under "codex" in its data.
type turnKind string

const (
	ordinary turnKind = ""
	review   turnKind = `"review"`
	compact  turnKind = `"compact"`
)

func requestedKind(m redisq.Message) turnKind {
	var data map[string]json.RawMessage
	_ = json.Unmarshal(m.Data, &data) // data of any other shape is the gateway's own
	if kind := turnKind(data["codex"]); kind != "null" {
		return kind
	}
	return ordinary
}

// turnKindOf takes a batch or a summary as ordinary text, since a review or compaction would hide the other messages from the model.
func turnKindOf(run *redisq.Run) (turnKind, error) {
	if len(run.Messages) != 1 {
		return ordinary, nil
	}
	switch kind := requestedKind(run.Messages[0]); kind {
	case ordinary, review, compact:
		return kind, nil
	default:
		return "", fmt.Errorf("data.codex is %.80s, and must be %s or %s", kind, review, compact)
	}
}

// Steerable is false for a request for a review or a compaction.
func (c *client) Steerable(m redisq.Message) bool { return requestedKind(m) == ordinary }
