package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/config"
)

var messageColumns = columns[client.Message]{
	header: "SESSION ID STATE MODE",
	row: func(m client.Message) []string {
		return []string{m.Session, m.ID, m.State + when(m.Duplicate, " (duplicate)"), m.Mode}
	},
}

func (c *cli) sendCommand() *cobra.Command {
	var in client.Input
	cmd := &cobra.Command{
		Use:   "send SESSION TEXT...",
		Short: "Send a message, or a command such as /queue",
		Long: "Send a message, or a command such as /queue. A TEXT of - is read from standard input.\n" +
			"With --wait it prints the reply, and fails unless the message completed.",
		Example: `  laneq send demo "plan a week in Lisbon" --wait
  laneq send demo "start over" --mode interrupt
  laneq send demo - < prompt.txt`,
		Args:              takes(2, anyText),
		ValidArgsFunction: completeSession,
	}
	wait := cmd.Flags().BoolP("wait", "w", false, "wait for the final state and print the reply")
	messageFlags(cmd, &in)
	gatewayFlags(cmd, &in)
	cmd.RunE = c.lasting(func(ctx context.Context, args []string) (err error) {
		if in.Text = strings.Join(args[1:], " "); in.Text == "-" {
			if in.Text, err = readText(os.Stdin); err != nil {
				return err
			}
		}
		return c.send(ctx, args[0], in, *wait)
	})
	return cmd
}

// gatewayFlags adds the fields that a script needs and a person in a chat does not.
func gatewayFlags(cmd *cobra.Command, in *client.Input) {
	choiceFlag(cmd, &in.Queue.Drop, "drop", "what gives way past the cap", "summarize", "old", "new")
	choiceFlag(cmd, &in.OnLost, "on-lost", "if the worker dies", "retry", "fail")
	flags := cmd.Flags()
	flags.StringVar((*string)(&in.ID), "id", "", "the message's id; sending it again changes nothing")
	flags.StringVar((*string)(&in.Scope), "scope", "", "the permissions label; different scopes never share a turn")
	flags.StringVar((*string)(&in.Account), "account", "", "the account of the reply's route")
	flags.StringVar((*string)(&in.To), "to", "", "the recipient of the reply's route")
	flags.StringVar((*string)(&in.Thread), "thread", "", "the thread of the reply's route")
	flags.StringVar(&in.Deliver, "deliver", "", "the destination whose outbox gets the outcome")
	flags.IntVar(&in.Queue.Cap, "cap", 0, "the most messages that may wait")
	flags.BoolVar(&in.IfIdle, "if-idle", false, "fail unless the session is idle")
	flags.Func("data", "any `JSON` to pass on to the agent", func(s string) error {
		return json.Unmarshal([]byte(s), &in.Data)
	})
	flags.Func("timeout", "the longest `duration` of the run, such as 90s", func(s string) error {
		d, err := config.ParseDuration(s)
		in.TimeoutMS = d.Milliseconds()
		return err
	})
}

func (c *cli) send(ctx context.Context, session string, in client.Input, wait bool) error {
	receipt, err := submit(ctx, c.api, session, in)
	if receipt.Unserved {
		c.remark(unserved(in))
	}
	switch {
	case err != nil:
		return err
	case receipt.Answer != nil:
		if err := c.result(receipt, receipt.Answer.Reply); err != nil || receipt.Answer.OK {
			return err
		}
		return fmt.Errorf("/%s was refused", receipt.Answer.Command)
	case !wait:
		return c.result(receipt, messageColumns.format(receipt.Message))
	}
	message, err := c.api.Wait(ctx, session, receipt.ID)
	if err != nil {
		return fmt.Errorf("message %s was accepted, but waiting for it failed: %w", receipt.ID, err)
	}
	return c.outcome(message)
}

func submit(ctx context.Context, api *client.Client, session string, in client.Input) (client.Receipt, error) {
	if !utf8.ValidString(in.Text) {
		return client.Receipt{}, errors.New("the text is not UTF-8")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return api.Send(ctx, session, in, 0)
}

// outcome prints a final message's reply, and returns an error unless it completed.
func (c *cli) outcome(m client.Message) error {
	var reply string
	if m.Reply != nil {
		reply = m.Reply.Text
	}
	if reply != "" || c.json {
		if err := c.result(m, strings.TrimSuffix(reply, "\n")); err != nil {
			return err
		}
	}
	if isSilent(m.Reply) && !c.json {
		c.remark(silence)
	}
	if m.State != "completed" {
		return errors.New(words(": ", "message "+m.ID+" ended as "+m.State, m.Reason))
	}
	return nil
}

func unserved(in client.Input) string {
	return fmt.Sprintf("no worker serves the lane %q, so the message waits and holds up its session", cmp.Or(in.Lane, "main"))
}

const silence = "the agent chose not to reply"

func isSilent(r *client.Reply) bool { return r != nil && r.Silent }

func readText(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(decoded(r), maxInput+1))
	if len(text) > maxInput {
		return "", fmt.Errorf("the input is over %d MiB", maxInput>>20)
	}
	return strings.TrimRight(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), err
}
