package api_test

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

const post = "POST /v1/sessions/s/messages"

func TestSendAnswersByWhatBecameOfTheMessage(t *testing.T) {
	in := serve(t, api.Config{})
	in.do(post, `{"id":"a","text":"hi"}`).want(t, 202, `"id":"a"`, `"session":"s"`, `"state":"waiting"`, `"mode":"steer"`, `"cursor":"`)
	in.do(post, `{"id":"a","text":"other"}`).want(t, 200, `"id":"a"`, `"duplicate":true`)
	in.do(post, `{"text":"/queue collect cap:1 drop:new"}`).want(t, 200, `"command":"queue"`, `"ok":true`, `"reply":"`)
	in.do(post, `{"text":"beat","if_idle":true}`).wantProblem(t, 409, "busy", "")
	in.do(post, `{"text":"/stop","commands":[]}`).want(t, 202, `"mode":"collect"`)
	in.do(post, `{"text":"one too many"}`).wantProblem(t, 429, "queue_full", "")

	if answer := in.send("s", client.Input{Text: "/queue debounce:soon"}).Answer; answer == nil || answer.OK {
		t.Errorf("a bad command was answered with %+v", answer)
	}
}

func TestWaitHoldsTheAnswerUntilFinalOrTimeIsUp(t *testing.T) {
	in := serve(t, api.Config{})
	in.do(post+"?wait=20ms", `{"id":"a","text":"héllo 世界"}`).want(t, 202, `"state":"waiting"`)
	in.do("GET /v1/sessions/s/messages/a?wait=20ms", "").want(t, 200, `"state":"waiting"`)
	in.work()
	equal(t, must(in.Wait(t.Context(), "s", "a")).Reply, &client.Reply{Text: "héllo 世界", Segments: []string{"héllo 世界"}})
	equal(t, in.run("t", client.Input{Text: "again"}).State, "completed")
	in.do("GET /v1/sessions/s/messages/nobody?wait=10m", "").wantProblem(t, 404, "not_found", "")
}

func TestEveryFieldReachesTheQueue(t *testing.T) {
	in := serve(t, api.Config{})
	sent := client.Input{
		Text: "hi", ID: "a", Data: json.RawMessage(`{"k":1}`), Sender: "Ana", Owner: "ana", Scope: "guest",
		Channel: "slack", Account: "acme", To: "C1", Thread: "17.1", Lane: "nested", Tenant: "acme",
		Queue:  client.Settings{Mode: "collect", DebounceMS: new(int64(0))},
		OnLost: "fail", Stream: "block", TimeoutMS: 9000, Deliver: "bot",
	}
	in.send("s", sent)
	equal(t, must(in.Session(t.Context(), "s")).Waiting[0].Input, sent)

	// The cap acts on arrival and is not stored.
	in.send("s", client.Input{Text: "second"})
	in.do(post, `{"text":"third","queue":{"cap":1,"drop":"new"}}`).wantProblem(t, 429, "queue_full", "")
}

func TestNumbersAreKeptDigitForDigit(t *testing.T) {
	in := serve(t, api.Config{})
	const data = `{"n":123456789012345678901234567890,"f":1.10,"s":"\u00e9<&>"}`
	in.do(post, `{"id":1234567890123456789012,"to":-1001234567890123,"thread":1700000000.000100,"owner":7,"data":`+data+`}`).
		want(t, 202, `"id":"1234567890123456789012"`)
	in.do("GET /v1/sessions/s", "").want(t, 200, `"to":"-1001234567890123"`, `"thread":"1700000000.000100"`, `"owner":"7"`, data)
	in.do("POST /v1/sessions/s/abort", `{"id":1234567890123456789012,"requester":7}`).want(t, 200, `"ids":["1234567890123456789012"]`)
}

func TestAnyKeyIsItsOwnSession(t *testing.T) {
	in := serve(t, api.Config{})
	keys := []string{"*", "a:b", "{x}", "a/b", "a%2Fb", "a", "/", "//", ".", "..", "../x", "-", "a b", "a+b", "?#", "%", "世界", "a\nb", "messages"}
	for _, key := range keys {
		in.send(key, client.Input{ID: client.ID(key), Text: key})
	}
	for _, key := range keys {
		session := must(in.Session(t.Context(), key))
		if session.Session != key || len(session.Waiting) != 1 || session.Waiting[0].Input.Text != key {
			t.Errorf("session %q is %+v", key, session)
		}
		equal(t, must(in.Lookup(t.Context(), key, key, 0)).ID, key)
	}
	in.do("GET /v1/sessions/../messages/..", "").want(t, 200, `"session":".."`)
	in.do("GET /v1/sessions/-/messages/-?session=..&id=..&wait=1ms", "").want(t, 200, `"session":".."`)
	in.do("GET /v1/sessions/{x}", "").want(t, 200, `"waiting_count":1`)
}

func TestBodiesAsPeopleSendThem(t *testing.T) {
	in := serve(t, api.Config{})
	in.do(post, `{"text":"curl -d"}`, "Content-Type: application/x-www-form-urlencoded").want(t, 202)
	in.do(post, "\ufeff{\r\n\"text\":\"Windows\"\r\n}\r\n", "Content-Type: application/json; charset=utf-8").want(t, 202)
	in.do(post, `{"text":"nulls","id":null,"queue":null,"data":null,"commands":null}`, "Accept: text/html").want(t, 202)
	in.do(post, `{"text":"spelling","queue":{"mode":"Follow-Up"}}`).want(t, 202, `"mode":"followup"`)
	// Python escapes all that is not ASCII, which triples this body.
	in.do(post, `{"text":"`+strings.Repeat(`\u00e9`, 500_000)+`"}`).want(t, 202)
}

func TestBadInputIsNamedAndNothingIsStored(t *testing.T) {
	in := serve(t, api.Config{Queue: testredis.Open(t, redisq.Config{Limits: redisq.Limits{MessageBytes: 2000}})})
	for _, c := range []struct {
		line, body   string
		status       int
		code, naming string
	}{
		{post, ``, 400, "invalid", "body"},
		{post, `{"text":`, 422, "invalid", "not valid JSON"},
		{post, `{"text":"a"} {"text":"b"}`, 422, "invalid", "not valid JSON"},
		{post, `["hi"]`, 422, "invalid", "object"},
		{post, `{}`, 422, "invalid", "text"},
		{post, `{"data":null}`, 422, "invalid", "text"},
		{post, `{"text":"a","txet":1}`, 422, "invalid", `"txet"`},
		{post, `{"text":"a","queue":{"debounce":1}}`, 422, "invalid", `"queue.debounce"`},
		{post, `{"text":"a","text":"b"}`, 422, "invalid", "duplicate"},
		{post, `{"text":5}`, 422, "invalid", `"text": expected a string`},
		{post, `{"text":"a","id":true}`, 422, "invalid", `"id": expected a string or a number`},
		{post, `{"text":"a","queue":{"cap":1.5}}`, 422, "invalid", `"queue.cap": expected an integer`},
		{post, "{\"text\":\"caf\xe9\"}", 422, "invalid", "UTF-8"},
		{post, "{\"data\":[\"caf\xe9\"]}", 422, "invalid", "UTF-8"},
		{post, `{"text":"half \ud83d"}`, 422, "invalid", "surrogate"},
		{post, `{"text":"a","queue":{"mode":"fast"}}`, 422, "invalid", "followup"},
		{post, `{"text":"a","queue":{"debounce_ms":18446744073710}}`, 422, "invalid", "debounce"},
		{post, `{"text":"a","timeout_ms":-1}`, 422, "invalid", "timeout"},
		{post, `{"text":"a","stream":"on"}`, 422, "invalid", "partial"},
		{post, `{"text":"a","on_lost":"panic"}`, 422, "invalid", "retry"},
		{post, `{"text":"a","commands":["reboot"]}`, 422, "invalid", "reboot"},
		{post, `{"text":"` + strings.Repeat("x", 2001) + `"}`, 413, "too_large", "2000"},
		{post, `{"text":"` + strings.Repeat("x", 100_000) + `"}`, 413, "too_large", "large"},
		{post + "?wait=soon", `{"text":"a"}`, 422, "invalid", "wait"},
		{post + "?wait=30", `{"text":"a"}`, 422, "invalid", "unit"},
		{"POST /v1/sessions/s/abort", `{"id":""}`, 422, "invalid", "empty"},
		{"POST /v1/dead/purge", `{"session":"s","id":""}`, 422, "invalid", "empty"},
		{"POST /v1/outbox/purge", `{"destination":"d","delivery_id":""}`, 422, "invalid", "empty"},
		{post + "?wait=11m", `{"text":"a"}`, 422, "invalid", "10m"},
		{post + "?wiat=1s", `{"text":"a"}`, 422, "invalid", "wiat"},
		{"POST /v1/sessions/%FF/messages", `{"text":"a"}`, 422, "invalid", "UTF-8"},
		{"POST /v1/sessions//messages", `{"text":"a"}`, 400, "invalid", "empty"},
		{"PUT /v1/sessions/s/messages", `{"text":"a"}`, 405, "method_not_allowed", "POST"},
		{"POST /v1/session/s/messages", `{"text":"a"}`, 404, "not_found", "openapi"},
	} {
		t.Run(c.naming, func(t *testing.T) { in.do(c.line, c.body).wantProblem(t, c.status, c.code, c.naming) })
	}
	equal(t, len(must(in.Sessions(t.Context(), client.SessionQuery{})).Items), 0)
}

func TestAbortRespectsOwners(t *testing.T) {
	in := serve(t, api.Config{})
	in.work()
	const abort = "POST /v1/sessions/s/abort"
	first := in.send("s", client.Input{ID: "a", Text: "hang", Owner: "ana"})
	in.until("s", first.Cursor, "started")
	in.send("s", client.Input{ID: "b", Text: "later", Queue: client.Settings{Mode: "followup"}})

	in.do(abort, `{"id":"a","requester":"bob"}`).wantProblem(t, 403, "forbidden", "")
	in.do(abort, `{"id":"nobody"}`).want(t, 200, `"aborted":false`, `"ids":[]`)
	in.do(abort, ``).want(t, 200, `"ids":["b"]`)
	equal(t, must(in.Abort(t.Context(), "s", client.AbortRequest{Admin: true})).IDs, []string{"a"})
	equal(t, must(in.Wait(t.Context(), "s", "a")).State, "aborted")
}

func TestAnOutageAsksForARetryAndIsLoggedOnce(t *testing.T) {
	rdb := testredis.Client(t)
	q := must(redisq.Open(t.Context(), rdb, redisq.Config{CallTimeout: 500e6}))
	defer q.Close()
	var log strings.Builder
	in := serve(t, api.Config{Queue: q, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	in.do("GET /readyz", "").want(t, 200)

	rdb.Close()
	refusal := in.do(post, `{"text":"hi"}`)
	refusal.wantProblem(t, 503, "unavailable", "")
	equal(t, refusal.header.Get("Retry-After"), "1")
	in.do("GET /readyz", "").wantProblem(t, 503, "unavailable", "Redis")
	in.do("GET /healthz", "").want(t, 200)

	in.do(post, `{"text":"hi"}`).want(t, 503)
	in.server.Close() // waits for the handlers, which write the log
	equal(t, strings.Count(log.String(), "refusing requests"), 1)
}

func TestHeldRequestsAreBoundedAndEndAtShutdown(t *testing.T) {
	in := serve(t, api.Config{MaxWaiters: 1})
	held := make(chan answer, 1)
	go func() { held <- in.do(post+"?wait=10m", `{"id":"a","text":"hi"}`) }()
	in.until("s", "", "queued")

	in.do(post+"?wait=1s", `{"id":"b","text":"hi"}`).wantProblem(t, 503, "overloaded", "waiting requests")
	in.do(post, `{"id":"b","text":"hi"}`).want(t, 202)
	in.shutDown()
	(<-held).want(t, 202, `"state":"waiting"`)
	in.do("GET /v1/sessions/s/messages/a?wait=1ms", "").want(t, 200)
}

// The API refuses such data from a sender, but a Go gateway or an agent may produce it.
func TestTheClientReadsDataWithARepeatedName(t *testing.T) {
	in := serve(t, api.Config{})
	const data = `{"k":1,"k":2}`
	in.work()
	must(in.queue.Send(t.Context(), redisq.Message{Session: "s", ID: "a", Text: "hi", Data: []byte(data)}))

	equal(t, string(must(in.Wait(t.Context(), "s", "a")).Reply.Data), data)
	equal(t, string(in.send("s", client.Input{ID: "a", Text: "hi"}).Reply.Data), data)
	events := in.until("s", "", "finished")
	equal(t, string(events[len(events)-1].Reply.Data), data)
}
