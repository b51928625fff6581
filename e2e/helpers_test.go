package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
)

// patience only bounds a test that has already failed.
const patience = time.Minute

// gateway talks to one ingress.
type gateway struct {
	*client.Client
	t *testing.T
}

func connect(t *testing.T, ingress *fleettest.Process) gateway {
	g := gateway{client.New(ingress.URL, ""), t}
	t.Cleanup(g.Close)
	return g
}

func (g gateway) send(session string, in client.Input) client.Message {
	g.t.Helper()
	receipt, err := g.Send(g.t.Context(), session, in, 0)
	if err != nil {
		g.t.Fatal(err)
	}
	return receipt.Message
}

// completed waits for a message to complete.
func (g gateway) completed(sent client.Message) client.Message {
	g.t.Helper()
	message, err := g.Lookup(g.t.Context(), sent.Session, sent.ID, patience)
	if err != nil || message.State != "completed" {
		g.t.Fatalf("message %+v, error %v", message, err)
	}
	return message
}

// event waits for the first event of a type that follows a message's arrival.
func (g gateway) event(after client.Message, kind string) client.Event {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	for event, err := range g.Events(ctx, after.Session, after.Cursor) {
		if err != nil {
			g.t.Fatal(err)
		}
		if event.Type == kind {
			return event
		}
	}
	g.t.Fatalf("no %s event", kind)
	return client.Event{}
}

func configFile(t *testing.T, text string) (variable string) {
	path := filepath.Join(t.TempDir(), "laneq.json5")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "LANEQ_CONFIG=" + path
}

func equal(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}
