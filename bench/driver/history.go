package driver

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/laneq/laneq/redisq"
)

// loggedRuns reads what an echo worker did with a load. Each session's runs are in their order, and have no times.
func (q *Laneq) loggedRuns(ctx context.Context, load Load) ([]Run, error) {
	runs := make([][]Run, load.Sessions)
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(load.Senders)
	for i := range runs {
		readers.Go(func() (err error) {
			runs[i], err = q.sessionRuns(ctx, load.Session(load.First+i))
			return err
		})
	}
	err := readers.Wait()
	return slices.Concat(runs...), err
}

func (q *Laneq) sessionRuns(ctx context.Context, session string) (runs []Run, err error) {
	for cursor := ""; ; {
		events, err := q.History(ctx, session, cursor)
		if len(events) == 0 || err != nil {
			return runs, err
		}
		for _, event := range events {
			cursor = event.Cursor
			if event.Type != redisq.EventFinished {
				continue
			}
			if event.State != redisq.Completed || event.Attempt != 1 || event.Reply == nil {
				return nil, fmt.Errorf("%v ended %s in attempt %d", event.MessageIDs, event.State, event.Attempt)
			}
			for _, id := range event.MessageIDs {
				runs = append(runs, Run{Message: Number(id), Bytes: len(event.Reply.Text)})
			}
		}
	}
}
