package http

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/laneq/laneq/redisq"
)

func (r *Runtime) callbacks() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/steering/take", handle(r, call.takeSteering))
	mux.Handle("POST /v1/steering/accept", handle(r, call.acceptSteering))
	mux.Handle("POST /v1/store/load", handle(r, call.load))
	mux.Handle("POST /v1/store/save", handle(r, call.save))
	mux.Handle("POST /v1/children/send", handle(r, call.sendChild))
	mux.Handle("POST /v1/children/await", handle(r, call.awaitChild))
	mux.Handle("POST /v1/lane/hold", handle(r, call.holdLane))
	mux.Handle("POST /v1/lane/slot", handle(r, call.holdSlot))
	mux.Handle("POST /v1/stopped", handle(r, call.confirmStop))
	return mux
}

type empty struct{}

type takeRequest struct {
	// AfterEvents is how many events the agent has sent. They travel on another
	// connection, and text that came before the boundary must stay before it.
	AfterEvents int          `json:"after_events"`
	WaitMS      milliseconds `json:"wait_ms"`
	Settled     bool         `json:"settled"`
}

func (c call) takeSteering(ctx context.Context, request takeRequest) (any, error) {
	eventCtx, cancel := context.WithTimeout(ctx, c.patience.events)
	defer cancel()
	if read := c.events.reach(eventCtx, request.AfterEvents); read < request.AfterEvents {
		return nil, fmt.Errorf("%w: after_events is %d, but %d have arrived; flush each event", redisq.ErrInvalid, request.AfterEvents, read)
	}
	steers, err := c.waitForSteers(ctx, request)
	if err != nil {
		return nil, err
	}
	inputs := make([]redisq.Input, len(steers))
	for i, steer := range steers {
		inputs[i] = steer.Input()
		if ctx.Err() != nil {
			c.run.HandBack(steer.ID) // nobody is left to read the answer
		}
	}
	return newSaid(inputs, steers), ctx.Err()
}

func (c call) waitForSteers(ctx context.Context, request takeRequest) ([]redisq.Message, error) {
	take := c.run.TakeSteering
	if request.Settled {
		take = c.run.TakeSettledSteering
	}
	timeUp := time.After(request.WaitMS.duration())
	for {
		if steers, err := take(ctx); err != nil || len(steers) > 0 {
			return steers, err
		}
		select {
		case <-c.run.Steering():
		case <-timeUp:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c call) acceptSteering(ctx context.Context, request struct{ Accept *bool }) (any, error) {
	if request.Accept == nil {
		return nil, fmt.Errorf("%w: accept must be true or false", redisq.ErrInvalid)
	}
	return empty{}, c.run.AcceptSteering(ctx, *request.Accept)
}

type stored struct {
	Data json.RawMessage `json:"data"`
	IDs  []string        `json:"ids"`
}

// storeKey keeps an agent's JSON apart from what other runtimes have stored for
// the session. An empty name stays empty, for the queue to refuse.
func storeKey(name string) string {
	if name == "" {
		return ""
	}
	return "http:" + name
}

// The store stays open while a stopped run winds down.
func (c call) load(ctx context.Context, request struct{ Name string }) (any, error) {
	saved, err := c.run.Load(context.WithoutCancel(ctx), storeKey(request.Name))
	return stored{Data: saved.Data, IDs: append([]string{}, saved.IDs...)}, err
}

type saveRequest struct {
	Name string `json:"name"`
	stored
}

func (c call) save(ctx context.Context, request saveRequest) (any, error) {
	switch string(request.Data) {
	case "":
		return nil, fmt.Errorf("%w: data is missing; null deletes", redisq.ErrInvalid)
	case "null":
		request.Data = nil
	}
	return empty{}, c.run.Save(context.WithoutCancel(ctx), storeKey(request.Name), request.Data, request.IDs...)
}

type childRequest struct {
	Session string `json:"session"`
	message
	Lane      string       `json:"lane"`
	TimeoutMS milliseconds `json:"timeout_ms"`
	Deliver   string       `json:"deliver"`
}

type childName struct {
	Session string `json:"session"`
	ID      string `json:"id"`
}

func (c call) sendChild(ctx context.Context, m childRequest) (any, error) {
	child, err := c.run.SendChild(ctx, redisq.Message{
		Session: m.Session, ID: m.ID, Text: m.Text, Data: m.Data, Sender: m.Sender, Owner: m.Owner, Scope: m.Scope, Tenant: m.Tenant,
		Route: redisq.Route{Channel: m.Channel, Account: m.Account, To: m.To, Thread: m.Thread},
		Lane:  m.Lane, Timeout: m.TimeoutMS.duration(), Deliver: m.Deliver,
		Trace: cmp.Or(m.Traceparent, traceparent(ctx, c.run)),
	})
	if err != nil {
		return nil, err
	}
	name := childName{Session: child.Session, ID: child.ID}
	c.children.Store(name, child)
	return name, nil
}

type childOutcome struct {
	State  redisq.State    `json:"state"`
	Reason string          `json:"reason,omitempty"`
	Text   string          `json:"text"`
	Data   json.RawMessage `json:"data,omitempty"`
	Silent bool            `json:"silent,omitempty"`
}

func (c call) awaitChild(ctx context.Context, name childName) (any, error) {
	child, sent := c.children.Load(name)
	if !sent {
		return nil, fmt.Errorf("%w: this attempt has sent no such child", redisq.ErrNotFound)
	}
	status, err := c.run.Await(ctx, child.(redisq.Child))
	outcome := childOutcome{State: status.State, Reason: status.Reason}
	if status.Reply != nil {
		outcome.Text, outcome.Data, outcome.Silent = status.Reply.Text, status.Reply.Data, status.Reply.Silent
	}
	return outcome, err
}

type holdRequest struct {
	ForMS milliseconds `json:"for_ms"`
}

func (c call) holdLane(ctx context.Context, request holdRequest) (any, error) {
	return empty{}, c.run.HoldLane(ctx, request.ForMS.duration())
}

// holdSlot answers once it has the slot, and keeps it until the agent closes the response.
func (c call) holdSlot(ctx context.Context, request struct{ Lane string }) (any, error) {
	return nil, c.run.WithLane(ctx, request.Lane, func(ctx context.Context) error {
		if http.NewResponseController(c.w).Flush() == nil {
			<-ctx.Done()
		}
		return nil
	})
}

func (c call) confirmStop(context.Context, empty) (any, error) {
	c.stopOnce.Do(func() { close(c.stopped) })
	return empty{}, nil
}
