package app

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/laneq/laneq/internal/config"
)

// version is stamped with -ldflags -X.
var version string

// Version is the stamped version, or else the module's.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// A server's live heap is so small that under load it would be collected many
// times a second. Untouched ballast spaces the collections out and, unlike a
// higher GOGC, costs no more when the heap is large.
const ballastBytes = 32 << 20

// Main is the main function of a server whose settings are the variables in Env.
// The first SIGINT or SIGTERM ends run's context; a second ends the process.
func Main[Env any](name, about string, run func(context.Context, Env) error) {
	var env Env
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	showVersion := flags.Bool("version", false, "")
	flags.Usage = func() {
		fmt.Printf("%s\n\nUsage: %s [--help] [--version]\n\nEnvironment:\n%s", about, name, config.EnvHelp(env))
	}
	_ = flags.Parse(os.Args[1:]) // exits on an error
	if flags.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "%s takes no arguments: --help lists its variables\n", name)
		os.Exit(2)
	}
	if *showVersion {
		fmt.Println(name, Version())
		return
	}

	defer runtime.KeepAlive(make([]byte, ballastBytes))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	err := config.ParseEnv(&env)
	if err == nil {
		err = run(ctx, env)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}
