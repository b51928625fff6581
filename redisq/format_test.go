//go:build realredis

package redisq_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
)

// The fixture is a queue in stored format 1, as one quoted Redis command per line.
// Every later version must open it whole, so a failure here calls for a change to the code and never to the fixture.
const formatFixture = "testdata/format1.txt"

const century = 100 * 365 * 24 * time.Hour

var formatMessage = redisq.Message{
	Session: "tg:{42} 会话", ID: "full", Text: "two\nlines", Data: json.RawMessage(`{"photo":1}`), Sender: "Zoë", Owner: "ana", Scope: "admin",
	Route: redisq.Route{Channel: "telegram", Account: "bot", To: "42", Thread: "7"}, Lane: "paused", Tenant: "acme",
	OnLost: redisq.OnLostFail, Stream: redisq.StreamBlock, Timeout: century, Deliver: gateway, Trace: "trace",
}

func TestAQueueInFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	r := openRig(t, loadCommands(t, formatFixture), func(c *redisq.Config) { c.Shards = 0 })
	r.sessions = map[string]string{"done": "history", "dead": "history", "aside": "history", "full": formatMessage.Session}
	for _, id := range []string{"running", "steer", "folded", "waiting"} {
		r.sessions[id] = chat
	}

	// Finished messages, their events, and what is owed to the gateway.
	r.equal("reply", r.ends(redisq.Completed, "done").Reply, &redisq.Reply{Text: "hello", Segments: []string{"hello"}, Data: json.RawMessage(`[1]`)})
	r.expect(r.send("done", in("history")).Duplicate, "a finished id was accepted again")
	r.list("history", pluck(r.events("history"), func(e redisq.Event) string { return string(e.Type) + e.Text }),
		"queued", "started", "finished", "queued", "started", "toolsearch", "deltahello", "finished", "queued", "started", "finished")
	owed := pluck(r.outbox(redisq.OutboxFilter{}), func(d redisq.Delivery) string { return fmt.Sprintf("%v%s %t", d.MessageIDs, d.State, d.SetAside) })
	slices.Sort(owed)
	r.list("outbox", owed, "[aside]completed true", "[dead]failed false", "[done]completed false")
	dead, err := r.DeadLetters(r.ctx, "", redisq.PageRequest{})
	r.ok(err)
	r.list("dead letters", pluck(dead.Items, func(d redisq.DeadLetter) string { return d.Message.Text + ": " + d.Reason }), "dead: "+errTool.Error())

	// Overrides, an operator's changes, and every field of a waiting message.
	r.equal("override", r.session("history").Override, modes.Settings{Mode: modes.Collect, Cap: 7})
	lane := r.lane("paused")
	r.equal("lane", []any{lane.Paused, lane.Limit, lane.ConfiguredLimit, lane.Ready}, []any{true, 2, 3, 1})
	full := r.session(formatMessage.Session).Waiting[0].Message
	full.Queue = modes.Settings{}
	r.equal("message", full, formatMessage)

	// The run whose worker died goes on with its steer and its store, then the summary, then the survivor.
	r.list("deltas", r.deltas(), "streamed")
	r.work(func(c *redisq.WorkerConfig) { c.Lanes = []string{"main", "paused"} })
	resumed := r.next("running")
	r.equal("attempt and steers", fmt.Sprint(resumed.Attempt, idsOf(resumed.Steers)), "2 [steer]")
	saved, err := resumed.Load(r.ctx, "conversation")
	r.ok(err)
	r.equal("store", saved, redisq.Saved{Data: []byte("so far"), IDs: []string{"running"}})
	resumed.finish()
	summary := r.next("folded")
	r.equal("kind", summary.Kind, redisq.TurnSummary)
	summary.finish()
	r.drain("waiting")
	r.are(redisq.Completed, "running", "steer", "folded")

	// Messages that were alone in their sessions, which have a shorter stored form.
	r.sessions["ended"], r.sessions["lone"], r.sessions["next"] = "ended", "lone", "first"
	r.are(redisq.Completed, "ended")
	r.work(func(c *redisq.WorkerConfig) { c.Lanes = []string{"alone"} })
	for range 2 {
		alone := r.any()
		r.equal("text", alone.Prompt(), alone.Messages[0].ID)
		alone.finish()
	}
	r.are(redisq.Completed, "lone", "next")

	r.resume("paused")
	r.next("full").finish()
	_, err = r.ResendDeadLetter(r.ctx, "history", "dead")
	r.ok(err)
	r.equal("resent text", r.any().Messages[0].Text, "dead")
}

// loadCommands returns the address of a new server that has run a file's commands.
func loadCommands(t *testing.T, path string) string {
	server, quoted := testredis.Single(t, testredis.Setup{}).Nodes[0], regexp.MustCompile(`"(\\.|[^"])*"`)
	lines, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(lines)) {
		var command []any
		for _, word := range quoted.FindAllString(line, -1) {
			argument, err := strconv.Unquote(word)
			if err != nil {
				t.Fatalf("%s: %v", word, err)
			}
			command = append(command, argument)
		}
		server.Do(command...)
	}
	return server.Addr
}
