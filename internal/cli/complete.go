package cli

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/client"
)

// completeSession completes a first argument with the fleet's session keys.
var completeSession = firstArgument(fromIngress(func(ctx context.Context, api *client.Client, prefix string) (keys []string) {
	page, _ := api.Sessions(ctx, client.SessionQuery{Prefix: prefix})
	for _, s := range page.Items {
		keys = append(keys, s.Session)
	}
	return keys
}))

// completeLane completes the name of a lane.
var completeLane = fromIngress(func(ctx context.Context, api *client.Client, _ string) (names []string) {
	lanes, _ := api.Lanes(ctx)
	for _, l := range lanes {
		names = append(names, l.Lane)
	}
	return names
})

// fromIngress asks the ingress for candidates. A shell has no place for errors, so a failure offers none.
func fromIngress(find func(ctx context.Context, api *client.Client, prefix string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		api, err := connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer api.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		return slices.DeleteFunc(find(ctx, api, prefix), func(name string) bool { return !plainWord.MatchString(name) }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

// plainWord matches what means nothing to a shell. Chat users choose part of a session's key,
// and completion scripts expand the words that they are given.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_:./@+-]*$`)

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

// laneFlag adds a --lane flag that completes.
func laneFlag(cmd *cobra.Command, value *string, usage string) {
	cmd.Flags().StringVar(value, "lane", "", usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("lane", completeLane))
}

// choiceFlag adds a flag whose choices are listed in its help and completed. The ingress checks the value.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, choices ...string) {
	cmd.Flags().StringVar(value, name, "", usage+": "+words(", ", choices...))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}
