package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

const pageSize = 500

// listCommand returns a command that prints a paged list. Fetch is given each page's request in turn.
func listCommand[T any](c *cli, use, short string, shown columns[T],
	fetch func(context.Context, client.PageRequest) (client.Page[T], error),
) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: takes(0, 0)}
	limit := cmd.Flags().Uint("limit", 100, "list at most `N`; 0 lists all")
	cmd.RunE = c.prompt(func(ctx context.Context, _ []string) error {
		first := client.PageRequest{Limit: pageSize}
		if !c.json {
			first.Excerpt = briefSource
		}
		items, more, err := collect(ctx, first, int(*limit), fetch)
		if err != nil {
			return err
		}
		if more {
			defer c.remark(fmt.Sprintf("Stopped at %d. Add --limit 0 to list all.", len(items)))
		}
		return c.result(items, shown.format(items...))
	})
	return cmd
}

// onePage lets listCommand print a list that the API gives whole.
func onePage[T any](fetch func(context.Context) ([]T, error)) func(context.Context, client.PageRequest) (client.Page[T], error) {
	return func(ctx context.Context, _ client.PageRequest) (client.Page[T], error) {
		items, err := fetch(ctx)
		return client.Page[T]{Items: items}, err
	}
}

// collect reads pages until it has limit items, or all if limit is 0.
func collect[T any](ctx context.Context, request client.PageRequest, limit int,
	fetch func(context.Context, client.PageRequest) (client.Page[T], error),
) (items []T, more bool, err error) {
	for {
		page, err := fetch(ctx, request)
		if err != nil {
			return nil, false, err
		}
		items = append(items, page.Items...)
		if limit > 0 && len(items) > limit {
			return items[:limit], true, nil
		}
		if page.Next == "" {
			return items, false, nil
		}
		request.Cursor = page.Next
	}
}
