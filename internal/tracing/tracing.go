// Package tracing links a send to its run with OpenTelemetry spans. The link
// travels through Redis as a W3C traceparent in [redisq.Message.Trace].
package tracing

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/laneq/laneq/redisq"
)

// Env holds the variables that turn tracing on. The SDK reads the other OTEL_ variables itself.
type Env struct {
	Endpoint       string `env:"OTEL_EXPORTER_OTLP_ENDPOINT" help:"Turns on traces, sent here as OTLP over HTTP; the other OTEL_ variables apply"`
	TracesEndpoint string `env:"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" help:"The same, as a full URL"`
	Exporter       string `env:"OTEL_TRACES_EXPORTER" help:"otlp or none (default none, unless an endpoint is set)"`
	Disabled       bool   `env:"OTEL_SDK_DISABLED" help:"true turns traces off"`
}

// Tracer records spans. A nil Tracer records nothing and costs nothing.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// New returns a tracer, or nil unless the environment asks for traces.
func New(ctx context.Context, env Env, service, version string) (*Tracer, error) {
	switch {
	case env.Disabled, env.Exporter == "none", env == Env{}:
		return nil, nil
	case env.Exporter != "" && env.Exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is neither otlp nor none", env.Exporter)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("OpenTelemetry: %w", err)
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		return nil, fmt.Errorf("OpenTelemetry: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(identity))
	return &Tracer{provider, provider.Tracer("github.com/laneq/laneq")}, nil
}

// Close exports the last spans, but does not let an absent collector hold up the exit.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

type sendFunc = func(context.Context, redisq.Message) (redisq.Receipt, error)

// Send gives each send a span, under the one that the message names, if any.
func (t *Tracer) Send(send sendFunc) sendFunc {
	if t == nil {
		return send
	}
	return func(ctx context.Context, m redisq.Message) (redisq.Receipt, error) {
		ctx, span := t.tracer.Start(extract(ctx, m.Trace), "laneq.send", trace.WithSpanKind(trace.SpanKindProducer))
		m.Trace = inject(ctx)
		receipt, err := send(ctx, m)
		span.SetAttributes(sessionAttributes(m.Session)...)
		span.SetAttributes(attribute.String("messaging.message.id", receipt.ID), attribute.Bool("laneq.duplicate", receipt.Duplicate))
		end(span, err)
		return receipt, err
	}
}

// Handler gives each attempt a span, under the send of its first message and linked to those of the others.
func (t *Tracer) Handler(handle redisq.Handler) redisq.Handler {
	if t == nil {
		return handle
	}
	return func(ctx context.Context, run *redisq.Run) (reply redisq.Reply, err error) {
		ctx, span := t.tracer.Start(extract(ctx, run.Messages[0].Trace), "laneq.run",
			trace.WithSpanKind(trace.SpanKindConsumer),
			trace.WithAttributes(sessionAttributes(run.Session)...),
			trace.WithAttributes(
				attribute.String("messaging.destination.name", run.Lane),
				attribute.String("laneq.run.id", run.ID),
				attribute.Int("laneq.run.attempt", run.Attempt),
				attribute.Int64("laneq.run.waited_ms", run.Waited.Milliseconds())))
		defer func() {
			for _, m := range slices.Concat(run.Messages[1:], run.Taken()) {
				span.AddLink(trace.LinkFromContext(extract(context.Background(), m.Trace)))
			}
			end(span, err)
		}()
		return handle(ctx, run)
	}
}

func sessionAttributes(session string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("messaging.system", "laneq"), attribute.String("messaging.message.conversation_id", session)}
}

func end(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

func extract(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

func inject(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}
