package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var deliveryColumns = columns[client.Delivery]{
	none:   "Nothing undelivered.",
	header: "DELIVERY DESTINATION SESSION KIND STATE ATTEMPTS CREATED ERROR",
	row: func(d client.Delivery) []string {
		return []string{
			d.DeliveryID, d.Destination, d.Session, d.Kind, cmp.Or(when(d.SetAside, "set aside"), "pending"),
			strconv.Itoa(d.Attempt), clock(d.Created), brief(d.LastError),
		}
	},
}

func (c *cli) outboxCommand() *cobra.Command {
	var query client.OutboxQuery
	cmd := listCommand(c, "outbox", "List, resend or purge undelivered outcomes", deliveryColumns,
		func(ctx context.Context, page client.PageRequest) (client.Page[client.Delivery], error) {
			query.PageRequest = page
			return c.api.Outbox(ctx, query)
		})
	cmd.Flags().StringVar(&query.Destination, "destination", "", "only for this destination")
	cmd.Flags().StringVar(&query.Session, "session", "", "only of this session")
	cmd.Flags().BoolVar(&query.SetAside, "set-aside", false, "only those that were given up on")
	cmd.AddCommand(
		c.outboxChange("resend", "Try deliveries again", "Resent", (*client.Client).ResendOutbox),
		c.outboxChange("purge", "Discard deliveries", "Purged", (*client.Client).PurgeOutbox))
	return cmd
}

func (c *cli) outboxChange(name, short, done string,
	change func(*client.Client, context.Context, client.OutboxSelection) (client.Count, error),
) *cobra.Command {
	var selection client.OutboxSelection
	cmd := &cobra.Command{Use: name + " [DELIVERY]", Short: short, Args: takes(0, 1), ValidArgsFunction: cobra.NoFileCompletions}
	cmd.Flags().StringVar((*string)(&selection.Destination), "destination", "", "those set aside for this destination")
	cmd.Flags().StringVar((*string)(&selection.Session), "session", "", "those set aside of this session")
	cmd.Flags().BoolVar(&selection.All, "all", false, "all that are set aside")
	cmd.RunE = c.lasting(func(ctx context.Context, args []string) error {
		if byFlags := selection != (client.OutboxSelection{}); byFlags == (len(args) > 0) {
			return usageError(cmd, errors.New("give either a delivery's id, or --destination, --session or --all"))
		}
		if cmd.Flags().Changed("session") && selection.Session == "" || cmd.Flags().Changed("destination") && selection.Destination == "" {
			return usageError(cmd, errors.New("a flag is empty, which would select more"))
		}
		if len(args) > 0 {
			selection.DeliveryID = client.Selector(args[0])
		}
		changed, err := change(c.api, ctx, selection)
		if err != nil {
			return err
		}
		return c.result(changed, done+" "+count(changed.Count, "delivery.", "deliveries."))
	})
	return cmd
}
