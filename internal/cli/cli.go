// Package cli is the laneq command. Apart from dev and doctor, each command is a client of the HTTP API.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laneq/laneq/internal/app"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/config"
)

// patience bounds a command that has nothing to wait for but the ingress.
const patience = time.Minute

const exitFailed, exitInterrupted = 1, 130

// cli is what the commands share.
type cli struct {
	printer
	api *client.Client
}

// Main runs the command line in os.Args and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	c := &cli{stdout: os.Stdout, stderr: os.Stderr}
	err := c.root().ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return exitInterrupted
	}
	c.remark("laneq: " + explain(err))
	return exitFailed
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "laneq",
		Short:         "Run, talk to and operate a laneq queue",
		Long:          "Run, talk to and operate a laneq queue. Start with \"laneq dev\"." + variables(config.ClientEnv{}),
		Version:       app.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	root.SetVersionTemplate("laneq {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			err = fmt.Errorf("%w (put -- before an argument that starts with a dash)", err)
		}
		return usageError(cmd, err)
	})
	root.AddCommand(c.versionCommand())
	addGroup(root, "Run a queue:", c.devCommand(), c.doctorCommand())
	addGroup(root, "Talk to a session:", c.chatCommand(), c.sendCommand(), c.abortCommand(), c.tailCommand())
	addGroup(root, "Operate the fleet:", c.sessionsCommand(), c.lanesCommand(), c.workersCommand(),
		c.tasksCommand(), c.deadCommand(), c.outboxCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		if !strings.Contains(cmd.Long, variablesHeading) {
			cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + variables(config.ClientEnv{})
		}
		root.AddCommand(cmd)
	}
}

type action func(ctx context.Context, args []string) error

// lasting runs an action against the ingress for as long as it takes.
func (c *cli) lasting(act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := connect()
		if err != nil {
			return err
		}
		defer api.Close()
		c.api = api
		return act(cmd.Context(), args)
	}
}

// prompt runs an action that the ingress should answer at once.
func (c *cli) prompt(act action) func(*cobra.Command, []string) error {
	return c.lasting(func(ctx context.Context, args []string) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return act(ctx, args)
	})
}

// anyText, as the most arguments, makes all but the first free text.
const anyText = math.MaxInt

// takes accepts from least to most arguments, and otherwise shows the command's usage.
func takes(least, most int) cobra.PositionalArgs {
	named := most
	if most == anyText {
		named = 1
	}
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, errors.New("an argument is missing"))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		case slices.Contains(args[:min(len(args), named)], ""):
			// A script's unset variable must not turn one message into the whole session.
			return usageError(cmd, errors.New("an argument is empty"))
		}
		return nil
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun \"%s --help\" for more", err, cmd.UseLine(), cmd.CommandPath())
}

// explain adds what to do about the errors that a newcomer meets first.
func explain(err error) string {
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == client.CodeUnauthorized {
		return err.Error() + "\nSet LANEQ_TOKEN or LANEQ_ADMIN_TOKEN to one of the ingress's tokens."
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("no answer from the ingress: %v\nStart one with \"laneq dev\", or set LANEQ_URL.", failure.Err)
	}
	return err.Error()
}
