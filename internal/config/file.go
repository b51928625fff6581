package config

import (
	"errors"
	"time"

	"github.com/laneq/laneq/redisq"
)

// File is the config file's content. A zero field leaves the default to the package that uses it.
type File struct {
	Queue       redisq.Config
	Worker      redisq.WorkerConfig
	Diagnostics Diagnostics
	// Destinations are the names that a message's deliver field may use for webhooks.
	Destinations map[string]Destination
	Runtimes     Runtimes
}

// Diagnostics sets the watchdog's thresholds.
type Diagnostics struct {
	Disabled              bool
	WarnAfter, AbortAfter time.Duration
}

// Destination is a webhook that receives outcomes.
type Destination struct {
	URL string
	// Secrets sign each request; there are several during a rotation.
	Secrets  []string
	Delivery redisq.DeliveryConfig
}

// Load reads a config file. With an empty path it gives the zero File, with which a process leaves
// the fleet's lanes and retention as they are. The error names the file and key of every mistake.
func Load(path string) (File, error) {
	if path == "" {
		return File{}, nil
	}
	doc, err := openDocument(path)
	if err != nil {
		return File{}, err
	}
	var file File
	file.readOpenClawKeys(doc.root)
	file.readOwnKeys(doc.root.key("laneq"))
	if err := errors.Join(doc.mistakes...); err != nil {
		return File{}, err
	}
	return file, nil
}
