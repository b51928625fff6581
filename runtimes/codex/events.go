package codex

import (
	"cmp"
	"encoding/json"
	"strings"
)

const (
	compactedReply = "The conversation has been compacted."
	methodNotFound = -32601
)

// notification has the fields that matter of every notification that does.
type notification struct {
	ThreadID  string
	Delta     string
	Item      item
	Turn      turnState
	Error     turnError
	WillRetry bool
}

type turnState struct {
	ID, Status string
	Error      turnError
}

type item struct{ Type, ClientID, Text, Tool string }

// toolName is empty for an item that is not a tool call.
func (i item) toolName() string {
	switch i.Type {
	case "commandExecution", "fileChange", "webSearch", "imageView", "imageGeneration", "sleep",
		"mcpToolCall", "dynamicToolCall", "collabAgentToolCall":
		return cmp.Or(i.Tool, i.Type)
	}
	return ""
}

// Handle sorts a line into a response, a request or a notification.
func (c *client) Handle(line []byte) error {
	var m message
	if err := json.Unmarshal(line, &m); err != nil {
		return err
	}
	switch {
	case m.Method == "":
		c.response = &m // only one request is open at a time
	case m.ID != nil:
		return c.answer(m)
	case m.Method == "account/rateLimits/updated":
		return json.Unmarshal(m.Params, &struct{ RateLimits *usageWindows }{&c.usage})
	case m.Method == "error", strings.HasPrefix(m.Method, "item/"), strings.HasPrefix(m.Method, "turn/"):
		var n notification
		if err := json.Unmarshal(m.Params, &n); err != nil {
			return err
		}
		c.turn.Progress()
		if n.ThreadID == c.threadID { // not a sub-agent's
			c.notice(m.Method, n)
		}
	}
	return nil
}

func (c *client) notice(method string, n notification) {
	switch method {
	case "turn/started":
		c.turnID = n.Turn.ID
	case "item/agentMessage/delta":
		c.turn.Say(n.Delta)
	case "item/started":
		if name := n.Item.toolName(); name != "" {
			c.turn.ToolStarted(name)
		}
	case "item/completed":
		c.completed(n.Item)
	case "error":
		if n.WillRetry {
			c.retrying(n.Error)
		}
	case "turn/completed":
		c.turn.End(c.outcome(n.Turn))
	}
}

func (c *client) outcome(turn turnState) error {
	switch {
	case turn.Error.isCut() && c.lastItem == "agentMessage" && c.turn.MarkCut():
	case turn.Status != "completed":
		return c.failure(turn)
	case c.kind == compact:
		c.turn.Said(compactedReply)
	}
	return nil
}

func (c *client) completed(i item) {
	c.lastItem = i.Type
	switch {
	case i.Type == "userMessage":
		c.turn.Entered(i.ClientID, "")
	case i.Type == "agentMessage":
		c.turn.Said(i.Text)
	case i.toolName() != "":
		c.turn.ToolEnded(i.toolName())
	}
}

// answer replies to every request at once, since nobody is there to ask and the turn would wait for ever.
func (c *client) answer(request message) error {
	var result object
	switch request.Method {
	case "item/commandExecution/requestApproval", "item/fileChange/requestApproval":
		result = object{"decision": "decline"}
		if c.config.Approve {
			result["decision"] = "accept"
		}
	case "item/permissions/requestApproval":
		result = object{"permissions": object{}}
	case "mcpServer/elicitation/request":
		result = object{"action": "decline"}
	case "item/tool/requestUserInput":
		result = object{"answers": object{}}
	default:
		return c.turn.Send(object{"id": request.ID, "error": refusal{methodNotFound, "laneq does not handle " + request.Method}})
	}
	return c.turn.Send(object{"id": request.ID, "result": result})
}
