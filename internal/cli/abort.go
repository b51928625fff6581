package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

func (c *cli) abortCommand() *cobra.Command {
	var request client.AbortRequest
	cmd := &cobra.Command{
		Use:   "abort SESSION [ID]",
		Short: "Stop a session's work, or one message",
		Long: "Stop a session's run and cancel its waiting messages, or with ID only that message.\n" +
			"Work that has an owner needs --requester or --admin.",
		Args:              takes(1, 2),
		ValidArgsFunction: completeSession,
		RunE: c.prompt(func(ctx context.Context, args []string) error {
			if len(args) == 2 {
				request.ID = client.Selector(args[1])
			}
			result, err := c.api.Abort(ctx, args[0], request)
			if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == client.CodeForbidden && !request.Admin {
				return fmt.Errorf("%w\nName its owner with --requester, or add --admin", err)
			}
			if err != nil {
				return err
			}
			return c.result(result, describeAbort(result))
		}),
	}
	cmd.Flags().StringVar((*string)(&request.Requester), "requester", "", "act as this owner")
	cmd.Flags().BoolVar(&request.Admin, "admin", false, "stop anyone's work; needs the admin token")
	return cmd
}

func describeAbort(r client.AbortResult) string {
	if !r.Aborted {
		return "Nothing to stop."
	}
	return "Stopped " + count(len(r.IDs), "message", "messages") + when(r.RunID != "", " and run "+r.RunID) + "."
}
