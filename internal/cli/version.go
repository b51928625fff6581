package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/laneq/laneq/internal/app"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			build := map[string]string{"version": app.Version(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			return c.result(build, words(" ", "laneq", build["version"], build["go"], build["platform"]))
		},
	}
}
