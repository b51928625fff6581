package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
)

// chat has many sessions converse at once, as driver/chat.go describes. A turn counts as one message.
func (b *bench) chat(ctx context.Context) error {
	const turns = 5
	load := driver.Load{Count: turns * b.chats, Sessions: b.chats, Senders: b.chats}
	ceiling := float64(b.chats) / driver.TypingTime.Seconds()
	return b.hold(ctx, contest{
		workload: "chat", headline: true, columns: throughputColumns,
		title: fmt.Sprintf("Chat: %s sessions of %d turns with the default settings; steers are not counted as messages", formatNumber(b.chats), turns),
		run: func(ctx context.Context, c contender) (figures, error) {
			c.queue += "-chat"
			f, err := b.startFleet(ctx, c.with(settings{"handlers": b.chats}), 0)
			if err != nil {
				return nil, err
			}
			defer f.stop()
			measured, err := b.timeLoads(ctx, f, load, false)
			if err == nil && measured[perSecond] > ceiling/2 {
				err = fmt.Errorf("%s turns a second is over half of what the handlers' pauses allow: raise -chats", formatNumber(measured[perSecond]))
			}
			return measured, err
		},
		toPeers:    []comparison{{"chat", "Chat", followupName, perSecond, goals{target: atLeast(2)}}},
		toBaseline: []comparison{{"chat_redis_cpu", "Chat", followupName, redisCPU, goals{floor: atMost(0.6), target: atMost(0.4)}}},
	})
}
