package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// routeLeftovers serves what awaits an operator: dead letters and undelivered outcomes.
func (s *server) routeLeftovers() {
	route(s, RoleGateway, "GET /v1/dead", huma.Operation{OperationID: "list-dead", Summary: "List dead letters"},
		func(ctx context.Context, in *client.DeadQuery) (*output[client.Page[client.DeadLetter]], error) {
			page, err := s.Queue.DeadLetters(ctx, in.Session, queuePage(in.PageRequest))
			for i := range page.Items {
				excerpt(in.Excerpt).cutMessage(&page.Items[i].Message)
			}
			return respond(page, err, wirePage(wireDeadLetter))
		})
	route(s, RoleAdmin, "POST /v1/dead/resend", huma.Operation{OperationID: "resend-dead", Summary: "Send dead letters again"},
		s.onDeadLetters(func(ctx context.Context, key letterKey) error {
			_, err := s.Queue.ResendDeadLetter(ctx, key.session, key.id)
			return err
		}))
	route(s, RoleAdmin, "POST /v1/dead/purge", huma.Operation{OperationID: "purge-dead", Summary: "Discard dead letters"},
		s.onDeadLetters(func(ctx context.Context, key letterKey) error {
			return s.Queue.PurgeDeadLetter(ctx, key.session, key.id)
		}))

	route(s, RoleGateway, "GET /v1/outbox", huma.Operation{OperationID: "list-outbox", Summary: "List undelivered outcomes"},
		func(ctx context.Context, in *client.OutboxQuery) (*output[client.Page[client.Delivery]], error) {
			filter := redisq.OutboxFilter{Destination: in.Destination, Session: in.Session, SetAside: in.SetAside}
			page, err := s.Queue.Outbox(ctx, filter, queuePage(in.PageRequest))
			for _, delivery := range page.Items {
				excerpt(in.Excerpt).cutReply(delivery.Reply)
			}
			return respond(page, err, wirePage(WireDelivery))
		})
	route(s, RoleAdmin, "POST /v1/outbox/resend", huma.Operation{OperationID: "resend-outbox", Summary: "Try set-aside deliveries again"},
		s.onDeliveries(s.Queue.ResendDelivery))
	route(s, RoleAdmin, "POST /v1/outbox/purge", huma.Operation{OperationID: "purge-outbox", Summary: "Discard deliveries"},
		s.onDeliveries(s.Queue.PurgeDelivery))
}

type (
	letterKey            struct{ session, id string }
	deadSelectionInput   struct{ Body client.DeadSelection }
	outboxSelectionInput struct{ Body client.OutboxSelection }
	countOutput          = output[client.Count]
)

func (s *server) onDeadLetters(act func(context.Context, letterKey) error) func(context.Context, *deadSelectionInput) (*countOutput, error) {
	return func(ctx context.Context, in *deadSelectionInput) (*countOutput, error) {
		session, id := string(in.Body.Session), string(in.Body.ID)
		switch {
		case session == "" && (id != "" || !in.Body.All):
			return nil, invalidf(`selection: give "session" and "id", "session" alone, or "all": true`)
		case id != "":
			return &countOutput{client.Count{Count: 1}}, act(ctx, letterKey{session, id})
		}
		list := func(p redisq.PageRequest) (redisq.Page[redisq.DeadLetter], error) {
			return s.Queue.DeadLetters(ctx, session, p)
		}
		return actOnAll(ctx, list, func(d redisq.DeadLetter) letterKey { return letterKey{d.Message.Session, d.Message.ID} }, act)
	}
}

func (s *server) onDeliveries(act func(context.Context, string) error) func(context.Context, *outboxSelectionInput) (*countOutput, error) {
	return func(ctx context.Context, in *outboxSelectionInput) (*countOutput, error) {
		switch {
		case in.Body == client.OutboxSelection{}:
			return nil, invalidf(`selection: give "delivery_id", "destination", "session" or "all": true`)
		case in.Body.DeliveryID != "":
			return &countOutput{client.Count{Count: 1}}, act(ctx, string(in.Body.DeliveryID))
		}
		filter := redisq.OutboxFilter{Destination: string(in.Body.Destination), Session: string(in.Body.Session), SetAside: true}
		list := func(p redisq.PageRequest) (redisq.Page[redisq.Delivery], error) {
			return s.Queue.Outbox(ctx, filter, p)
		}
		return actOnAll(ctx, list, func(d redisq.Delivery) string { return d.ID }, act)
	}
}

// actOnAll reads the whole list first: an entry that is resent and fails again must not be met twice.
func actOnAll[T, K any](ctx context.Context, list func(redisq.PageRequest) (redisq.Page[T], error), keyOf func(T) K, act func(context.Context, K) error) (*countOutput, error) {
	var keys []K
	for request := (redisq.PageRequest{}); ; {
		page, err := list(request)
		if err != nil {
			return nil, err
		}
		keys = append(keys, each(page.Items, keyOf)...)
		if request.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	done := 0
	for _, key := range keys {
		switch err := act(ctx, key); {
		case err == nil:
			done++
		case !errors.Is(err, redisq.ErrNotFound): // else another operator was quicker
			return nil, fmt.Errorf("stopped after %d of %d: %w", done, len(keys), err)
		}
	}
	return &countOutput{client.Count{Count: done}}, nil
}
