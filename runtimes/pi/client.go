package pi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// client speaks Pi's RPC protocol for one turn.
type client struct {
	config Config
	turn   *agent.Turn

	calls    int // the id of the latest command
	response *response
	failure  error // of the latest assistant message, which a retry may yet replace
}

type response struct {
	Success bool
	Error   string
	Data    struct{ Disposition string }
}

type object = map[string]any

// call sends a command and handles whatever comes before its response.
func (c *client) call(command object) (*response, error) {
	c.calls++
	c.response = nil
	command["id"] = strconv.Itoa(c.calls)
	if err := c.turn.Send(command); err != nil {
		return nil, err
	}
	err := c.turn.Until(func() bool { return c.response != nil })
	return c.response, err
}

// Begin waits for Pi to start up before it prompts, so that a run stopped meanwhile costs no model call.
func (c *client) Begin(prompt agent.Batch) error {
	if _, err := c.call(object{"type": "get_state"}); err != nil {
		return err
	}
	if err := c.turn.Stopped(); err != nil {
		return err
	}
	r, err := c.call(object{"type": "prompt", "message": prompt.Text})
	switch {
	case err != nil:
		return err
	case !r.Success:
		return agent.Classify(fmt.Errorf("pi refused the prompt: %s", r.Error), reason.AgentError)
	case r.Data.Disposition == "handled": // by an extension: no run starts
		c.turn.EndUnasked()
	}
	return nil
}

// Steer succeeds even when Pi has just gone idle. Such a steer ends with the process, unrecorded.
func (c *client) Steer(batch agent.Batch) (accepted bool, err error) {
	r, err := c.call(object{"type": "steer", "message": batch.Text})
	return err == nil && r.Success && r.Data.Disposition != "handled", err
}

// Interrupt clears the queue first, or Pi would go on to the steers in it.
func (c *client) Interrupt() error {
	if _, err := c.call(object{"type": "clear_queue"}); err != nil {
		return err
	}
	_, err := c.call(object{"type": "abort"}) // answered once Pi is idle
	return err
}

// Compact clears the queue first, for the same reason.
func (c *client) Compact() error {
	if _, err := c.call(object{"type": "clear_queue"}); err != nil {
		return err
	}
	r, err := c.call(object{"type": "compact"})
	if err != nil {
		return err
	}
	if !r.Success {
		return fmt.Errorf("pi could not compact the conversation: %s", r.Error)
	}
	c.turn.End(nil)
	return nil
}

// Steerable is true: Pi has only one kind of turn.
func (c *client) Steerable(redisq.Message) bool { return true }

// Handle reacts to a response, an event or an extension's request.
func (c *client) Handle(line []byte) error {
	var event struct {
		Type, ID, Method, ToolName string
		Message                    json.RawMessage
		AssistantMessageEvent      struct{ Type, Delta string }
		WillRetry                  bool
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return err
	}
	switch event.Type {
	case "response": // only one command is open at a time
		return json.Unmarshal(line, &c.response)
	case "message_update":
		c.turn.Progress()
		if event.AssistantMessageEvent.Type == "text_delta" {
			c.turn.Say(event.AssistantMessageEvent.Delta)
		}
	case "message_end":
		c.turn.Progress()
		return c.messageEnded(event.Message)
	case "tool_execution_start":
		c.turn.ToolStarted(event.ToolName)
	case "tool_execution_end":
		c.turn.ToolEnded(event.ToolName)
	case "tool_execution_update", "compaction_start":
		c.turn.Progress()
	case "compaction_end", "auto_retry_start":
		c.turn.Progress()
		if event.WillRetry || event.Type == "auto_retry_start" {
			c.turn.Discarded(cmp.Or(c.failure, errCut))
		}
	case "agent_settled":
		c.turn.End(c.failure)
	case "extension_ui_request":
		return c.dismiss(event.Method, event.ID)
	}
	return nil
}

func (c *client) messageEnded(raw json.RawMessage) error {
	var m message
	if err := json.Unmarshal(raw, &m); err != nil {
		return err
	}
	switch text := m.Content.text(); {
	case m.Role == "user":
		c.turn.Entered("", text)
	case m.Role != "assistant":
	case m.failed():
		c.failure = modelFailure(m)
		c.turn.Said("")
	default:
		c.failure = nil
		c.turn.Said(text)
		// Pi runs no tool call that was cut, and asks the model again.
		if m.StopReason == "length" && !m.Content.callsTool() && !c.turn.MarkCut() {
			c.failure = errCut
		}
	}
	return nil
}

// dismiss declines an extension's dialog, since nobody is there to ask.
func (c *client) dismiss(method, id string) error {
	switch method {
	case "select", "confirm", "input", "editor":
		return c.turn.Send(object{"type": "extension_ui_response", "id": id, "cancelled": true})
	}
	return nil
}
