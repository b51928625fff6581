package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

const noSteers = `{"inputs":[],"messages":[]}`

func steer(id string) string {
	return fmt.Sprintf(`{"inputs":[{"ids":[%[1]q],"text":%[1]q}],"messages":[{"id":%[1]q,"text":%[1]q}]}`, id)
}

func TestTextSentBeforeATakeStaysInItsSegment(t *testing.T) {
	r := start(t)
	turn := r.begin()
	turn.expect("/steering/take", "", noSteers)
	r.Say("b")
	// The take overtakes the events that it counts.
	taken := turn.callInBackground("/steering/take", `{"after_events":2}`)
	turn.emit(`{"type":"delta","text":"first "}`)
	r.Event(redisq.EventDelta)
	turn.emit(`{"type":"delta","text":"answer"}`)
	equal(t, "take", []string{<-taken}, steer("b"))
	turn.end(`{"type":"done","text":"second answer"}`)
	equal(t, "reply", r.Ends("b", redisq.Completed).Reply.Segments, "first answer", "second answer")
}

func TestATakeThatCountsUnsentEventsIsRefusedAndTakesNothing(t *testing.T) {
	r := startImpatient(t)
	turn := r.begin()
	r.Say("b")
	turn.expect("/steering/take", `{"after_events":1}`, "invalid")
	turn.expect("/steering/take", "", steer("b"))
}

func TestATakeCanWaitForASteer(t *testing.T) {
	r := start(t)
	turn := r.begin()
	turn.expect("/steering/take", `{"wait_ms":1}`, noSteers)
	taken := turn.callInBackground("/steering/take", `{"wait_ms":60000,"settled":true}`)
	r.Say("b")
	equal(t, "take", []string{<-taken}, steer("b"))

	// A take that is still waiting does not keep the run from ending.
	taken = turn.callInBackground("/steering/take", `{"wait_ms":600000}`)
	turn.end(done)
	r.Ends("b", redisq.Completed)
	if answer := <-taken; answer != "stopped" && answer != "unauthorized" {
		t.Errorf("the waiting take got %s", answer)
	}
}

func TestASteerThatTheAgentDidNotUseGetsItsOwnTurn(t *testing.T) {
	for name, ending := range map[string][]string{
		"handed back": {`{"type":"hand_back","ids":["c"]}`, done},
		"not seen":    {`{"type":"done","seen":["b"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			turn := r.begin()
			r.Say("b", "c")
			contains(t, turn.call("/steering/take", ""), `"id":"b"`, `"id":"c"`)
			turn.end(ending...)
			r.Ends("b", redisq.Completed)
			contains(t, r.next().body, `"inputs":[{"ids":["c"],"text":"c"}]`)
		})
	}
}

func TestSteeringCanBeRefused(t *testing.T) {
	r := start(t)
	turn := r.begin()
	turn.expect("/steering/accept", `{"accept":false}`, "{}")
	r.Say("b")
	turn.expect("/steering/take", "", noSteers)
	turn.expect("/steering/accept", `{"accept":true}`, "{}")
	turn.expect("/steering/take", "", steer("b"))
}

func TestARetryHasTheSteersTheStoreAndANewToken(t *testing.T) {
	r := start(t)
	first := r.begin()
	first.expect("/store/load", `{"name":"history"}`, `{"data":null,"ids":[]}`)
	first.expect("/store/save", `{"name":"history","data":["a"],"ids":["a"]}`, "{}")
	r.Say("b")
	first.expect("/steering/take", "", steer("b"))
	first.end(`{"type":"retry","reason":"overloaded"}`)

	second := r.next()
	if second.RunID != first.RunID || second.Attempt != 2 || second.Fence <= first.Fence {
		t.Errorf("after %s\ncame %s", first.body, second.body)
	}
	equal(t, "inputs", []string{string(second.Inputs)}, `[{"ids":["a"],"text":"a"},{"ids":["b"],"text":"b"}]`)
	first.expect("/store/save", `{"name":"history","data":"stale"}`, "unauthorized")
	second.expect("/store/load", `{"name":"history"}`, `{"data":["a"],"ids":["a"]}`)
	second.expect("/store/save", `{"name":"history","data":null}`, "{}")
	second.expect("/store/load", `{"name":"history"}`, `{"data":null,"ids":[]}`)
}

func TestATokenReachesOnlyItsOwnSession(t *testing.T) {
	r := start(t)
	mine := r.begin()
	mine.expect("/store/save", `{"name":"n","data":"mine"}`, "{}")
	r.Send(redisq.Message{Session: "other", Text: "hi"})
	other := r.next()
	r.Say("b")
	other.expect("/store/load", `{"name":"n"}`, `{"data":null,"ids":[]}`)
	other.expect("/steering/take", "", noSteers)
	other.Token = ""
	other.expect("/steering/take", "", "unauthorized")
}

func TestAChildRunsAndIsAwaited(t *testing.T) {
	r := start(t)
	parent := r.begin()
	child := parent.call("/children/send", `{"session":"helper","text":"/stop"}`)
	outcome := parent.callInBackground("/children/await", child)
	turn := r.next()
	contains(t, turn.body, `"session":"helper","lane":"subagent"`, `"text":"/stop"`)
	turn.end(`{"type":"done","text":"found","data":{"n":1}}`)
	equal(t, "outcome", []string{<-outcome}, `{"state":"completed","text":"found","data":{"n":1}}`)

	parent.expect("/children/await", parent.call("/children/send", `{"session":"h2","text":"x","lane":"main"}`), "deadlock")
	parent.expect("/children/await", `{"session":"chat","id":"a"}`, "not_found")
}

func TestASlotIsHeldWhileItsResponseIsOpen(t *testing.T) {
	r := start(t)
	turn := r.begin()
	active := func() int {
		lane, _ := r.Queue.Lane(t.Context(), "nested")
		return lane.Active
	}
	response, err := turn.open(t.Context(), "/lane/slot", `{"lane":"nested"}`)
	if err != nil || response.StatusCode != http.StatusOK || active() != 1 {
		t.Fatalf("response %v, error %v, %d active", response, err, active())
	}
	response.Body.Close()
	testredis.Eventually(t, "the slot is free", func() bool { return active() == 0 })

	turn.expect("/lane/hold", `{"for_ms":1800000}`, "{}")
	r.expectLaneHeld()
}

func TestABadCallbackIsRefusedAndTheRunGoesOn(t *testing.T) {
	r := start(t)
	turn := r.begin()
	for _, bad := range [][2]string{
		{"/steering/take", `{"wait":1}`},
		{"/steering/take", `{`},
		{"/steering/accept", `{}`},
		{"/store/load", `{}`},
		{"/store/save", `{"name":"n"}`},
		{"/children/send", `{"text":"no session"}`},
		{"/lane/slot", `{}`},
	} {
		turn.expect(bad[0], bad[1], "invalid")
	}
	turn.expect("/store/save", `{"name":"n","data":"`+strings.Repeat("x", 16<<20)+`"}`, "too_large")
	turn.end(done)
	r.Ends("a", redisq.Completed)
}
