package app_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/fleettest"
)

// traceSteeredRun sends a message with a traceparent and steers its run. It
// returns the spans that the processes exported, by service and name.
func traceSteeredRun(t *testing.T, traceparent string, env ...string) map[string][]*otlp.Span {
	var mu sync.Mutex
	spans := map[string][]*otlp.Span{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(must(io.ReadAll(r.Body)), &export); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.ResourceSpans {
			for _, attribute := range resource.Resource.Attributes {
				if attribute.Key != "service.name" {
					continue
				}
				for _, span := range resource.ScopeSpans[0].Spans {
					key := attribute.Value.GetStringValue() + " " + span.Name
					spans[key] = append(spans[key], span)
				}
			}
		}
	}))
	defer server.Close()

	fleet := newFleet(t, append(env, "LANEQ_ECHO_DELAY=1ms", "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)...)
	ingress := fleet.Ingress()
	req := must(http.NewRequest(http.MethodPost, ingress.URL+"/v1/sessions/s/messages", strings.NewReader(`{"text":"plan"}`)))
	req.Header.Set("Traceparent", traceparent)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	c := client.New(ingress.URL, "")
	steer := must(c.Send(t.Context(), "s", client.Input{Text: "by train"}, 0))
	worker := fleet.Worker("OTEL_SERVICE_NAME=agents")
	must(c.Wait(t.Context(), "s", steer.ID))
	for _, process := range []*fleettest.Process{ingress, worker} {
		process.Term()
		process.Wait()
	}
	mu.Lock()
	defer mu.Unlock()
	return spans
}

const traceID, callerID = "0123456789abcdef0123456789abcdef", "0011223344556677"

func TestATraceLinksSendsToTheirRunInAnotherProcess(t *testing.T) {
	spans := traceSteeredRun(t, "00-"+traceID+"-"+callerID+"-01")
	sends, runs := spans["laneq-ingress laneq.send"], spans["agents laneq.run"]
	if len(sends) != 2 || len(runs) != 1 || len(runs[0].Links) != 1 {
		t.Fatalf("spans: %v", spans)
	}
	send, steer, run := sends[0], sends[1], runs[0]
	got := fmt.Sprintf("%x %x %x %x %x", send.TraceId, send.ParentSpanId, run.TraceId, run.ParentSpanId, run.Links[0].SpanId)
	want := fmt.Sprintf("%s %s %s %x %x", traceID, callerID, traceID, send.SpanId, steer.SpanId)
	if got != want {
		t.Errorf("got the ids %s\nwant %s", got, want)
	}
}

func TestTracesCanBeTurnedOff(t *testing.T) {
	if spans := traceSteeredRun(t, "00-"+traceID+"-"+callerID+"-01", "OTEL_SDK_DISABLED=true"); len(spans) > 0 {
		t.Errorf("spans: %v", spans)
	}
}
