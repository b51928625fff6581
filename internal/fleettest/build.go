package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const commands = "github.com/laneq/laneq/cmd/"

var builds sync.Map // program name -> func() (string, error)

// Binary returns the path of cmd/<program>, built once per test binary.
func Binary(t testing.TB, program string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(program, sync.OnceValues(func() (string, error) { return build(program) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build puts the program beside the test binary, in a directory that go test removes.
func build(program string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "fleettest", program)
	if _, err := goCommand("build", "-buildvcs=false", "-ldflags=-w", "-o", path, commands+program); err != nil {
		return "", err
	}
	return path, dependOnSources(program)
}

// dependOnSources opens the program's source directories, which is how go test
// learns that a cached result does not outlive a change to them.
func dependOnSources(program string) error {
	dirs, err := goCommand("list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", commands+program)
	if err != nil {
		return err
	}
	for dir := range strings.Lines(dirs) {
		if _, err := os.ReadDir(strings.TrimSpace(dir)); err != nil {
			return err
		}
	}
	return nil
}

// The package directory, noted before any test can change to another.
var startDir, _ = os.Getwd()

func goCommand(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = startDir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
