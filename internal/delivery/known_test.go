package delivery_test

import (
	"context"
	"errors"
	"testing"

	"github.com/laneq/laneq/internal/delivery"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func TestOnlyAConfiguredOrConsumedDestinationIsAccepted(t *testing.T) {
	t.Parallel()
	q := testredis.Open(t, redisq.Config{})
	send := delivery.RefuseUnknown(q, []string{"bot"})
	expect := func(destination string, want error) {
		t.Helper()
		if _, err := send(t.Context(), redisq.Message{Session: "s", ID: "to " + destination, Text: "hi", Deliver: destination}); !errors.Is(err, want) {
			t.Errorf("deliver %q: got %v, want %v", destination, err, want)
		}
	}
	expect("", nil)
	expect("bot", nil)
	expect("bto", redisq.ErrInvalid)
	if _, err := q.Lookup(t.Context(), "s", "to bto"); !errors.Is(err, redisq.ErrNotFound) {
		t.Errorf("looking the refused message up: %v", err)
	}

	// An entry in the outbox does not make its name known. A consumer does, also after it has stopped.
	must(q.Send(t.Context(), redisq.Message{Session: "t", Text: "/queue", Deliver: "go gateway"}))
	expect("go gateway", redisq.ErrInvalid)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	err := q.Deliver(ctx, "go gateway", redisq.DeliveryConfig{}, func(context.Context, redisq.Delivery) (string, error) {
		stop()
		return "", nil
	})
	if err != nil {
		t.Fatal(err)
	}
	expect("go gateway", nil)
}
