package pi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/runtimes/internal/agent"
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
		return fmt.Errorf("pi refused the prompt: %s", r.Error)
	case r.Data.Disposition == "handled": // by an extension: no run starts
		c.turn.End(nil)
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
			c.turn.Discarded(cmp.Or(c.failure, errContextFull))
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
	switch {
	case m.Role == "user":
		c.turn.Entered("", string(m.Content))
	case m.Role != "assistant":
	case m.StopReason == "error" || m.StopReason == "aborted":
		c.failure = modelFailure(m.ErrorMessage)
		c.turn.Said("")
	default:
		c.failure = nil
		c.turn.Said(string(m.Content))
	}
	return nil
}

var errContextFull = errors.New("the model's context was full")

// Pi gives only a text for a failure, in which most providers' status comes first.
var rateLimitWording = regexp.MustCompile(`(?i)^429\b|\(429\)|rate.?limit|too many requests|retry delay|try again in ~`)

func modelFailure(text string) error {
	err := errors.New("pi's model call failed: " + text)
	if rateLimitWording.MatchString(text) && !strings.Contains(text, "insufficient_quota") {
		return agent.RateLimited(err, time.Time{})
	}
	return err
}

// dismiss declines an extension's dialog, since nobody is there to ask.
func (c *client) dismiss(method, id string) error {
	switch method {
	case "select", "confirm", "input", "editor":
		return c.turn.Send(object{"type": "extension_ui_response", "id": id, "cancelled": true})
	}
	return nil
}

type message struct {
	Role, StopReason, ErrorMessage string
	Content                        content
}

// content is a message's text, which Pi gives as a string or in blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var blocks []struct{ Text content }
	if json.Unmarshal(data, &blocks) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, block := range blocks {
		*c += block.Text
	}
	return nil
}
