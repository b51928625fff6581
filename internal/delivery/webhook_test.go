package delivery_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/delivery"
	"github.com/laneq/laneq/internal/fleettest"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

var secrets = []string{secretOf("the old secret for tests"), secretOf("the new secret for tests")}

func secretOf(key string) string { return "whsec_" + base64.StdEncoding.EncodeToString([]byte(key)) }

// call is a webhook request whose signatures were good. Its test answers it.
type call struct {
	client.Delivery
	answer chan<- http.HandlerFunc
}

func (c call) respond(status int, body string, header ...string) {
	c.answer <- func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func gateway(t *testing.T) (url string, calls <-chan call) {
	received := make(chan call, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, secret := range secrets {
			if err := must(webhooks.NewWebhook(secret)).Verify(body, r.Header); err != nil {
				t.Errorf("signature: %v", err)
			}
		}
		answer := make(chan http.HandlerFunc, 1)
		c := call{answer: answer}
		if err := json.Unmarshal(body, &c.Delivery); err != nil || c.DeliveryID != r.Header.Get("Webhook-Id") {
			t.Errorf("body %s with id %s: %v", body, r.Header.Get("Webhook-Id"), err)
		}
		received <- c
		select {
		case respond := <-answer:
			respond(w, r)
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, received
}

// deliver returns a queue whose destination "bot" is a webhook.
func deliver(t *testing.T, cfg redisq.DeliveryConfig, agent redisq.Handler) (*redisq.Queue, <-chan call) {
	url, calls := gateway(t)
	q := testredis.Open(t, redisq.Config{})
	redisqtest.Work(t, q, redisq.WorkerConfig{}, agent)
	webhook := must(delivery.NewWebhook(url, secrets))
	cfg.Backoff, cfg.Timeout = time.Millisecond, time.Minute
	var courier sync.WaitGroup
	t.Cleanup(courier.Wait)
	courier.Go(func() {
		if err := q.Deliver(t.Context(), "bot", cfg, webhook.Post); err != nil {
			t.Error(err)
		}
	})
	return q, calls
}

func repeat(_ context.Context, run *redisq.Run) (redisq.Reply, error) {
	return redisq.Reply{Text: run.Prompt()}, nil
}

func run(t *testing.T, q *redisq.Queue, session, text string) {
	receipt := must(q.Send(t.Context(), redisq.Message{Session: session, Text: text, Deliver: "bot", Route: redisq.Route{To: "42"}}))
	must(q.Wait(t.Context(), session, receipt.ID))
}

func expect(t *testing.T, calls <-chan call, text string) call {
	t.Helper()
	c := <-calls
	if c.Reply == nil || c.Reply.Text != text {
		t.Fatalf("got %+v with reply %+v, want %q", c.Delivery, c.Reply, text)
	}
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAFailureHoldsUpOnlyItsOwnSession(t *testing.T) {
	q, calls := deliver(t, redisq.DeliveryConfig{}, repeat)
	run(t, q, "a", "first")
	failing := expect(t, calls, "first")
	run(t, q, "a", "second")
	run(t, q, "b", "other")
	expect(t, calls, "other").respond(200, "")

	failing.respond(500, "")
	again := expect(t, calls, "first")
	if again.DeliveryID != failing.DeliveryID || again.State != "completed" || again.Route.To != "42" {
		t.Errorf("%+v was retried as %+v", failing.Delivery, again.Delivery)
	}
	again.respond(204, "")
	expect(t, calls, "second").respond(200, "not JSON")
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	q, calls := deliver(t, redisq.DeliveryConfig{}, repeat)
	run(t, q, "a", "hi")
	first := expect(t, calls, "hi")
	refused := time.Now()
	first.respond(429, "", "Retry-After", "1")
	expect(t, calls, "hi").respond(200, "")
	if pause := time.Since(refused); pause < 990*time.Millisecond {
		t.Errorf("tried again after %v", pause)
	}
}

func TestGoneIsFinalAndTheSessionGoesOn(t *testing.T) {
	q, calls := deliver(t, redisq.DeliveryConfig{}, repeat)
	run(t, q, "a", "first")
	run(t, q, "a", "second")
	expect(t, calls, "first").respond(410, "")
	expect(t, calls, "second").respond(200, "")

	aside := must(q.Outbox(t.Context(), redisq.OutboxFilter{SetAside: true}, redisq.PageRequest{})).Items
	if len(aside) != 1 || !strings.Contains(aside[0].LastError, "410") {
		t.Fatalf("set aside: %+v", aside)
	}
	if err := q.ResendDelivery(t.Context(), aside[0].ID); err != nil {
		t.Fatal(err)
	}
	expect(t, calls, "first").respond(200, "")
}

func TestTheMemoComesBackWithTheRunsLaterDeliveries(t *testing.T) {
	proceed := make(chan struct{})
	q, calls := deliver(t, redisq.DeliveryConfig{Previews: time.Millisecond}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		if run.Session == "warm-up" {
			return repeat(ctx, run)
		}
		for _, word := range []string{"Hel", "lo"} {
			run.Write(word)
			<-proceed
		}
		return redisq.Reply{}, nil
	})
	defer close(proceed)
	run(t, q, "warm-up", "ready") // its delivery shows that the destination has asked for previews
	expect(t, calls, "ready").respond(200, "")

	must(q.Send(t.Context(), redisq.Message{Session: "a", Text: "hi", Deliver: "bot"}))
	expect(t, calls, "Hel").respond(200, `{"memo":12345678901234567890}`)
	for _, kind := range []string{"preview", "outcome"} {
		proceed <- struct{}{}
		c := expect(t, calls, "Hello")
		if c.Kind != kind || c.Memo != "12345678901234567890" {
			t.Errorf("got %+v, want a %s with the memo", c.Delivery, kind)
		}
		c.respond(200, "")
	}
}

func TestARedirectIsAFailure(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	_, err := must(delivery.NewWebhook(server.URL, secrets)).Post(t.Context(), redisq.Delivery{ID: "d"})
	if err == nil || requests.Load() != 1 {
		t.Errorf("%d requests, error %v", requests.Load(), err)
	}
}

func TestASecretNeeds24Bytes(t *testing.T) {
	for size, accepted := range map[int]bool{0: false, 3: false, 23: false, 24: true, 64: true} {
		_, err := delivery.NewWebhook("http://gateway.example", []string{secrets[0], secretOf(strings.Repeat("k", size))})
		if accepted != (err == nil) || err != nil && !strings.Contains(err.Error(), "at least 24") {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestASilentReplyIsPostedAsSuch(t *testing.T) {
	url, calls := gateway(t)
	posted := make(chan error)
	go func() {
		_, err := must(delivery.NewWebhook(url, secrets)).Post(t.Context(), redisq.Delivery{ID: "d", Reply: &redisq.Reply{Silent: true}})
		posted <- err
	}()
	c := <-calls
	c.respond(http.StatusOK, "")
	if err := <-posted; err != nil || !c.Silent || !c.Reply.Silent {
		t.Errorf("got %+v, %v", c.Reply, err)
	}
}

func TestErrorsShowNoCredential(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, cut := must(delivery.NewWebhook(server.URL+"/hunter2?key=hunter2", secrets)).Post(t.Context(), redisq.Delivery{ID: "d"})
	_, badSecret := delivery.NewWebhook(server.URL, []string{"hunter2!"})
	for _, err := range []error{cut, badSecret} {
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got the error %v", err)
		}
	}
}

func TestTheReplyIsDeliveredAfterItsIngressIsKilled(t *testing.T) {
	t.Parallel()
	url, calls := gateway(t)
	file := filepath.Join(t.TempDir(), "laneq.json5")
	config := fmt.Sprintf(`{laneq: {destinations: {bot: {url: %q, secret: [%q, %q], lease: "2s"}}}}`, url, secrets[0], secrets[1])
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	fleet := fleettest.New(t, "redis://"+testredis.Addr(t), "LANEQ_CONFIG="+file, "LANEQ_RUNTIME=echo", "LANEQ_ECHO_DELAY=0")

	// One ingress dies before the run, and the next in the middle of the delivery.
	taker := fleet.Ingress()
	must(client.New(taker.URL, "").Send(t.Context(), "s", client.Input{ID: "a", Text: "still there?", Deliver: "bot"}, 0))
	taker.Kill()
	fleet.Worker()
	courier := fleet.Ingress()
	cut := <-calls
	courier.Kill()
	fleet.Ingress()

	c := <-calls
	c.respond(200, "")
	if c.DeliveryID != cut.DeliveryID || c.State != "completed" || c.MessageIDs[0] != "a" || !strings.Contains(c.Reply.Text, "still there?") {
		t.Errorf("got %+v after %+v", c.Delivery, cut.Delivery)
	}
}
