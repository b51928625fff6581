package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/redisq"
)

// MaxRequestBytes leaves room for the largest message with every byte escaped as \uXXXX.
func MaxRequestBytes(q *redisq.Queue) int64 { return 6*int64(q.Config().Limits.MessageBytes) + 64<<10 }

func (s *server) routeMessages() {
	route(s, RoleGateway, "POST /v1/sessions/{session}/messages", huma.Operation{
		OperationID: "send", Summary: "Send a message or command",
		DefaultStatus: http.StatusAccepted,
		MaxBodyBytes:  MaxRequestBytes(s.Queue),
		Responses: map[string]*huma.Response{
			"200": response[client.Receipt](s, "application/json", "A duplicate, or a command's answer"),
			"202": response[client.Message](s, "application/json", "Accepted"),
		},
	}, s.send)
	route(s, RoleGateway, "POST /v1/messages", huma.Operation{
		OperationID: "send-batch", Summary: "Send several messages, to any sessions", MaxBodyBytes: MaxRequestBytes(s.Queue),
	}, s.sendBatch)
	route(s, RoleGateway, "GET /v1/sessions/{session}/messages/{id}",
		huma.Operation{OperationID: "lookup", Summary: "Look a message up"}, s.lookup)
	route(s, RoleGateway, "POST /v1/sessions/{session}/abort",
		huma.Operation{OperationID: "abort", Summary: "Cancel a message, or a session's work"}, s.abort)
}

type sendInput struct {
	Session     string `path:"session"`
	Wait        string `query:"wait" doc:"Hold the answer until the state is final, for at most this long (30s, 2m; up to 10m)."`
	Traceparent string `header:"Traceparent" maxLength:"512" doc:"W3C trace context, which the run continues."`
	Body        client.Input
}

type sendOutput struct {
	Status int
	Body   any
}

func (s *server) send(ctx context.Context, in *sendInput) (*sendOutput, error) {
	// Before the send, so that a refusal stores nothing.
	wait, release, err := s.admitWait(in.Wait)
	if err != nil {
		return nil, err
	}
	defer release()

	receipt, err := s.Send(ctx, queueMessage(in.Session, &in.Body, in.Traceparent))
	if err != nil {
		return nil, err
	}
	if receipt.Command != nil {
		return &sendOutput{http.StatusOK, wireAnswer(receipt)}, nil
	}
	receipt.Status = s.await(ctx, receipt.Status, wait)
	if receipt.Duplicate {
		return &sendOutput{http.StatusOK, wireReceipt(receipt)}, nil
	}
	return &sendOutput{http.StatusAccepted, wireReceipt(receipt)}, nil
}

type lookupInput struct {
	Session string `path:"session"`
	ID      string `path:"id"`
	Wait    string `query:"wait" doc:"As for a send."`
}

func (s *server) lookup(ctx context.Context, in *lookupInput) (*output[client.Message], error) {
	wait, release, err := s.admitWait(in.Wait)
	if err != nil {
		return nil, err
	}
	defer release()

	status, err := s.Queue.Lookup(ctx, in.Session, in.ID)
	if err != nil {
		return nil, err
	}
	return &output[client.Message]{wireMessage(s.await(ctx, status, wait))}, nil
}

// admitWait parses ?wait and takes a place among the held requests.
func (s *server) admitWait(text string) (wait time.Duration, release func(), err error) {
	if text == "" {
		return 0, func() {}, nil
	}
	wait, err = config.ParseDuration(text)
	switch {
	case err != nil:
		return 0, nil, invalidf("wait: %v", err)
	case wait > client.MaxWait:
		return 0, nil, invalidf("wait: at most %v", client.MaxWait)
	case !s.waiters.TryAcquire(1):
		return 0, nil, fmt.Errorf("%w of waiting requests", errOverloaded)
	}
	return wait, func() { s.waiters.Release(1) }, nil
}

// await returns the latest known status once it is final or the wait is over.
// It cannot fail: the message was accepted, and the answer must not suggest otherwise.
func (s *server) await(ctx context.Context, status redisq.Status, wait time.Duration) redisq.Status {
	if wait == 0 || status.State.Final() {
		return status
	}
	ctx, cancel := s.hold(ctx)
	defer cancel()
	defer time.AfterFunc(wait, cancel).Stop()
	if latest, _ := s.Queue.Wait(ctx, status.Session, status.ID); latest.State != "" {
		return latest
	}
	return status
}

type abortInput struct {
	Session       string `path:"session"`
	Authorization string `header:"Authorization" hidden:"true"`
	Body          *client.AbortRequest
}

func (s *server) abort(ctx context.Context, in *abortInput) (*output[client.AbortResult], error) {
	req := redisq.AbortRequest{Session: in.Session}
	if b := in.Body; b != nil {
		req.ID, req.Requester, req.Admin = string(b.ID), string(b.Requester), b.Admin
	}
	if req.Admin && s.Access.roleOfHeader(in.Authorization) != RoleAdmin {
		return nil, fmt.Errorf(`"admin": %w`, errNeedsAdmin)
	}
	result, err := s.Queue.Abort(ctx, req)
	return respond(result, err, func(r redisq.AbortResult) client.AbortResult {
		return client.AbortResult{Aborted: r.Aborted, IDs: r.IDs, RunID: r.RunID}
	})
}
