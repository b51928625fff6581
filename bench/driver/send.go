package driver

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Text is a message of the given size.
func Text(bytes int) string { return strings.Repeat("x", bytes) }

// Send calls send once per message. Each sender waits for one call before it makes the next.
func (l Load) Send(ctx context.Context, send func(ctx context.Context, session, id string) error) error {
	senders, ctx := errgroup.WithContext(ctx)
	for sender := range l.Senders {
		senders.Go(func() error {
			for pass := 0; pass < l.Count; pass += l.Sessions {
				for i := pass + sender; i < min(pass+l.Sessions, l.Count); i += l.Senders {
					if err := send(ctx, l.Session(l.First+i), ID(l.First+i)); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return senders.Wait()
}
