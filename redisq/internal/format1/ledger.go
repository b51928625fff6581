package format1

import (
	"context"
	"encoding/json/v2"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/laneq/laneq/redisq/internal/schema"
	"github.com/laneq/laneq/redisq/internal/store"
)

// convertLedger converts the settings, the semaphores and the counters. Lanes and destinations are limited, so it is one step.
func (s *shard) convertLedger(ctx context.Context, im *store.Import, _ []string) error {
	results, err := s.read(ctx, []string{"HGETALL", s.Ledger})
	if err != nil {
		return err
	}
	ledger := map[string]string{}
	for field, value := range pairs(results[0].Items) {
		ledger[field] = value
	}
	settings := &schema.Settings{LanesConfigured: ledger["lanes_configured"] != "", Destinations: map[string]*schema.Destination{}}
	if t := tokens(ledger["retention"]); ledger["retention_configured"] != "" {
		settings.Retention = &schema.Retention{Messages: t.int(), Events: t.int(), Deltas: t.int(), Conversations: t.int(), EventBytes: t.int()}
	}
	for field, value := range ledger {
		kind, token, _ := strings.Cut(field, " ")
		var table map[string]any
		switch name := unescape(token); kind {
		case "total":
			im.Total(name, number(value))
		case "slots":
			if msgpack.Unmarshal([]byte(value), &table) == nil {
				semaphore, _ := json.Marshal(table) // it has only tokens and numbers
				im.Semaphore(name, semaphore)
			}
			if table["configured"] != nil {
				settings.Lanes = append(settings.Lanes, name)
			}
		case "destination":
			// A send also makes a destination, but only a deliverer says which notices it wants.
			if msgpack.Unmarshal([]byte(value), &table) == nil && table["queued"] != nil {
				every, _ := table["preview_ms"].(string)
				notices := &schema.Notices{Queued: table["queued"] == true, Started: table["started"] == true, PreviewEvery: number(every)}
				settings.Destinations[name] = &schema.Destination{Notices: notices, Registered: s.Now()}
			}
		case "line", "fence", "delivery", "retention", "retention_configured", "lanes_configured":
		default:
			continue
		}
		im.Add("HDEL", s.Ledger, field)
	}
	// An old process that starts now writes a fence and a retention again, before it finds itself refused.
	if ledger["settings_version"] == "" {
		im.Settings(settings)
	}
	return nil
}
