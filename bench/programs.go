package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/laneq/laneq/internal/client"
)

// programsConfig gives the programs the settings of driver.Followup.
const programsConfig = `{
  messages: { queue: { mode: "followup", debounceMs: 0, cap: 10000 } },
  agents: { defaults: { maxConcurrent: %d } },
  laneq: { %s },
}`

// programs are an ingress and, once asked for, an echo worker: the real binaries, as they are deployed.
type programs struct {
	url     string
	api     *client.Client
	build   *build
	env     []string
	running []*exec.Cmd
}

// startIngress takes what to put under the config file's laneq key.
func (b *bench) startIngress(ctx context.Context, from *build, ownConfig string) (_ *programs, err error) {
	config := filepath.Join(outDir, "config.json5")
	if err := os.WriteFile(config, fmt.Appendf(nil, programsConfig, concurrency, ownConfig), 0o644); err != nil {
		return nil, err
	}
	p := &programs{build: from, env: []string{"LANEQ_REDIS_URL=redis://" + b.redis[0].addr, "LANEQ_CONFIG=" + config}}
	if p.url, err = p.start(ctx, "ingress"); err != nil {
		p.stop()
		return nil, err
	}
	p.api = client.New(p.url, "")
	return p, nil
}

func (p *programs) startWorker(ctx context.Context) error {
	_, err := p.start(ctx, "worker", "LANEQ_RUNTIME=echo", "LANEQ_ECHO_DELAY=0s")
	return err
}

// start runs a program, with its log in a file, until it listens.
func (p *programs) start(ctx context.Context, name string, env ...string) (url string, err error) {
	addr, err := freeAddress()
	if err != nil {
		return "", err
	}
	logFile, err := os.Create(p.build.path(name + ".log"))
	if err != nil {
		return "", err
	}
	defer logFile.Close()
	cmd := exec.CommandContext(ctx, p.build.path(name))
	cmd.Env = append(append(env, "LANEQ_LISTEN="+addr), p.env...)
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return "", err
	}
	p.running = append(p.running, cmd)
	if err := awaitListener(ctx, addr); err != nil {
		return "", fmt.Errorf("%s did not start, see %s: %w", name, logFile.Name(), err)
	}
	return "http://" + addr, nil
}

// stop returns the CPU time that the programs used. A second call does nothing.
func (p *programs) stop() (cpu time.Duration) {
	if p.api != nil {
		p.api.Close()
	}
	for _, cmd := range p.running {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	p.api, p.running = nil, nil
	return cpu
}
