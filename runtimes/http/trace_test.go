package http_test

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel/propagation"

	"github.com/laneq/laneq/redisq"
)

const (
	sendSpan = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	runSpan  = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"
)

func TestTheAgentAndItsChildrenContinueTheSendersTrace(t *testing.T) {
	r := start(t)
	r.Send(redisq.Message{ID: "a", Text: "a", Trace: sendSpan})
	parent := r.next()
	contains(t, parent.body, `"traceparent":"`+sendSpan+`"`)
	parent.call("/children/send", `{"session":"child","text":"go"}`)
	equal(t, "headers", []string{parent.header.Get("Traceparent"), r.next().header.Get("Traceparent")}, sendSpan, sendSpan)
}

func TestTheRunsOwnSpanIsTheAgentsParent(t *testing.T) {
	r := newRig(t)
	r.agent.Start()
	runtime := newRuntime(t, r.agent.URL)
	r.Work(func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		return runtime.Handle(propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": runSpan}), run)
	}, nil)
	r.Send(redisq.Message{ID: "a", Text: "a", Trace: sendSpan})
	equal(t, "header", r.next().header.Values("Traceparent"), runSpan)
}

func TestAMalformedTraceIsLeftOut(t *testing.T) {
	r := start(t)
	r.Send(redisq.Message{ID: "a", Text: "a", Trace: "two\nlines"})
	equal(t, "header", r.next().header.Values("Traceparent"))
}
