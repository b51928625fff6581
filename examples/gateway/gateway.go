package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/laneq/laneq/redisq"
)

// destination names the outbox through which replies come back.
const destination = "chat"

// gateway connects a chat service to the queue. It keeps no state of its own.
type gateway struct {
	queue *redisq.Queue
	post  func(room, text string) error
}

// update is what the chat service posts. It posts it again until it gets an answer other than 5xx.
type update struct {
	ID, Room, User, Text string
}

func (g gateway) webhook() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", g.receive)
	// A real gateway would also check the chat service's signature here.
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, 1<<20))
}

func (g gateway) receive(w http.ResponseWriter, r *http.Request) {
	var u update
	if err := json.NewDecoder(r.Body).Decode(&u); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_, err := g.queue.Send(r.Context(), redisq.Message{
		Session: u.Room,
		ID:      u.ID, // makes a repeated update harmless
		Text:    u.Text,
		Sender:  u.User,
		Owner:   u.User, // nobody else's /stop ends this user's run
		Route:   redisq.Route{Channel: "example", To: u.Room},
		Deliver: destination,
	})
	switch {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, redisq.ErrUnavailable), errors.Is(err, redisq.ErrNoMemory), errors.Is(err, redisq.ErrClosed):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}

// deliver posts replies and command answers until ctx ends. A failed post is tried again.
func (g gateway) deliver(ctx context.Context) error {
	return g.queue.Deliver(ctx, destination, redisq.DeliveryConfig{}, func(_ context.Context, d redisq.Delivery) (string, error) {
		switch {
		case d.State == redisq.Failed, d.State == redisq.TimedOut:
			return "", g.post(d.Route.To, apology(d.Reason))
		case d.Reply != nil && d.Reply.Text != "":
			return "", g.post(d.Route.To, d.Reply.Text)
		default:
			return "", nil // stopped or dropped before it said anything
		}
	})
}

// apology puts a failure's reason into words. The codes are those of docs/runtimes.md.
func apology(reason string) string {
	switch reason {
	case "content_filter":
		return "Sorry, I cannot help with that."
	case "context_overflow":
		return "That is too long for me. Could you shorten it?"
	case "rate_limited", "unavailable":
		return "I am busy right now. Please try again in a minute."
	default:
		return "Sorry, that did not work."
	}
}
