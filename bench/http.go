package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/redisq"
)

// overHTTP is the system of an ingress and an echo worker.
type overHTTP struct {
	*programs
	text  string
	batch int // messages to a request
}

func (b *bench) httpTrial(ctx context.Context, batch int) (figures, error) {
	p, err := b.startIngress(ctx, "")
	if err != nil {
		return nil, err
	}
	defer p.stop()
	if err := p.startWorker(ctx); err != nil {
		return nil, err
	}
	s, load := overHTTP{p, driver.Text(b.bytes), batch}, b.spreadLoad()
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
	if s.batch > 1 {
		return s.sendBatches(ctx, load)
	}
	return load.Send(ctx, func(ctx context.Context, session, id string) error {
		_, err := s.api.Send(ctx, session, client.Input{ID: client.ID(id), Text: s.text}, 0)
		return err
	})
}

// sendBatches has fewer senders, so that as many messages are in flight as with single sends.
func (s overHTTP) sendBatches(ctx context.Context, load driver.Load) error {
	shares := make([][]client.Addressed, max(load.Senders/s.batch, 1))
	for i := range load.Count {
		sender, message := i%load.Sessions%len(shares), load.First+i
		input := client.Input{ID: client.ID(driver.ID(message)), Text: s.text}
		shares[sender] = append(shares[sender], client.Addressed{Session: client.ID(load.Session(message)), Input: input})
	}
	senders, ctx := errgroup.WithContext(ctx)
	for _, share := range shares {
		senders.Go(func() error {
			for batch := range slices.Chunk(share, s.batch) {
				results, err := s.api.SendBatch(ctx, batch)
				if err != nil {
					return err
				}
				for _, result := range results {
					if result.Problem != nil {
						return result.Problem
					}
				}
			}
			return nil
		})
	}
	return senders.Wait()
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
