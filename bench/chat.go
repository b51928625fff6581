package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

// chat has all of spread's sessions converse at once, as driver/chat.go describes.
func (b *bench) chat(ctx context.Context) error {
	const turns = 4
	sessions := b.spreadLoad().Sessions
	load := driver.Load{Count: turns * sessions, Sessions: sessions, Senders: sessions}
	c := contender{queue: "laneq-chat", ordered: true, settings: settings{"handlers": sessions}}
	results, err := b.interleave(ctx, b.rounds, []trial{{name: "laneq", run: func(ctx context.Context) (figures, error) {
		return b.spreadTrial(ctx, c, 0, load)
	}}})
	if err != nil {
		return err
	}
	b.report.addTable(fmt.Sprintf("Chat: %s sessions of %d messages, each streamed and delivered; steers come on top", formatNumber(sessions), turns),
		results, perSecond, redisCPU, clientCPU)
	return nil
}
