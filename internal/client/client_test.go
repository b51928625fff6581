package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/laneq/laneq/internal/client"
)

// Package api tests the client against the real server. Here it meets what a proxy answers.

func TestAProxysErrorPageBecomesAProblem(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>", http.StatusBadGateway)
	}))
	defer proxy.Close()
	err := client.New(proxy.URL, "").Ready(t.Context())
	if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != http.StatusBadGateway || !strings.Contains(p.Detail, "502") {
		t.Errorf("got %v", err)
	}
}

// follow reads events from an in-memory server that gives these answers in turn, and then refuses.
// It returns their texts, and when each request came by the bubble's clock.
func follow(t *testing.T, answers ...http.HandlerFunc) (texts string, requests []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		proxy := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests = append(requests, time.Since(began)); len(requests) > len(answers) {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			answers[len(requests)-1](w, r)
		}))
		var seen []string
		for event, err := range client.Through(proxy.Client()).Events(t.Context(), "s", "") {
			if p, ok := errors.AsType[*client.Problem](err); ok {
				event.Text = p.Title
			}
			seen = append(seen, event.Text)
		}
		texts = strings.Join(seen, ", ")
	})
	return texts, requests
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func TestEventsRideOutAnOutageAndDropAHalfWrittenEvent(t *testing.T) {
	texts, _ := follow(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "data: {\"cursor\":\"1\",\"text\":\"first\"}\n\ndata: {\"cursor\":\"2\"")
	}, badGateway, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: {\"cursor\":\"2\",\"text\":\"after "+r.FormValue("cursor")+"\"}\n\n")
	})
	if texts != "first, after 1, Unauthorized" {
		t.Errorf("got %s", texts)
	}
}

func TestThePauseBetweenReconnectsDoublesUpToThreeSeconds(t *testing.T) {
	connect := func(http.ResponseWriter, *http.Request) {}
	_, requests := follow(t, connect, badGateway, badGateway, badGateway, badGateway, badGateway, connect)
	if got := fmt.Sprint(requests); got != "[0s 100ms 300ms 700ms 1.5s 3.1s 6.1s 6.2s]" {
		t.Errorf("requests came at %s", got)
	}
}

func TestAStreamIsReplacedOnceItHasMissedThreeHeartbeats(t *testing.T) {
	_, requests := follow(t, func(w http.ResponseWriter, r *http.Request) {
		for range 5 {
			fmt.Fprint(w, ":\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(client.Heartbeat)
		}
		<-r.Context().Done()
	})
	// The last heartbeat comes after a minute.
	if got := fmt.Sprint(requests); got != "[0s 1m45.1s]" {
		t.Errorf("requests came at %s", got)
	}
}
