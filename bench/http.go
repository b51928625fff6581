package main

import (
	"context"
	"fmt"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// overHTTP is the system of an ingress and an echo worker.
type overHTTP struct {
	*programs
	text string
}

func (b *bench) httpTrial(ctx context.Context) (figures, error) {
	p, err := b.startIngress(ctx, "")
	if err != nil {
		return nil, err
	}
	defer p.stop()
	if err := p.startWorker(ctx); err != nil {
		return nil, err
	}
	s, load := overHTTP{p, driver.Text(b.bytes)}, b.spreadLoad()
	if err := warmUp(ctx, s, load); err != nil {
		return nil, err
	}
	measured, err := b.timeLoad(ctx, s, load)
	if err != nil {
		return nil, err
	}
	return measured, s.check(ctx, load)
}

func (s overHTTP) send(ctx context.Context, load driver.Load) error {
	return load.Send(ctx, func(ctx context.Context, session, id string) error {
		_, err := s.api.Send(ctx, session, client.Input{ID: client.ID(id), Text: s.text}, 0)
		return err
	})
}

func (s overHTTP) drain(ctx context.Context, _ driver.Load) error {
	return awaitZero(ctx, func() (int, error) { return s.q.Unfinished(ctx) })
}

// check reads the runs from the event logs, since the handlers are in another program.
func (s overHTTP) check(ctx context.Context, load driver.Load) error {
	var runs []driver.Run
	for i := range min(load.Sessions, load.Count) {
		session := load.Session(load.First + i)
		for cursor := ""; ; {
			events, err := s.q.History(ctx, session, cursor)
			if err != nil {
				return err
			}
			if len(events) == 0 {
				break
			}
			for _, event := range events {
				cursor = event.Cursor
				if event.Type != redisq.EventFinished {
					continue
				}
				if event.State != redisq.Completed || event.Attempt != 1 || event.Reply == nil {
					return fmt.Errorf("%v ended %s in attempt %d", event.MessageIDs, event.State, event.Attempt)
				}
				for _, id := range event.MessageIDs {
					runs = append(runs, driver.Run{Message: driver.Number(id), Bytes: len(event.Reply.Text)})
				}
			}
		}
	}
	return checkRuns(load, len(s.text), runs, true)
}
