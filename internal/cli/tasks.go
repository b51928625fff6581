package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var taskColumns = columns[client.Task]{
	none:   "No background tasks.",
	header: "SESSION ID LANE STATE PARENT ACCEPTED",
	row: func(t client.Task) []string {
		return []string{t.Session, t.ID, t.Lane, t.State, t.ParentSession, clock(t.Accepted)}
	},
}

func (c *cli) tasksCommand() *cobra.Command {
	var query client.TaskQuery
	cmd := listCommand(c, "tasks", "List child runs and other background work", taskColumns,
		func(ctx context.Context, page client.PageRequest) (client.Page[client.Task], error) {
			query.PageRequest = page
			return c.api.Tasks(ctx, query)
		})
	choiceFlag(cmd, &query.State, "state", "only in this state",
		"waiting", "running", "completed", "failed", "timed_out", "aborted", "cancelled", "superseded", "dropped")
	laneFlag(cmd, &query.Lane, "only in this lane")
	cmd.Flags().StringVar(&query.Parent, "parent", "", "only children of this session")
	return cmd
}
