package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/laneq/laneq/runtimes/internal/agent"
)

// turnError is how Codex describes a failed turn or model call.
type turnError struct {
	Message, AdditionalDetails string
	// CodexErrorInfo is a name, or an object with the name as its only key.
	CodexErrorInfo json.RawMessage
}

func (e turnError) is(name string) bool { return string(e.CodexErrorInfo) == `"`+name+`"` }

func (e turnError) isRateLimit() bool {
	var byName map[string]struct{ HTTPStatusCode int }
	_ = json.Unmarshal(e.CodexErrorInfo, &byName)
	for _, info := range byName {
		return info.HTTPStatusCode == http.StatusTooManyRequests
	}
	return e.is("rateLimitExceeded")
}

// usageWindows are the allowances of a ChatGPT login. An update leaves out those that it has no news of.
type usageWindows struct{ Primary, Secondary usageWindow }

type usageWindow struct {
	UsedPercent int
	ResetsAt    int64
}

// lifts returns when every spent window has been reset, or zero if none is known to be spent.
func (u usageWindows) lifts() (at time.Time) {
	for _, window := range []usageWindow{u.Primary, u.Secondary} {
		if reset := time.Unix(window.ResetsAt, 0); window.UsedPercent >= 100 && window.ResetsAt > 0 && reset.After(at) {
			at = reset
		}
	}
	return at
}

// retrying follows a failed model call that Codex will repeat, after a Retry-After of any length.
func (c *client) retrying(e turnError) {
	cause := fmt.Errorf("codex's model call failed: %s", cmp.Or(e.AdditionalDetails, e.Message))
	c.turn.Said("")
	c.turn.Discarded(cause)
	if e.isRateLimit() {
		c.turn.WaitsOut(cause)
	}
}

func (c *client) failure(turn turnState) error {
	err := fmt.Errorf("codex's turn ended as %s: %s", turn.Status, turn.Error.Message)
	switch lifts := c.usage.lifts(); {
	case turn.Error.isRateLimit():
		return agent.RateLimited(err, time.Time{})
	case turn.Error.is("usageLimitExceeded") && lifts.After(time.Now()):
		return agent.RateLimited(err, lifts)
	}
	return err
}
