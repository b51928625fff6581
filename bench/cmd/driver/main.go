// Command driver runs one Go queue for the benchmark. Its argument is a driver.Options, as JSON.
package main

import (
	"context"
	"log"
	"os"

	"github.com/laneq/laneq/bench/driver"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("driver: the benchmark starts this program: run make bench")
	}
	if err := driver.Serve(context.Background(), os.Args[1]); err != nil {
		log.Fatal("driver: ", err)
	}
}
