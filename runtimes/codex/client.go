package codex

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// client speaks the app-server protocol for one turn.
type client struct {
	config             Config
	turn               *agent.Turn
	kind               turnKind
	reviewInstructions string

	threadID string
	turnID   string // of the latest turn/started
	lastItem string // the type of the item that was completed last
	calls    int    // the id of the latest request
	response *message
	usage    usageWindows
}

// message is JSON-RPC without its version field.
type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *refusal        `json:"error"`
}

// refusal is an error reply.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

type object = map[string]any

// call sends a request and handles whatever comes before its response.
func (c *client) call(method string, params object) (json.RawMessage, error) {
	c.calls++
	c.response = nil
	if err := c.turn.Send(object{"id": c.calls, "method": method, "params": params}); err != nil {
		return nil, err
	}
	if err := c.turn.Until(func() bool { return c.response != nil }); err != nil {
		return nil, err
	}
	if c.response.Error != nil {
		return nil, fmt.Errorf("codex refused %s: %w", method, c.response.Error)
	}
	return c.response.Result, nil
}

// Begin opens the thread and starts the turn.
func (c *client) Begin(prompt agent.Batch) error {
	if c.kind != ordinary {
		c.turn.RefuseSteering()
	}
	if err := c.initialize(); err != nil {
		return err
	}
	if err := c.openThread(); err != nil {
		return err
	}
	if err := c.turn.Stopped(); err != nil {
		return err
	}
	if _, err := c.call(c.startRequest(prompt)); err != nil {
		return err
	}
	return c.turn.Until(func() bool { return c.turnID != "" || c.turn.Ended() })
}

func (c *client) initialize() error {
	_, err := c.call("initialize", object{
		"clientInfo":   object{"name": "laneq", "version": "1"},
		"capabilities": object{"experimentalApi": true},
	})
	if err != nil {
		return err
	}
	return c.turn.Send(object{"method": "initialized"})
}

// openThread states the permissions on every resume too, so that a conversation never keeps those of an earlier configuration.
func (c *client) openThread() error {
	method := "thread/start"
	params := object{"cwd": c.config.Workspace, "sandbox": c.config.Access, "approvalPolicy": "on-request", "approvalsReviewer": "user"}
	if c.config.Access == AccessNone {
		params["sandbox"], params["approvalPolicy"] = AccessReadOnly, "never"
	}
	if c.config.Model != "" {
		params["model"] = c.config.Model
	}
	if c.config.Instructions != "" {
		params["developerInstructions"] = c.config.Instructions
	}
	if c.threadID != "" {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", c.threadID, true
	}
	result, err := c.call(method, params)
	if _, refused := errors.AsType[*refusal](err); refused && method == "thread/resume" {
		return reason.Refused.Because(err) // so that the session can go on in a new thread
	}
	if err != nil {
		return err
	}
	var opened struct{ Thread struct{ ID, Path string } }
	if err := json.Unmarshal(result, &opened); err != nil {
		return fmt.Errorf("codex's answer to %s: %w", method, err)
	}
	c.threadID = opened.Thread.ID
	c.turn.Track(opened.Thread.Path)
	return nil
}

func (c *client) startRequest(prompt agent.Batch) (method string, params object) {
	switch c.kind {
	case review:
		target := object{"type": "custom", "instructions": c.reviewInstructions}
		if strings.TrimSpace(c.reviewInstructions) == "" {
			target = object{"type": "uncommittedChanges"}
		}
		return "review/start", object{"threadId": c.threadID, "target": target}
	case compact:
		return "thread/compact/start", object{"threadId": c.threadID}
	default:
		return "turn/start", c.input(prompt)
	}
}

func (c *client) input(batch agent.Batch) object {
	return object{"threadId": c.threadID, "clientUserMessageId": batch.ID, "input": []object{{"type": "text", "text": batch.Text}}}
}

// Steer takes any error reply as "not delivered".
func (c *client) Steer(batch agent.Batch) (accepted bool, err error) {
	params := c.input(batch)
	params["expectedTurnId"] = c.turnID
	_, err = c.call("turn/steer", params)
	if _, refused := errors.AsType[*refusal](err); refused {
		return false, nil
	}
	return err == nil, err
}

// Compact starts a turn of that kind.
func (c *client) Compact() error {
	_, err := c.call("thread/compact/start", object{"threadId": c.threadID})
	return err
}

// Interrupt also ends the turn's shell commands, which would survive turn/interrupt.
func (c *client) Interrupt() error {
	if _, err := c.call("turn/interrupt", object{"threadId": c.threadID, "turnId": c.turnID}); err != nil {
		return err
	}
	if _, err := c.call("thread/backgroundTerminals/clean", object{"threadId": c.threadID}); err != nil {
		return err
	}
	return c.turn.Until(c.turn.Ended)
}
