package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const laneqModule = "github.com/laneq/laneq"

// A build is the driver and the programs of one version of laneq.
type build struct {
	commit        string       // empty for the working tree
	dir           string       // holds the executables
	buildPrograms func() error // once, and only for the workloads that run them
}

func (b *build) path(program string) string { return filepath.Join(b.dir, program) }

// buildCommit exports a commit to the user's cache, where its steady path lets Go reuse what it has compiled.
func buildCommit(ctx context.Context, revision string) (*build, error) {
	commit, err := command(ctx, "git", "rev-parse", "--verify", "--short", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("-baseline %q is not a commit: %w", revision, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	source := filepath.Join(cache, "laneq-bench", commit)
	if err := os.MkdirAll(source, 0o755); err != nil {
		return nil, err
	}
	archive := source + ".tar"
	defer os.Remove(archive)
	if _, err := command(ctx, "git", "-C", "..", "archive", "--output", archive, commit); err != nil {
		return nil, err
	}
	if _, err := command(ctx, "tar", "-xf", archive, "-C", source); err != nil {
		return nil, err
	}
	return buildSource(ctx, source, commit)
}

// buildSource builds today's driver against the laneq module in source, by way of a copy of go.mod.
func buildSource(ctx context.Context, source, commit string) (*build, error) {
	dir, err := filepath.Abs(filepath.Join(outDir, commit))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	b := &build{commit: commit, dir: dir, buildPrograms: sync.OnceValue(func() error {
		log.Print("  building the programs of ", source)
		_, err := command(ctx, "go", "build", "-C", source, "-o", dir+"/", "./cmd/...")
		return err
	})}
	for _, args := range [][]string{
		{"cp", "go.mod", b.path("driver.mod")},
		{"cp", "go.sum", b.path("driver.sum")},
		{"go", "mod", "edit", "-replace", laneqModule + "=" + source, b.path("driver.mod")},
		{"go", "build", "-mod=mod", "-modfile", b.path("driver.mod"), "-o", b.path("driver"), "./cmd/driver"},
	} {
		if _, err := command(ctx, args[0], args[1:]...); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// command runs a program to its end, and returns what it printed.
func command(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
