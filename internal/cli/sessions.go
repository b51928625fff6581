package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

var sessionColumns = columns[client.Session]{
	none:   "No sessions.",
	header: "SESSION PHASE FOR LANE WAITING WORKER DIAGNOSTIC",
	row: func(s client.Session) []string {
		var run client.Run
		if s.ActiveRun != nil {
			run = *s.ActiveRun
		}
		return []string{s.Session, s.Phase, inPhase(s), s.Lane, strconv.Itoa(s.WaitingCount), run.Worker, run.Diagnostic}
	},
}

var waitingColumns = columns[client.Waiting]{
	header: "WAITING MODE SENDER TEXT",
	row: func(w client.Waiting) []string {
		return []string{w.ID, w.Mode + when(w.Summarized, " (summarized)"), string(w.Input.Sender), brief(w.Input.Text)}
	},
}

func (c *cli) sessionsCommand() *cobra.Command {
	var query client.SessionQuery
	cmd := listCommand(c, "sessions", "List, show or delete sessions", sessionColumns,
		func(ctx context.Context, page client.PageRequest) (client.Page[client.Session], error) {
			query.PageRequest = page
			found, err := c.api.Sessions(ctx, query)
			slices.SortFunc(found.Items, func(a, b client.Session) int { return cmp.Compare(a.Session, b.Session) })
			return found, err
		})
	choiceFlag(cmd, &query.Phase, "phase", "only in this phase", "idle", "debounce", "retry", "ready", "running")
	laneFlag(cmd, &query.Lane, "only in this lane")
	cmd.Flags().BoolVar(&query.Busy, "busy", false, "only those that are not idle")
	cmd.Flags().StringVar(&query.Tenant, "tenant", "", "only of this tenant")
	cmd.Flags().StringVar(&query.Prefix, "prefix", "", "only keys that start with this")
	cmd.AddCommand(&cobra.Command{
		Use:               "show SESSION [ID]",
		Short:             "Show a session's run, settings and waiting messages, or one message",
		Args:              takes(1, 2),
		ValidArgsFunction: completeSession,
		RunE:              c.prompt(c.showSession),
	}, &cobra.Command{
		Use:               "delete SESSION",
		Short:             "Erase a session: its messages, events, conversation, dead letters and outbox entries",
		Args:              takes(1, 1),
		ValidArgsFunction: completeSession,
		RunE: c.prompt(func(ctx context.Context, args []string) error {
			if err := c.api.DeleteSession(ctx, args[0]); err != nil {
				return err
			}
			return c.result(map[string]string{"deleted": args[0]}, "Deleted "+oneLine(args[0])+".")
		}),
	})
	return cmd
}

func (c *cli) showSession(ctx context.Context, args []string) error {
	if len(args) == 2 {
		return c.showMessage(ctx, args[0], args[1])
	}
	s, err := c.api.Session(ctx, args[0])
	if err != nil {
		return err
	}
	rows := [][]string{
		{"Session", s.Session},
		{"Phase", words(" for ", s.Phase, inPhase(s))},
		{"Lane", s.Lane},
		{"Settings", describeSettings(s.Settings)},
	}
	if r := s.ActiveRun; r != nil {
		rows = append(rows,
			[]string{"Run", words(", ", r.RunID, "attempt "+strconv.Itoa(r.Attempt), when(r.Stopping != "", "stopping: "+r.Stopping), r.Diagnostic)},
			[]string{"Worker", r.Worker},
			[]string{"Messages", words(" ", r.MessageIDs...)})
	}
	unlisted := s.WaitingCount - len(s.Waiting)
	return c.result(s, words("\n\n", table(rows), waitingColumns.format(s.Waiting...), when(unlisted > 0, fmt.Sprintf("and %d more", unlisted))))
}

func (c *cli) showMessage(ctx context.Context, session, id string) error {
	m, err := c.api.Lookup(ctx, session, id, 0)
	if err != nil {
		return err
	}
	var reply string
	if m.Reply != nil {
		reply = m.Reply.Text
	}
	return c.result(m, words("\n\n", messageColumns.format(m), m.Reason, reply, when(isSilent(m.Reply), silence)))
}

func inPhase(s client.Session) string {
	return when(!s.Since.IsZero(), span(s.Now.Sub(s.Since)))
}

func describeSettings(s client.Settings) string {
	var debounce string
	if s.DebounceMS != nil {
		debounce = fmt.Sprintf("debounce %dms", *s.DebounceMS)
	}
	return words(", ", s.Mode, debounce, "cap "+strconv.Itoa(s.Cap), "drop "+s.Drop)
}
