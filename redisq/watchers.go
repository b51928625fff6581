package redisq

import (
	"context"
	"sync"
	"time"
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

func newWatchers(ctx context.Context, b *bells, channel string) *watchers {
	w := &watchers{ctx: ctx, byTopic: map[topic]map[*watch]struct{}{}}
	w.subscribe = sync.OnceFunc(func() { b.listen(&listener{channel: channel, hear: w.hear, catchUp: w.wakeAll}) })
	return w
}

// watch starts noting a topic's bells. Call it before the first read, so that none falls between.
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

func (w *watchers) hear(payload string) {
	ended := tokens(payload)
	changed := tokens(ended.upTo("\n"))
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed != "" {
		w.wake(topic{session: changed.next()})
	}
	for ended != "" {
		session := ended.next()
		w.wake(topic{session: session})
		w.wake(topic{session, ended.next()})
	}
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
		poke(one.rung)
	}
}

// wait returns nil when it is time to read again.
func (w *watch) wait(ctx context.Context) error {
	select {
	case <-w.rung:
	case <-time.After(pollInterval):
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
