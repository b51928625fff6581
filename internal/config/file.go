package config

import (
	"errors"
	"io/fs"
	"regexp"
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
	// Unfollowed is to be named at start-up.
	Unfollowed []UnfollowedKey

	// missing holds the errors of the sections that lack a variable or a file. See [File.Require].
	missing map[string]error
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
	if err := file.sortMistakes(doc.mistakes); err != nil {
		return File{}, err
	}
	file.Unfollowed = unfollowed(doc.foreign(), doc.read)
	return file, nil
}

// optionalSection matches the parts of a file that only some processes use.
var optionalSection = regexp.MustCompile(`^laneq\.(destinations|runtimes\.\w+)`)

// sortMistakes keeps those that matter only to a process that uses their section, and returns the others.
func (f *File) sortMistakes(mistakes []mistake) (fatal error) {
	for _, m := range mistakes {
		section := optionalSection.FindString(m.path)
		if absent := errors.Is(m.error, errUnset) || errors.Is(m.error, fs.ErrNotExist); !absent || section == "" {
			fatal = errors.Join(fatal, m.error)
			continue
		}
		if f.missing == nil {
			f.missing = map[string]error{}
		}
		f.missing[section] = errors.Join(f.missing[section], m.error)
	}
	return fatal
}

// Require names the variables and included files that a section lacks in this process. A process
// calls it for "laneq.destinations" or "laneq.runtimes.NAME" before it uses that section.
func (f File) Require(section string) error { return f.missing[section] }
