package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var laneColumns = columns[client.Lane]{
	none:   "No lanes.",
	header: "LANE ACTIVE LIMIT READY MESSAGES WAIT NOTE",
	row: func(l client.Lane) []string {
		note := words(", ",
			when(l.Paused, "paused"),
			when(l.HeldForMS > 0, "held for "+millis(l.HeldForMS)),
			when(l.Limit != l.ConfiguredLimit, "configured limit "+strconv.Itoa(l.ConfiguredLimit)),
			when(l.Rate.Starts > 0, count(l.Rate.Starts, "start", "starts")+" per "+millis(l.Rate.PerMS)))
		return []string{
			l.Lane, strconv.Itoa(l.Active), strconv.Itoa(l.Limit), strconv.Itoa(l.Ready), strconv.Itoa(l.Depth),
			when(l.Ready > 0, millis(l.OldestWaitMS)), note,
		}
	},
}

func (c *cli) lanesCommand() *cobra.Command {
	cmd := listCommand(c, "lanes", "List, limit, pause or resume lanes", laneColumns,
		onePage(func(ctx context.Context) ([]client.Lane, error) { return c.api.Lanes(ctx) }))
	cmd.Long = "List the lanes. READY counts turns that lack only a slot or a worker, WAIT is how long\n" +
		"the oldest of them has waited, and MESSAGES counts all unfinished messages."
	cmd.AddCommand(
		c.laneChange("limit LANE N", "Change a lane's limit until it is reset", client.LaneUpdate{}),
		c.laneChange("pause LANE", "Start no more runs in a lane", client.LaneUpdate{Paused: new(true)}),
		c.laneChange("resume LANE", "Start runs in a paused lane again", client.LaneUpdate{Paused: new(false)}),
		c.laneChange("reset LANE", "Go back to a lane's configured values", client.LaneUpdate{Reset: true}))
	return cmd
}

// laneChange returns a command that makes update, with a limit if use has a second argument.
func (c *cli) laneChange(use, short string, update client.LaneUpdate) *cobra.Command {
	arguments := strings.Count(use, " ")
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              takes(arguments, arguments),
		ValidArgsFunction: firstArgument(completeLane),
		RunE: c.prompt(func(ctx context.Context, args []string) error {
			if len(args) == 2 {
				limit, err := strconv.Atoi(args[1])
				if err != nil {
					return fmt.Errorf("the limit must be a whole number, not %q", args[1])
				}
				update.Limit = &limit
			}
			return c.updateLane(ctx, args[0], update)
		}),
	}
}

func (c *cli) updateLane(ctx context.Context, name string, update client.LaneUpdate) error {
	known, err := c.api.Lanes(ctx)
	if err != nil {
		return err
	}
	lane, err := c.api.UpdateLane(ctx, name, update)
	if err != nil {
		return err
	}
	// A lane can be set up before its first message, but the name may as well be a slip.
	if !slices.ContainsFunc(known, func(l client.Lane) bool { return l.Lane == name }) {
		c.remark(fmt.Sprintf("No lane was named %q until now.", name))
	}
	return c.result(lane, laneColumns.format(lane))
}
