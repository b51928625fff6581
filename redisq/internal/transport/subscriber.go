package transport

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/redisq/internal/timing"
)

// PollInterval is how often a listener looks for itself, in case a notice was lost without a sign.
const PollInterval = 5 * time.Second

// A Listener hears one channel. Neither function may block.
type Listener struct {
	Channel string
	Hear    func(payload string)
	// CatchUp is called whenever notices may have been missed.
	CatchUp func()
}

// A Subscriber is the process's one subscription. It connects when it gets its first listener.
type Subscriber struct {
	ctx     context.Context
	rdb     redis.UniversalClient
	running sync.WaitGroup

	mu        sync.Mutex
	pubsub    *redis.PubSub
	listeners map[string][]*Listener // each slice is replaced, never changed
}

// NewSubscriber returns a subscriber that lasts as long as ctx.
func NewSubscriber(ctx context.Context, rdb redis.UniversalClient) *Subscriber {
	return &Subscriber{ctx: ctx, rdb: rdb, listeners: map[string][]*Listener{}}
}

// Listen adds a listener until stop is called.
func (s *Subscriber) Listen(l *Listener) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	others, subscribed := s.listeners[l.Channel]
	s.listeners[l.Channel] = append(slices.Clone(others), l)
	if !subscribed && s.ctx.Err() == nil {
		first := s.pubsub == nil
		if first {
			s.pubsub = s.rdb.Subscribe(s.ctx)
		}
		s.running.Go(func() {
			_ = s.pubsub.Subscribe(s.ctx, l.Channel) // go-redis keeps trying
			if first {
				s.receive()
			}
		})
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners[l.Channel] = slices.DeleteFunc(slices.Clone(s.listeners[l.Channel]), func(other *Listener) bool { return other == l })
	}
}

func (s *Subscriber) receive() {
	context.AfterFunc(s.ctx, func() { s.pubsub.Close() })
	for received := range s.pubsub.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(2 * PollInterval)) {
		switch received := received.(type) {
		case *redis.Message:
			for _, l := range s.listenersOf(received.Channel) {
				l.Hear(received.Payload)
			}
		case *redis.Subscription:
			for _, l := range s.listenersOf(received.Channel) {
				l.CatchUp()
			}
		}
	}
}

func (s *Subscriber) listenersOf(channel string) []*Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listeners[channel]
}

// WaitClosed gives the subscription a moment to end. It may be stuck dialling a Redis that is gone.
func (s *Subscriber) WaitClosed() {
	s.mu.Lock()
	connected := s.pubsub != nil
	s.mu.Unlock()
	if connected {
		timing.WaitUpTo(time.Second, s.running.Wait)
	}
}
