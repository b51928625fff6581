package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

// chat runs the gateway with a model whose every call waits for the test.
type chat struct {
	*testing.T
	webhook               http.Handler
	calls, answers, posts chan string
}

func startChat(t *testing.T) chat {
	c := chat{T: t, calls: make(chan string, 10), answers: make(chan string, 10), posts: make(chan string, 10)}
	g := gateway{queue: redisqtest.Open(t, redisq.Config{}), post: func(room, text string) error {
		c.posts <- room + ": " + text
		return nil
	}}
	c.webhook = g.webhook()

	redisqtest.Work(t, g.queue, redisq.WorkerConfig{}, agent{think: func(ctx context.Context, heard []string) (string, error) {
		c.calls <- strings.Join(heard, "; ")
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case answer := <-c.answers:
			if reason, fails := strings.CutPrefix(answer, "fail: "); fails {
				return "", errors.New(reason)
			}
			return answer, nil
		}
	}}.handle)

	delivering := make(chan error)
	go func() { delivering <- g.deliver(t.Context()) }()
	t.Cleanup(func() {
		if err := <-delivering; err != nil {
			t.Error(err)
		}
	})
	return c
}

func (c chat) update(body string, wantStatus int) {
	c.Helper()
	response := httptest.NewRecorder()
	c.webhook.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/webhook", strings.NewReader(body)))
	if response.Code != wantStatus {
		c.Fatalf("%s: %d %s", body, response.Code, response.Body)
	}
}

func (c chat) expect(from <-chan string, want string) {
	c.Helper()
	select {
	case got := <-from:
		if got != want {
			c.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		c.Fatalf("still waiting for %q", want)
	}
}

func TestARepeatedUpdateSteersOnceAndTheRoomGetsOneReply(t *testing.T) {
	c := startChat(t)
	c.update(`{"id": "1", "room": "trip", "user": "Ana", "text": "plan Lisbon"}`, http.StatusAccepted)
	c.expect(c.calls, "(from Ana) plan Lisbon")
	for range 2 {
		c.update(`{"id": "2", "room": "trip", "user": "Ben", "text": "by train"}`, http.StatusAccepted)
	}
	c.answers <- "Take a plane."
	c.expect(c.calls, "(from Ana) plan Lisbon; (from Ben) by train")
	c.answers <- "Take the night train."
	c.expect(c.posts, "trip: Take the night train.")
}

func TestOnlyItsOwnerStopsARun(t *testing.T) {
	c := startChat(t)
	c.update(`{"room": "trip", "user": "Ana", "text": "plan Lisbon"}`, http.StatusAccepted)
	c.expect(c.calls, "(from Ana) plan Lisbon")
	c.update(`{"room": "trip", "user": "Ben", "text": "/stop"}`, http.StatusAccepted)
	c.expect(c.posts, "trip: Nothing was stopped: this work belongs to someone else.")
	c.update(`{"room": "trip", "user": "Ana", "text": "/stop"}`, http.StatusAccepted)
	c.expect(c.posts, "trip: Stopped the run.")
}

func TestFailuresAreReported(t *testing.T) {
	c := startChat(t)
	c.update(`hello`, http.StatusBadRequest)
	c.update(`{"text": "to no room"}`, http.StatusUnprocessableEntity)
	c.answers <- "fail: the model is down"
	c.update(`{"room": "trip", "text": "hello"}`, http.StatusAccepted)
	c.expect(c.posts, "trip: Sorry, that did not work.")
	c.answers <- "fail: content_filter"
	c.update(`{"room": "trip", "text": "hello again"}`, http.StatusAccepted)
	c.expect(c.posts, "trip: Sorry, I cannot help with that.")
}
