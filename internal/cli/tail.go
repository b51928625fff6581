package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

func (c *cli) tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "tail SESSION",
		Short:             "Print a session's events as they happen",
		Long:              "Print the events that a session has kept, then new ones as they happen. --json prints one a line.",
		Args:              takes(1, 1),
		ValidArgsFunction: completeSession,
	}
	follow := cmd.Flags().BoolP("follow", "f", true, "keep waiting for events; --follow=false stops at the end")
	cursor := cmd.Flags().String("cursor", "", "start after this cursor (default the oldest event kept)")
	cmd.RunE = c.lasting(func(ctx context.Context, args []string) error {
		if !*follow {
			return c.printHistory(ctx, args[0], *cursor)
		}
		for event, err := range c.api.Events(ctx, args[0], *cursor) {
			if err != nil {
				return err
			}
			if err := c.printEvent(event); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

func (c *cli) printHistory(ctx context.Context, session, cursor string) error {
	for {
		page, err := c.api.History(ctx, session, cursor)
		if err != nil {
			return err
		}
		for _, event := range page.Items {
			if err := c.printEvent(event); err != nil {
				return err
			}
		}
		if cursor = page.Next; cursor == "" {
			return nil
		}
	}
}

func (c *cli) printEvent(e client.Event) error {
	return c.result(e, fmt.Sprintf("%s  %-10s  %s", e.At.Local().Format("15:04:05.000"), e.Type, oneLine(describeEvent(e))))
}

func describeEvent(e client.Event) string {
	ids := words(" ", e.MessageIDs...)
	switch e.Type {
	case "delta":
		return strconv.QuoteToGraphic(e.Text)
	case "started":
		var waited string
		if e.WaitedMS != nil {
			waited = "waited " + millis(*e.WaitedMS)
		}
		return words(", ", ids, "run "+e.RunID, when(e.Attempt > 1, "attempt "+strconv.Itoa(e.Attempt)), "lane "+e.Lane, waited)
	case "tool", "diagnostic":
		return words(", ", e.Text, e.Reason)
	case "gap":
		return "earlier events are no longer kept"
	}
	return words(", ", ids, when(e.Type == "finished" || e.Type == "removed", e.State), e.Reason, when(isSilent(e.Reply), "silent"))
}
