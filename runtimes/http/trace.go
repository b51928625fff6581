package http

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/laneq/laneq/redisq"
)

// traceparent names the run's span if the worker records one, and else the span that sent
// the turn's first message. It is empty unless that is a valid W3C trace context.
func traceparent(ctx context.Context, run *redisq.Run) string {
	var w3c propagation.TraceContext
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = w3c.Extract(ctx, propagation.MapCarrier{"traceparent": run.Messages[0].Trace})
	}
	headers := propagation.MapCarrier{}
	w3c.Inject(ctx, headers)
	return headers["traceparent"]
}
