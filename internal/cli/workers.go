package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var workerColumns = columns[client.Worker]{
	none:   "No workers.",
	header: "WORKER ID LANES ACTIVE CONCURRENCY STATE STARTED",
	row: func(w client.Worker) []string {
		return []string{
			w.Name, w.ID, cmp.Or(words(",", w.Lanes...), "all"), strconv.Itoa(w.Active), strconv.Itoa(w.Concurrency),
			cmp.Or(when(w.Draining, "draining"), "working"), clock(w.Started),
		}
	},
}

func (c *cli) workersCommand() *cobra.Command {
	return listCommand(c, "workers", "List the live workers", workerColumns,
		onePage(func(ctx context.Context) ([]client.Worker, error) { return c.api.Workers(ctx) }))
}
