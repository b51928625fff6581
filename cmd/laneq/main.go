// Command laneq runs a queue for development, and talks to and operates a fleet.
package main

import (
	"os"

	"github.com/laneq/laneq/internal/cli"
)

func main() { os.Exit(cli.Main()) }
