package redisq

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// pollInterval is how often a listener looks for itself, in case a bell was lost without a sign.
const pollInterval = 5 * time.Second

// A listener hears one channel. Neither function may block.
type listener struct {
	channel string
	hear    func(payload string)
	// catchUp is called whenever bells may have been missed.
	catchUp func()
}

// bells is the process's one subscription. It connects when it gets its first listener.
type bells struct {
	ctx     context.Context
	rdb     redis.UniversalClient
	running sync.WaitGroup

	mu        sync.Mutex
	pubsub    *redis.PubSub
	listeners map[string][]*listener // each slice is replaced, never changed
}

func newBells(ctx context.Context, rdb redis.UniversalClient) *bells {
	return &bells{ctx: ctx, rdb: rdb, listeners: map[string][]*listener{}}
}

func (b *bells) listen(l *listener) (stop func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	others, subscribed := b.listeners[l.channel]
	b.listeners[l.channel] = append(slices.Clone(others), l)
	if !subscribed && b.ctx.Err() == nil {
		first := b.pubsub == nil
		if first {
			b.pubsub = b.rdb.Subscribe(b.ctx)
		}
		b.running.Go(func() {
			_ = b.pubsub.Subscribe(b.ctx, l.channel) // go-redis keeps trying
			if first {
				b.receive()
			}
		})
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.listeners[l.channel] = slices.DeleteFunc(slices.Clone(b.listeners[l.channel]), func(other *listener) bool { return other == l })
	}
}

func (b *bells) receive() {
	context.AfterFunc(b.ctx, func() { b.pubsub.Close() })
	for received := range b.pubsub.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(2 * pollInterval)) {
		switch received := received.(type) {
		case *redis.Message:
			for _, l := range b.listenersOf(received.Channel) {
				l.hear(received.Payload)
			}
		case *redis.Subscription:
			for _, l := range b.listenersOf(received.Channel) {
				l.catchUp()
			}
		}
	}
}

func (b *bells) listenersOf(channel string) []*listener {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.listeners[channel]
}

// waitClosed gives the subscription a moment to end. It may be stuck dialling a Redis that is gone.
func (b *bells) waitClosed() {
	b.mu.Lock()
	connected := b.pubsub != nil
	b.mu.Unlock()
	if connected {
		waitUpTo(time.Second, b.running.Wait)
	}
}
