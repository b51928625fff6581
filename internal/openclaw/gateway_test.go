package openclaw_test

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/openclaw"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

var tokens = api.Access{Tokens: []string{"gateway"}, AdminTokens: []string{"admin"}, MetricsTokens: []string{"scraper"}}

const longReply = 7800 << 10

var rambling = strings.Repeat("and so on ", 30)

// agent says "on it", and then does what its prompt says.
func agent(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
	if run.Attempt > 1 {
		run.Write("second try")
		<-ctx.Done()
		return redisq.Reply{}, context.Cause(ctx)
	}
	if run.Prompt() == "ramble" {
		for range 1000 {
			run.Write(rambling)
			run.Tool("pause", "end") // ends the delta
		}
		<-ctx.Done()
		return redisq.Reply{}, context.Cause(ctx)
	}
	if run.Prompt() == "at length" {
		return redisq.Reply{Text: strings.Repeat("x", longReply)}, nil
	}
	run.Write("on it")
	if run.Prompt() == "fail" {
		return redisq.Reply{}, errors.New("boom")
	}
	for {
		select {
		case <-ctx.Done():
			return redisq.Reply{}, context.Cause(ctx)
		case <-run.Steering():
		}
		steers, err := run.TakeSteering(ctx)
		switch {
		case err != nil:
			return redisq.Reply{}, err
		case len(steers) > 0 && steers[0].Text == "retry":
			return redisq.Reply{}, redisq.Retry(errors.New("again"))
		case len(steers) > 0:
			return redisq.Reply{Text: steers[0].Text}, nil
		}
	}
}

func serve(t *testing.T, access api.Access) (url string, q *redisq.Queue) {
	q = testredis.Open(t, redisq.Config{})
	redisqtest.Work(t, q, redisq.WorkerConfig{ShutdownGrace: 1, RetryBackoff: 1e6}, agent)
	server := httptest.NewServer(api.New(t.Context(), api.Config{Queue: q, Access: access, WebSocket: openclaw.New}))
	t.Cleanup(server.Close)
	return "ws" + strings.TrimPrefix(server.URL, "http"), q
}

// payload has the fields of every answer and event that the tests read.
type payload struct {
	Nonce, Type, RunID, Status, State, DeltaText, ErrorMessage string
	Aborted, Replace, HasMore                                  bool
	RunIDs                                                     []string
	NextOffset                                                 int
	Message                                                    struct{ Content []struct{ Text string } }
	Sessions                                                   []struct {
		Key          string
		HasActiveRun bool
		ActiveRunIDs []string
	}
}

func (p payload) text() string {
	if len(p.Message.Content) == 0 {
		return ""
	}
	return p.Message.Content[0].Text
}

type frame struct {
	Type, Event string
	Payload     payload
	Error       struct{ Code, Message string }
}

type peer struct {
	t      *testing.T
	socket *websocket.Conn
	nonce  string
	events []payload
}

func dial(t *testing.T, url string) *peer {
	t.Helper()
	socket, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // Dial owns it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	p := &peer{t: t, socket: socket}
	p.nonce = p.read().Payload.Nonce
	return p
}

func connect(t *testing.T, url, token string) *peer {
	p := dial(t, url)
	equal(t, p.call("connect", `{"minProtocol":3,"maxProtocol":4,"auth":{"token":"`+token+`"}}`).Payload.Type, "hello-ok")
	return p
}

func (p *peer) read() (f frame) {
	p.t.Helper()
	if err := wsjson.Read(p.t.Context(), p.socket, &f); err != nil {
		p.t.Fatal(err)
	}
	if f.Event == "chat" {
		p.events = append(p.events, f.Payload)
	}
	return f
}

func (p *peer) call(method, params string) frame {
	p.t.Helper()
	request := `{"type":"req","id":"1","method":"` + method + `","params":` + params + `}`
	if err := p.socket.Write(p.t.Context(), websocket.MessageText, []byte(request)); err != nil {
		p.t.Fatal(err)
	}
	for {
		if f := p.read(); f.Type == "res" {
			return f
		}
	}
}

func (p *peer) send(session, id, text string) payload {
	return p.call("chat.send", fmt.Sprintf(`{"sessionKey":%q,"idempotencyKey":%q,"message":%q,"thinking":"low"}`, session, id, text)).Payload
}

// chat takes the first chat event of a run id in the given state.
func (p *peer) chat(runID, state string) payload {
	p.t.Helper()
	for ; ; p.read() {
		if i := slices.IndexFunc(p.events, func(e payload) bool { return e.RunID == runID && e.State == state }); i >= 0 {
			event := p.events[i]
			p.events = slices.Delete(p.events, i, i+1)
			return event
		}
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, f frame, naming string) {
	t.Helper()
	if f.Error.Code != "INVALID_REQUEST" || !strings.Contains(f.Error.Message, naming) {
		t.Errorf("got %+v, want a refusal naming %q", f.Error, naming)
	}
}

func TestASteeredRunsReplyIsShownOnce(t *testing.T) {
	url, _ := serve(t, tokens)
	p := connect(t, url, "gateway")
	started := p.send("s", "a", "plan")
	equal(t, started.RunID+" "+started.Status, "a started")
	equal(t, p.chat("a", "delta").DeltaText, "on it")
	equal(t, p.send("s", "a", "plan").Status, "in_flight")

	p.send("s", "b", "by train")
	equal(t, p.chat("a", "final").text(), "on it\n\nby train")
	equal(t, p.chat("b", "final").text(), "")
	equal(t, p.send("s", "a", "plan").Status, "ok")
}

func TestALongReplyIsNotRepeatedInEveryDelta(t *testing.T) {
	url, _ := serve(t, tokens)
	p := connect(t, url, "gateway")
	p.send("s", "a", "ramble")
	whole := strings.Repeat(rambling, 1000)
	var streamed strings.Builder
	var shown string
	repeated := 0
	for streamed.Len() < len(whole) {
		delta := p.chat("a", "delta")
		streamed.WriteString(delta.DeltaText)
		shown, repeated = cmp.Or(delta.text(), shown), repeated+len(delta.text())
	}
	equal(t, streamed.String() == whole && strings.HasPrefix(whole, shown), true)
	if len(shown) < len(whole)*98/100 || repeated > 70*len(whole) {
		t.Errorf("of %d bytes, the last repeat had %d, and all repeats %d", len(whole), len(shown), repeated)
	}
}

func TestFailuresRetriesAndCommandsAreReported(t *testing.T) {
	url, _ := serve(t, tokens)
	p := connect(t, url, "gateway")
	p.send("s", "a", "fail")
	equal(t, p.chat("a", "error").ErrorMessage, "boom")

	p.send("s", "b", "plan")
	p.chat("b", "delta")
	p.send("s", "c", "retry")
	again := p.chat("b", "delta")
	equal(t, []any{again.Replace, again.DeltaText, again.text()}, []any{true, "second try", "second try"})

	p.send("s", "d", "/stop")
	equal(t, p.chat("d", "final").text() != "", true)
	p.chat("b", "aborted")
}

func TestOnlyTheOwnerOrAnAdminAborts(t *testing.T) {
	url, _ := serve(t, tokens)
	owner := connect(t, url, "gateway")
	for id, aborter := range map[string]*peer{"a": owner, "b": connect(t, url, "admin")} {
		owner.send(id, id, "plan")
		owner.chat(id, "delta")
		params := fmt.Sprintf(`{"sessionKey":%q,"runId":%q}`, id, id)
		refused(t, connect(t, url, "gateway").call("chat.abort", params), "unauthorized")
		equal(t, aborter.call("chat.abort", params).Payload.RunIDs, []string{id})
		equal(t, owner.chat(id, "aborted").text(), "on it")
	}
}

func TestAProvenDeviceOwnsItsRunsAcrossConnections(t *testing.T) {
	url, _ := serve(t, tokens)
	public, private, _ := ed25519.GenerateKey(nil)
	id, encode := fmt.Sprintf("%x", sha256.Sum256(public)), base64.RawURLEncoding.EncodeToString
	connectParams := func(nonce string) string {
		signature := ed25519.Sign(private, []byte("v3|"+id+"|cli|cli|operator|operator.write|5|gateway|"+nonce+"|linux|"))
		return fmt.Sprintf(`{"minProtocol":4,"maxProtocol":4,"client":{"id":"cli","mode":"cli","platform":"Linux"},"role":"operator",
			"scopes":["operator.write"],"auth":{"token":"gateway"},"device":{"id":%q,"publicKey":%q,"signature":%q,"signedAt":5}}`,
			id, encode(public), encode(signature))
	}
	first, second := dial(t, url), dial(t, url)
	first.call("connect", connectParams(first.nonce))
	first.send("s", "a", "plan")
	refused(t, dial(t, url).call("connect", connectParams(first.nonce)), "signature")
	second.call("connect", connectParams(second.nonce))
	equal(t, second.call("chat.abort", `{"sessionKey":"s"}`).Payload.Aborted, true)
}

func TestSessionsArePagedAndShowActiveRuns(t *testing.T) {
	url, q := serve(t, tokens)
	p := connect(t, url, "gateway")
	p.send("running", "a", "plan")
	p.chat("a", "delta")
	if _, err := q.UpdateLane(t.Context(), "main", redisq.LaneUpdate{Paused: new(true)}); err != nil {
		t.Fatal(err)
	}
	p.send("waiting 1", "b", "plan")
	p.send("waiting 2", "c", "plan")

	first := p.call("sessions.list", `{"limit":2}`).Payload
	last := p.call("sessions.list", `{"limit":2,"offset":2}`).Payload
	equal(t, []any{first.HasMore, first.NextOffset, last.HasMore}, []any{true, 2, false})
	var rows []string
	for _, row := range append(first.Sessions, last.Sessions...) {
		rows = append(rows, fmt.Sprint(row))
	}
	slices.Sort(rows)
	equal(t, rows, []string{"{running true [a]}", "{waiting 1 false []}", "{waiting 2 false []}"})
}

func TestMistakesGetClearErrors(t *testing.T) {
	url, q := serve(t, tokens)
	refused(t, dial(t, url).call("sessions.list", `{}`), "connect")
	refused(t, dial(t, url).call("connect", `{"minProtocol":5,"maxProtocol":5}`), "version 4")
	refused(t, dial(t, url).call("connect", `{"minProtocol":4,"maxProtocol":4,"auth":{"token":"scraper"}}`), "unauthorized")
	stranger := dial(t, url)
	refused(t, stranger.call("connect", `{"minProtocol":4,"maxProtocol":4,"auth":{"token":"guess"}}`), "unauthorized")
	_, _, err := stranger.socket.Read(t.Context())
	equal(t, websocket.CloseStatus(err), websocket.StatusPolicyViolation)

	p := connect(t, url, "gateway")
	refused(t, p.call("cron.add", `{}`), "chat.abort, chat.send, sessions.list")
	refused(t, p.call("chat.send", `{"sessionKey":"s","message":"hi"}`), "idempotencyKey")
	refused(t, p.call("chat.send", `{"sessionKey":"s","idempotencyKey":"a","message":7}`), "message")
	refused(t, p.call("chat.send", "{\"sessionKey\":\"s\",\"idempotencyKey\":\"a\",\"message\":\"caf\xe9\"}"), "UTF-8")
	_, err = q.Lookup(t.Context(), "s", "a")
	equal(t, errors.Is(err, redisq.ErrNotFound), true)
}

func TestWithoutATokenAWebPageCannotConnect(t *testing.T) {
	url, _ := serve(t, api.Access{})
	connect(t, url, "")
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"https://other.example"}}}
	_, resp, _ := websocket.Dial(t.Context(), url, options) //nolint:bodyclose // Dial owns it
	equal(t, resp.StatusCode, http.StatusForbidden)
}

func TestAKeptSteerEndsWithItsOwnTurn(t *testing.T) {
	url, _ := serve(t, tokens)
	p := connect(t, url, "gateway")
	p.send("s", "a", "plan")
	p.chat("a", "delta")
	p.send("s", "b", "/queue steer-backlog debounce:0 fail")
	p.chat("a", "final")
	equal(t, p.chat("b", "error").ErrorMessage, "boom")
}

func TestAConnectionFollowsABoundedNumberOfMessages(t *testing.T) {
	url, _ := serve(t, tokens)
	p := connect(t, url, "gateway")
	for i := range 256 {
		equal(t, p.send(fmt.Sprint(i), fmt.Sprint(i), "plan").Status, "started")
	}
	equal(t, p.call("chat.send", `{"sessionKey":"s","idempotencyKey":"a","message":"plan"}`).Error.Code, "UNAVAILABLE")
	p.call("chat.abort", `{"sessionKey":"255"}`)
	p.chat("255", "aborted")
	equal(t, p.send("s", "a", "plan").Status, "started")
}

func TestErasingTheSessionEndsItsChats(t *testing.T) {
	url, q := serve(t, tokens)
	p := connect(t, url, "gateway")
	p.send("s", "a", "plan")
	p.chat("a", "delta")
	equal(t, q.DeleteSession(t.Context(), "s"), nil)
	p.chat("a", "aborted")
}

func liveMebibytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

func TestSlowClientsShareOneCopyOfALargeReply(t *testing.T) {
	url, q := serve(t, tokens)
	pause := func(paused bool) {
		_, err := q.UpdateLane(t.Context(), "main", redisq.LaneUpdate{Paused: &paused})
		equal(t, err, nil)
	}
	pause(true)
	_, err := q.Send(t.Context(), redisq.Message{Session: "s", ID: "a", Text: "at length", Stream: redisq.StreamOff})
	equal(t, err, nil)
	peers := make([]*peer, 30)
	for i := range peers {
		peers[i] = connect(t, url, "gateway")
		peers[i].send("s", "a", "at length")
	}
	before := liveMebibytes()
	pause(false)

	for _, p := range peers[1:] {
		_, message, err := p.socket.Reader(t.Context())
		if err == nil {
			_, err = io.CopyN(io.Discard, message, 10<<10)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	equal(t, len(peers[0].chat("a", "final").text()), longReply)
	if growth := liveMebibytes() - before; growth > 80 { // the embedded Redis has its copies too
		t.Errorf("30 clients hold %d MiB", growth)
	}
}
