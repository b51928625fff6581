package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/laneq/laneq/internal/client"
)

func (c *cli) chatCommand() *cobra.Command {
	var template client.Input
	cmd := &cobra.Command{
		Use:   "chat [SESSION]",
		Short: "Chat with the agent, and steer it while it answers",
		Long: `Chat in a session ("demo" by default). Replies stream in while you keep typing.
Esc or Ctrl-C stops the session's work. Ctrl-D, or Ctrl-C when it is idle, leaves.
Commands work as in any chat: /queue collect, /steer TEXT, /stop.

From a pipe, each line is sent as soon as it is read. Replies go to standard output and notes
to standard error. It ends when every message has, and fails unless all completed.`,
		Example:           "  laneq chat\n  printf 'plan a week in Lisbon\\nmake it Porto\\n' | laneq chat",
		Args:              takes(0, 1),
		ValidArgsFunction: completeSession,
		RunE: c.lasting(func(ctx context.Context, args []string) error {
			if c.json {
				return errors.New(`chat has no JSON form: use "laneq send --json" and "laneq tail --json"`)
			}
			talk := &conversation{api: c.api, session: append(args, "demo")[0], template: template}
			if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
				return chatInTerminal(ctx, talk)
			}
			return chatInPipe(ctx, talk, &c.printer, os.Stdin)
		}),
	}
	messageFlags(cmd, &template)
	return cmd
}
