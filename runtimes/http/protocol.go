package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/laneq/laneq/redisq"
)

// protocolVersion changes only when an agent written for the last one would break.
const protocolVersion = 1

// maxJSONBytes bounds one event, and the body of one callback.
const maxJSONBytes = 16 << 20

// turn is the body of the worker's request.
type turn struct {
	Protocol int             `json:"protocol"`
	RunID    string          `json:"run_id"`
	Session  string          `json:"session"`
	Lane     string          `json:"lane"`
	Attempt  int             `json:"attempt"`
	Fence    int64           `json:"fence"`
	Kind     redisq.TurnKind `json:"kind"`
	WaitedMS int64           `json:"waited_ms"`
	said
	CallbackURL string `json:"callback_url"`
	Token       string `json:"token"`
}

// said is what users have said, in a turn or as steering: once ready for a
// model, and once as the messages themselves.
type said struct {
	Inputs   []input   `json:"inputs"`
	Messages []message `json:"messages"`
}

type input struct {
	IDs  []string `json:"ids"`
	Text string   `json:"text"`
}

type message struct {
	ID          string          `json:"id"`
	Text        string          `json:"text"`
	Data        json.RawMessage `json:"data,omitempty"`
	Sender      string          `json:"sender,omitempty"`
	Owner       string          `json:"owner,omitempty"`
	Scope       string          `json:"scope,omitempty"`
	Tenant      string          `json:"tenant,omitempty"`
	Channel     string          `json:"channel,omitempty"`
	Account     string          `json:"account,omitempty"`
	To          string          `json:"to,omitempty"`
	Thread      string          `json:"thread,omitempty"`
	Traceparent string          `json:"traceparent,omitempty"`
}

func newSaid(inputs []redisq.Input, messages []redisq.Message) said {
	s := said{Inputs: []input{}, Messages: []message{}}
	for _, in := range inputs {
		s.Inputs = append(s.Inputs, input{IDs: in.IDs, Text: in.Text})
	}
	for _, m := range messages {
		s.Messages = append(s.Messages, message{
			ID: m.ID, Text: m.Text, Data: m.Data, Sender: m.Sender, Owner: m.Owner, Scope: m.Scope, Tenant: m.Tenant,
			Channel: m.Route.Channel, Account: m.Route.Account, To: m.Route.To, Thread: m.Route.Thread, Traceparent: m.Trace,
		})
	}
	return s
}

// event is one line of the agent's response.
type event struct {
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Data     json.RawMessage `json:"data"`
	Name     string          `json:"name"`
	Phase    string          `json:"phase"`
	Activity string          `json:"activity"`
	IDs      []string        `json:"ids"`
	Seen     []string        `json:"seen"`
	Reason   string          `json:"reason"`
	AfterMS  milliseconds    `json:"after_ms"`
}

var activities = map[string]redisq.Activity{
	"":       redisq.ActivityNone,
	"model":  redisq.ActivityModel,
	"tool":   redisq.ActivityTool,
	"child":  redisq.ActivityChild,
	"slot":   redisq.ActivitySlot,
	"person": redisq.ActivityPerson,
}

// milliseconds may have a fraction, as a computed delay in most languages does.
type milliseconds float64

func (ms milliseconds) duration() time.Duration {
	return time.Duration(min(max(float64(ms), 0), math.MaxInt32) * float64(time.Millisecond))
}

// decode refuses unknown fields, so that a misspelt one is not silently without effect.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if decoder.More() {
		return errors.New("there is more after the JSON value")
	}
	return nil
}
