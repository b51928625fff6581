// Command ingress serves laneq's HTTP API and dashboard, and delivers replies.
package main

import "github.com/laneq/laneq/internal/app"

func main() {
	app.Main("ingress", "Serves laneq's HTTP API and dashboard, and delivers replies. It keeps no state: run any number.", app.Ingress)
}
