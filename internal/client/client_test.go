package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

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

func TestEventsRideOutAnOutageAndDropAHalfWrittenEvent(t *testing.T) {
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			fmt.Fprint(w, "data: {\"cursor\":\"1\",\"text\":\"first\"}\n\ndata: {\"cursor\":\"2\"")
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			fmt.Fprint(w, "data: {\"cursor\":\"2\",\"text\":\"after "+r.FormValue("cursor")+"\"}\n\n")
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer proxy.Close()
	var seen []string
	for event, err := range client.New(proxy.URL, "").Events(t.Context(), "s", "") {
		if p, ok := errors.AsType[*client.Problem](err); ok {
			event.Text = p.Title
		}
		seen = append(seen, event.Text)
	}
	if got := strings.Join(seen, ", "); got != "first, after 1, Unauthorized" {
		t.Errorf("got %s", got)
	}
}
