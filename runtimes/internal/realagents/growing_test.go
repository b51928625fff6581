//go:build agents

package realagents

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/redisq"
)

func TestAConversationThatKeepsOutgrowingTheStoreLivesOnInItsSummaries(t *testing.T) {
	forEachAgent(t, func(t *testing.T, a agent) {
		r := newRig(t, a)
		r.storeBytes = 60_000
		r.worker()
		var summary string
		for turn := range 4 {
			id := fmt.Sprint("turn ", turn)
			r.send(id)
			call := r.model.Next()
			if history := strings.Join(call.Transcript(), "\n"); !strings.Contains(history, summary) {
				t.Fatalf("%s lacks %q: %.2000s", id, summary, history)
			}
			call.UseTools(function("unknown", object{"bulk": noise(70_000)}))
			r.model.Next().Answer("done")

			summary = "the summary of " + id
			stop := r.respondToAll(func(call *modeltest.Call) { call.Answer(summary) })
			reply := r.ends(id, redisq.Completed).Reply
			stop()
			if reply.Text != "done" {
				t.Errorf("reply %q", reply.Text)
			}
		}
	})
}

// respondToAll gives every model call to the script, until it is stopped.
func (r *rig) respondToAll(script func(*modeltest.Call)) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case call := <-r.model.Calls():
				script(call)
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() { cancel(); <-stopped }
}

// noise is text that compresses to no less than size.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return base64.StdEncoding.EncodeToString(data)
}
