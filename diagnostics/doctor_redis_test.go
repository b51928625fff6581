//go:build realredis

package diagnostics_test

import (
	"testing"

	"github.com/laneq/laneq/diagnostics"
	"github.com/laneq/laneq/internal/testredis"
	"github.com/laneq/laneq/redisq"
)

func TestDoctorReadsARealServerThatHidesConfig(t *testing.T) {
	const hidden = `rename-command CONFIG ""`
	for want, setup := range map[string]testredis.Setup{
		"fail workers": {AppendOnly: true, Replicas: true, Config: []string{hidden}},
		"warn persistence, fail eviction, warn replicas, fail queue": {Config: []string{hidden, "maxmemory 1gb", "maxmemory-policy allkeys-lru"}},
	} {
		if got := complaints(t, diagnostics.Doctor(t.Context(), testredis.Single(t, setup).Nodes[0].Admin, redisq.Config{})); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
