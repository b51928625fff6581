//go:build realredis

package diagnostics_test

import (
	"testing"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
)

func TestDoctorReadsARealServerThatHidesConfig(t *testing.T) {
	const hidden = `rename-command CONFIG ""`
	sound := testredis.Single(t, testredis.Setup{AppendOnly: true, Replicas: true, Config: []string{hidden}}).Nodes[0].Admin
	redisqtest.OpenOn(t, sound, redisq.Config{})
	if got := complaints(t, diagnostics.Doctor(t.Context(), sound, redisq.Config{})); got != "fail workers" {
		t.Error(got)
	}

	evicting := testredis.Single(t, testredis.Setup{Config: []string{hidden, "maxmemory 1gb", "maxmemory-policy allkeys-lru"}}).Nodes[0].Admin
	if got := complaints(t, diagnostics.Doctor(t.Context(), evicting, redisq.Config{})); got != "warn persistence, fail eviction, warn replicas, fail queue" {
		t.Error(got)
	}
}
