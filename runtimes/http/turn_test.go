package http_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	httpruntime "github.com/laneq/laneq/runtimes/http"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
)

const done = `{"type":"done"}`

func TestATurnGoesOutAndItsEventsComeBack(t *testing.T) {
	r := start(t)
	r.Send(redisq.Message{
		ID: "a", Text: "こんにちは", Sender: "Ana", Owner: "u1", Data: json.RawMessage(`{"n":12345678901234567890}`),
		Route: redisq.Route{Channel: "telegram", To: "42"},
	})
	turn := r.next()
	contains(t, turn.header.Get("Authorization"), "Bearer agent")
	contains(t, string(turn.Inputs), `"ids":["a"]`, "Ana", "こんにちは")
	contains(t, turn.body, `"protocol":1,`, `"session":"chat","lane":"main","attempt":1,`, `"kind":"message"`,
		`"messages":[{"id":"a","text":"こんにちは","data":{"n":12345678901234567890},"sender":"Ana","owner":"u1","channel":"telegram","to":"42"}]`)

	turn.emit(`{"type":"delta","text":"Hel"}`, "", `{"type":"tool","name":"search","phase":"start"}`+"\r", `{"type":"progress","activity":"person"}`)
	tool := r.Event(redisq.EventTool)
	equal(t, "events", []string{r.Event(redisq.EventDelta).Text, tool.Text, tool.Reason}, "Hel", "search", "start")
	testredis.Eventually(t, "the run awaits a person", func() bool {
		session, err := r.Queue.Session(t.Context(), agenttest.Session)
		return err == nil && session.Run.Activity == redisq.ActivityPerson
	})
	turn.end(`{"type":"delta","text":"lo"}`, `{"type":"done","data":[1]}`)
	status := r.Ends("a", redisq.Completed)
	equal(t, "outcome", []string{status.RunID, status.Reply.Text, string(status.Reply.Data)}, turn.RunID, "Hello", "[1]")
}

func TestWhatFailsARunAtOnce(t *testing.T) {
	ending := func(line string) func(*turn) { return func(tu *turn) { tu.end(line) } }
	refusing := func(status int) func(*turn) { return func(tu *turn) { tu.refuse(status, "") } }
	for _, c := range []struct {
		act            func(*turn)
		reason, logged string
	}{
		{ending(`{"type":"fail","reason":"out of credit"}`), "out of credit", ""},
		{ending(`{"type":"fail"}`), "agent_error", "no reason"},
		{ending(`{"type":"finish"}`), "agent_error", `unknown event type \"finish\"`},
		{ending(`{"type":"delta","txt":"x"}`), "agent_error", `unknown field \"txt\"`},
		{ending(`{"type":"progress","activity":"nap"}`), "agent_error", `unknown activity \"nap\"`},
		{ending("data: hello"), "agent_error", "not an event"},
		{ending(`{"type":"delta"}` + done), "agent_error", "more after the JSON value"},
		{ending(strings.Repeat("x", 16<<20)), "agent_error", "over the limit of 16 MiB"},
		{refusing(http.StatusInternalServerError), "unavailable", "500 Internal Server Error: not now"},
		{refusing(http.StatusUnauthorized), "unauthorized", "401"},
		{refusing(http.StatusNotFound), "refused", "404"},
	} {
		t.Run(c.logged, func(t *testing.T) {
			r, log := newRig(t), new(logBuffer)
			r.agent.Start()
			r.Work(newRuntime(t, r.agent.URL, log.attach).Handle, nil)
			c.act(r.begin())
			equal(t, "reason", []string{r.Ends("a", redisq.Failed).Reason}, c.reason)
			contains(t, log.String(), c.logged)

			r.Say("b")
			r.next().end(done)
			r.Ends("b", redisq.Completed)
		})
	}
}

var waysToBeLost = map[string]func(*turn){
	"crash before the response": (*turn).crash,
	"crash within a line":       func(tu *turn) { fmt.Fprint(tu.w, `{"type":"del`); tu.emit(); tu.crash() },
	"end within a line":         func(tu *turn) { fmt.Fprint(tu.w, `{"type":"del`); tu.end() },
	"no final event":            func(tu *turn) { tu.end(`{"type":"delta","text":"x"}`) },
	"bad gateway":               func(tu *turn) { tu.refuse(http.StatusBadGateway, "") },
}

func TestALostAgentCountsAsAFailure(t *testing.T) {
	for name, lose := range waysToBeLost {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.Say("a")
			for range 3 {
				lose(r.next())
			}
			equal(t, "reason", []string{r.Ends("a", redisq.Failed).Reason}, "agent_lost")

			r.Send(redisq.Message{ID: "once", Text: "pay", OnLost: redisq.OnLostFail})
			lose(r.next())
			equal(t, "reason", []string{r.Ends("once", redisq.Failed).Reason}, "agent_lost")
		})
	}
}

func TestAnAgentThatIsNotReadyCostsNoFailure(t *testing.T) {
	for name, decline := range map[string]func(*turn){
		"503":      func(tu *turn) { tu.refuse(http.StatusServiceUnavailable, "0") },
		"429":      func(tu *turn) { tu.refuse(http.StatusTooManyRequests, "0") },
		"postpone": func(tu *turn) { tu.end(`{"type":"postpone","after_ms":1.5}`) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			r.Send(redisq.Message{ID: "a", Text: "a", OnLost: redisq.OnLostFail})
			for range 4 {
				decline(r.next())
			}
			r.next().end(done)
			r.Ends("a", redisq.Completed)
		})
	}
}

// reservePort returns a port that no other test can take, and that refuses connections until listen is called.
func reservePort(t *testing.T) (port int, listen func() net.Listener) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(err)
	socket := os.NewFile(uintptr(fd), "agent")
	t.Cleanup(func() { socket.Close() })
	must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	must(err)
	return bound.(*syscall.SockaddrInet4).Port, func() net.Listener {
		must(syscall.Listen(fd, 16))
		listener, err := net.FileListener(socket)
		must(err)
		return listener
	}
}

func TestAnAgentThatIsDownCostsNoFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.agent.Listener.Close()
	port, listen := reservePort(t)
	log := new(logBuffer)
	r.Work(newRuntime(t, fmt.Sprintf("http://127.0.0.1:%d/?key=hush", port), log.attach).Handle, nil)
	r.Say("a")
	equal(t, "reason", []string{r.Event(redisq.EventRetrying).Reason}, "unavailable")
	if logged := log.String(); !strings.Contains(logged, "the agent is down") || strings.Contains(logged, "hush") {
		t.Errorf("the log is %q", logged)
	}
	testredis.Eventually(t, "there is a fourth attempt", func() bool {
		status, err := r.Queue.Lookup(t.Context(), agenttest.Session, "a")
		return err == nil && status.Attempt > 3
	})
	r.agent.Listener = listen()
	r.agent.Start()
	r.next().end(done)
	r.Ends("a", redisq.Completed)
}

func (r *rig) expectLaneHeld() {
	r.t.Helper()
	if lane, err := r.Queue.Lane(r.t.Context(), "main"); err != nil || lane.HeldFor < 20*time.Minute || lane.HeldFor > 30*time.Minute {
		r.t.Errorf("lane %+v, %v", lane, err)
	}
}

func TestA429HoldsTheLane(t *testing.T) {
	r := start(t)
	r.begin().refuse(http.StatusTooManyRequests, "1800")
	r.Event(redisq.EventRetrying)
	r.expectLaneHeld()
}

func TestAnAbortClosesTheRequest(t *testing.T) {
	r := start(t)
	turn := r.begin()
	turn.emit(`{"type":"delta","text":"Once"}`)
	r.Event(redisq.EventDelta)
	r.Abort()
	<-turn.closed
	equal(t, "reply", r.Ends("a", redisq.Aborted).Reply.Segments, "Once")
	turn.expect("/store/save", `{"name":"n","data":1}`, "unauthorized")
}

func TestAnAgentThatWindsDownCanSaveAfterAnAbort(t *testing.T) {
	r := start(t)
	turn := r.begin()
	turn.emit(`{"type":"wind_down"}`, `{"type":"delta","text":"Once"}`)
	r.Event(redisq.EventDelta)
	r.Abort()
	<-turn.closed
	turn.expect("/steering/take", "", "stopped")
	turn.expect("/store/save", `{"name":"n","data":"Once"}`, "{}")
	turn.expect("/stopped", "", "{}")
	r.Ends("a", redisq.Aborted)
	r.Say("b")
	r.next().expect("/store/load", `{"name":"n"}`, `{"data":"Once","ids":[]}`)
}

func TestAWindDownThatIsNeverConfirmedEnds(t *testing.T) {
	r := startImpatient(t)
	turn := r.begin()
	turn.emit(`{"type":"wind_down"}`, `{"type":"delta","text":"Once"}`)
	r.Event(redisq.EventDelta)
	r.Abort()
	r.Ends("a", redisq.Aborted)
	turn.expect("/store/save", `{"name":"n","data":"late"}`, "unauthorized")
}

func TestBadSettingsAreNamed(t *testing.T) {
	const url = "http://127.0.0.1:9000"
	for want, cfg := range map[string]httpruntime.Config{
		"agent's URL":  {URL: "localhost:9000"},
		"callback URL": {URL: url, CallbackURL: "worker:9090"},
		"missing port": {URL: url, CallbackListen: "9090"},
		`header "Key"`: {URL: url, Headers: map[string]string{"Key": "a\nb"}},
	} {
		_, err := httpruntime.New(cfg)
		contains(t, fmt.Sprint(err), want)
	}
}
