package api_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
)

func TestEventsResumeOnAnotherIngress(t *testing.T) {
	in := serve(t, api.Config{})
	other := serve(t, api.Config{Queue: in.queue})
	in.work()
	receipt := in.send("s", client.Input{Text: "line one\r\n\ndata: line two"})
	events := in.until("s", receipt.Cursor, "finished")
	first, last := events[0], events[len(events)-1]
	equal(t, first.Type, "queued")
	equal(t, last.Reply.Text, "line one\r\n\ndata: line two")

	resp := other.open("GET /v1/sessions/s/events?cursor="+receipt.Cursor, "", "Last-Event-ID: "+first.Cursor)
	defer resp.Body.Close()
	equal(t, resp.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(resp.Body)
	for _, prefix := range []string{"id: " + events[1].Cursor, "event: started", `data: {"cursor":`} {
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), prefix) {
			t.Fatalf("got the line %q, want %q", lines.Text(), prefix)
		}
	}
	equal(t, events[1].WaitedMS != nil, true)

	history := must(other.History(t.Context(), "s", ""))
	equal(t, history.Items, events)
	equal(t, must(other.History(t.Context(), "s", history.Next)), client.Page[client.Event]{Items: []client.Event{}})
}

func TestClientResumesAfterACut(t *testing.T) {
	in := serve(t, api.Config{})
	sender := serve(t, api.Config{Queue: in.queue})
	sender.send("s", client.Input{ID: "0", Text: "hi"})
	seen := 0
	for event, err := range in.Events(t.Context(), "s", "") {
		equal(t, must(event, err).MessageIDs, []string{strconv.Itoa(seen)})
		if seen++; seen == 3 {
			break
		}
		in.server.CloseClientConnections()
		sender.send("s", client.Input{ID: client.ID(strconv.Itoa(seen)), Text: "hi"})
	}
}

func TestABadCursorIsRefusedBeforeTheStreamStarts(t *testing.T) {
	in := serve(t, api.Config{MaxReaders: 1})
	in.do("GET /v1/sessions/s/events?cursor=nonsense", "").wantProblem(t, 422, "invalid", "cursor")
	var got error
	for _, got = range in.Events(t.Context(), "s", "nonsense") {
	}
	if p, ok := errors.AsType[*client.Problem](got); !ok || p.Code != client.CodeInvalid {
		t.Errorf("the client ended with %v", got)
	}
}

func TestReadersAreBoundedAndEndAtShutdown(t *testing.T) {
	in := serve(t, api.Config{MaxReaders: 1})
	resp := in.open("GET /v1/sessions/s/events", "")
	defer resp.Body.Close()
	in.do("GET /v1/sessions/t/events", "").wantProblem(t, 503, "overloaded", "event readers")
	in.shutDown()
	equal(t, string(must(io.ReadAll(resp.Body))), ":\n\n")
}

func TestAReaderThatStopsReadingIsCutOffAlone(t *testing.T) {
	in := serve(t, api.Config{})
	in.work()
	cutOff := make(chan struct{})
	handler := api.New(t.Context(), api.Config{Queue: in.queue, WriteTimeout: 100 * time.Millisecond})
	impatient := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(cutOff)
		handler.ServeHTTP(w, r)
	}))
	impatient.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		_ = conn.(*net.TCPConn).SetWriteBuffer(1024)
		return ctx
	}
	impatient.Start()
	t.Cleanup(impatient.Close)
	stalled := must(net.Dial("tcp", impatient.Listener.Addr().String()))
	defer stalled.Close()
	fmt.Fprint(stalled, "GET /v1/sessions/s/events HTTP/1.1\r\nHost: localhost\r\n\r\n")

	text := strings.Repeat("x", 100_000)
	for range 200 {
		receipt := in.send("s", client.Input{Text: text})
		events := in.until("s", receipt.Cursor, "finished")
		equal(t, events[len(events)-1].Reply.Text == text, true)
		select {
		case <-cutOff:
			return
		default:
		}
	}
	<-cutOff
}
