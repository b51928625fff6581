package slots

import (
	"context"
	"crypto/rand"
)

// Await queues for a further slot for a run, ahead of the lane's new turns.
func (p *Pool) Await(ctx context.Context, name string) (*Lane, error) {
	p.mu.Lock()
	lane := p.lane(name)
	lane.holders++
	p.mu.Unlock()

	home, ticket := p.Home(lane), rand.Text()[:8]
	for ctx.Err() == nil {
		p.mu.Lock()
		room := lane.room
		p.mu.Unlock()
		// The answer may be a slot, so it is awaited even if ctx ends.
		wait, err := home.AskForSlot(context.Background(), name, ticket)
		switch {
		case err != nil:
			return nil, err
		case wait == 0:
			return lane, nil
		case wait > 0:
			lane.retry.Within(wait)
		}
		select {
		case <-room:
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
	}
	home.StopAsking(name, ticket)
	p.mu.Lock()
	defer p.mu.Unlock()
	lane.holders--
	return nil, ctx.Err()
}

// Return gives back slots that [Pool.Await] gave.
func (p *Pool) Return(lane *Lane, slots int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lane.holders -= slots
	lane.freed += slots
	p.Home(lane).Kick()
}
