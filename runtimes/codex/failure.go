package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/laneq/laneq/runtimes/internal/agent"
	"github.com/laneq/laneq/runtimes/internal/reason"
)

// turnError is how Codex describes a failed turn or model call.
type turnError struct {
	Message, AdditionalDetails string
	// CodexErrorInfo is a name, or an object with the name as its only key.
	CodexErrorInfo json.RawMessage
}

// info returns the error's name, and the HTTP status if it has one.
func (e turnError) info() (name string, status int) {
	var byName map[string]struct{ HTTPStatusCode int }
	_ = json.Unmarshal(e.CodexErrorInfo, &byName)
	for name, info := range byName {
		return name, info.HTTPStatusCode
	}
	_ = json.Unmarshal(e.CodexErrorInfo, &name)
	return name, 0
}

func (e turnError) isRateLimit() bool {
	name, status := e.info()
	return name == "rateLimitExceeded" || status == http.StatusTooManyRequests
}

func (e turnError) isCut() bool { return strings.Contains(e.Message, "reason: max_output_tokens") }

// codes has the names in Codex's protocol that tell the reason by themselves.
var codes = map[string]reason.Code{
	"contextWindowExceeded":          reason.ContextOverflow,
	"sessionBudgetExceeded":          reason.QuotaExceeded,
	"usageLimitExceeded":             reason.QuotaExceeded,
	"apiKeySpendLimitExceeded":       reason.QuotaExceeded,
	"projectSpendLimitExceeded":      reason.QuotaExceeded,
	"organizationSpendLimitExceeded": reason.QuotaExceeded,
	"cyberPolicy":                    reason.ContentFilter,
	"bioPolicy":                      reason.ContentFilter,
	"misalignmentPolicyViolation":    reason.ContentFilter,
	"inferenceHookDenied":            reason.ContentFilter,
	"unauthorized":                   reason.Unauthorized,
	"flexUnavailable":                reason.Unavailable,
	"serverOverloaded":               reason.Unavailable,
	"policyCapacityUnavailable":      reason.Unavailable,
	"internalServerError":            reason.Unavailable,
	"tooManyDenials":                 reason.AgentError,
	"sandboxError":                   reason.AgentError,
}

// mark gives cause, which has this error's text, its reason.
func (e turnError) mark(cause error) error {
	switch name, status := e.info(); {
	case codes[name] != "":
		return codes[name].Because(cause)
	case e.isCut():
		return reason.OutputLimit.Because(cause)
	case status != 0:
		return agent.Classify(cause, reason.OfStatus(status))
	case name == "httpConnectionFailed", strings.HasPrefix(name, "response"), strings.Contains(cause.Error(), "stream disconnected"):
		return agent.Classify(cause, reason.Unavailable)
	}
	return agent.Classify(cause, reason.Refused) // a 400 comes as "other"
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
	c.turn.Discarded(e.mark(cause))
	if e.isRateLimit() {
		c.turn.WaitsOut(cause)
	}
}

func (c *client) failure(turn turnState) error {
	err := fmt.Errorf("codex's turn ended as %s: %s", turn.Status, turn.Error.Message)
	name, _ := turn.Error.info()
	switch lifts := c.usage.lifts(); {
	case turn.Status != "failed":
		return err
	case turn.Error.isRateLimit():
		return agent.RateLimited(err, time.Time{})
	case name == "usageLimitExceeded" && lifts.After(time.Now()):
		return agent.RateLimited(err, lifts)
	}
	return turn.Error.mark(err)
}
