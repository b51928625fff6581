package tracing_test

import (
	"testing"

	"github.com/laneq/laneq/internal/tracing"
)

// Package app tests the spans, across real processes.

func TestTracingIsOffUnlessAskedFor(t *testing.T) {
	for _, env := range []tracing.Env{{}, {Exporter: "none", Endpoint: "set"}, {Exporter: "otlp", Disabled: true}} {
		if tracer, err := tracing.New(t.Context(), env, "test", ""); tracer != nil || err != nil {
			t.Errorf("%+v gave %v, %v", env, tracer, err)
		}
	}
}
