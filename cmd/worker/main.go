// Command worker runs laneq's turns with the chosen runtime.
package main

import "github.com/laneq/laneq/internal/app"

func main() {
	app.Main("worker", "Runs laneq's turns with the chosen runtime. Run any number.", app.Worker)
}
