package http

import (
	"context"
	"sync"
)

// counter is a number that goroutines can wait on.
type counter struct {
	mu   sync.Mutex
	n    int
	grew chan struct{}
}

func newCounter() *counter { return &counter{grew: make(chan struct{})} }

func (c *counter) increment() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n++
	close(c.grew)
	c.grew = make(chan struct{})
}

// reach waits until the count is at least target or ctx ends, and returns the count.
func (c *counter) reach(ctx context.Context, target int) int {
	for {
		c.mu.Lock()
		n, grew := c.n, c.grew
		c.mu.Unlock()
		if n >= target || ctx.Err() != nil {
			return n
		}
		select {
		case <-grew:
		case <-ctx.Done():
		}
	}
}
