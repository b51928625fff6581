package redisq

import (
	"context"
	"sync"
	"time"

	"github.com/laneq/laneq/redisq/internal/store"
	"github.com/laneq/laneq/redisq/internal/timing"
	"github.com/laneq/laneq/redisq/internal/transport"
)

// A topic is a session's new events or, with an id, the end of one of its messages.
type topic struct{ session, id string }

// watchers wakes the goroutines that wait on topics.
type watchers struct {
	ctx       context.Context
	subscribe func()

	mu      sync.Mutex
	byTopic map[topic]map[*watch]struct{}
}

type watch struct {
	owner *watchers
	topic topic
	rung  chan struct{}
}

func newWatchers(ctx context.Context, st *store.Store, subscriber *transport.Subscriber) *watchers {
	w := &watchers{ctx: ctx, byTopic: map[topic]map[*watch]struct{}{}}
	w.subscribe = sync.OnceFunc(func() { subscriber.Listen(st.EventsListener(w.hear, w.wakeAll)) })
	return w
}

// watch starts noting a topic's notices. Call it before the first read, so that none falls between.
func (w *watchers) watch(t topic) *watch {
	one := &watch{owner: w, topic: t, rung: make(chan struct{}, 1)}
	w.mu.Lock()
	if w.byTopic[t] == nil {
		w.byTopic[t] = map[*watch]struct{}{}
	}
	w.byTopic[t][one] = struct{}{}
	w.mu.Unlock()
	w.subscribe()
	return one
}

func (w *watchers) hear(key, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake(topic{key, id})
}

func (w *watchers) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for t := range w.byTopic {
		w.wake(t)
	}
}

func (w *watchers) wake(t topic) {
	for one := range w.byTopic[t] {
		timing.Poke(one.rung)
	}
}

// wait returns nil when it is time to read again.
func (w *watch) wait(ctx context.Context) error {
	select {
	case <-w.rung:
	case <-time.After(transport.PollInterval):
	case <-ctx.Done():
		return ctx.Err()
	case <-w.owner.ctx.Done():
		return ErrClosed
	}
	return nil
}

func (w *watch) stop() {
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	delete(w.owner.byTopic[w.topic], w)
	if len(w.owner.byTopic[w.topic]) == 0 {
		delete(w.owner.byTopic, w.topic)
	}
}
