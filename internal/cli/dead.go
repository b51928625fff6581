package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var deadColumns = columns[client.DeadLetter]{
	none:   "No dead letters.",
	header: "SESSION ID FAILED ATTEMPTS REASON TEXT",
	row: func(d client.DeadLetter) []string {
		return []string{d.Session, d.ID, clock(d.Failed), strconv.Itoa(d.Attempt), brief(d.Reason), brief(d.Input.Text)}
	},
}

func (c *cli) deadCommand() *cobra.Command {
	var query client.DeadQuery
	cmd := listCommand(c, "dead", "List, resend or purge failed messages", deadColumns,
		func(ctx context.Context, page client.PageRequest) (client.Page[client.DeadLetter], error) {
			query.PageRequest = page
			return c.api.DeadLetters(ctx, query)
		})
	cmd.Flags().StringVar(&query.Session, "session", "", "only of this session")
	cmd.AddCommand(
		c.deadChange("resend", "Send dead letters again", "Resent", (*client.Client).ResendDead),
		c.deadChange("purge", "Discard dead letters", "Purged", (*client.Client).PurgeDead))
	return cmd
}

func (c *cli) deadChange(name, short, done string,
	change func(*client.Client, context.Context, client.DeadSelection) (client.Count, error),
) *cobra.Command {
	var selection client.DeadSelection
	cmd := &cobra.Command{
		Use:               name + " {SESSION [ID] | --all}",
		Short:             short,
		Args:              takes(0, 2),
		ValidArgsFunction: completeSession,
	}
	cmd.Flags().BoolVar(&selection.All, "all", false, "those of every session")
	cmd.RunE = c.lasting(func(ctx context.Context, args []string) error {
		if selection.All == (len(args) > 0) {
			return usageError(cmd, errors.New("give either a session or --all"))
		}
		args = append(args, "", "")
		selection.Session, selection.ID = client.Selector(args[0]), client.Selector(args[1])
		changed, err := change(c.api, ctx, selection)
		if err != nil {
			return err
		}
		return c.result(changed, done+" "+count(changed.Count, "dead letter.", "dead letters."))
	})
	return cmd
}
