package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/laneq/laneq/bench/driver"
	"github.com/laneq/laneq/internal/client"
)

// programsConfig gives the programs the settings of driver.Followup.
const programsConfig = `{
  messages: { queue: { mode: "followup", debounceMs: 0, cap: 10000 } },
  agents: { defaults: { maxConcurrent: %d } },
  laneq: { %s },
}`

func buildPrograms(ctx context.Context) error {
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", filepath.Join("bench", outDir)+"/", "./cmd/...")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building laneq's programs: %w\n%s", err, output)
	}
	return nil
}

// programs are an ingress and, once asked for, an echo worker: the real binaries, as they are deployed.
type programs struct {
	url     string
	api     *client.Client
	q       *driver.Laneq // for checking their work
	env     []string
	running []*exec.Cmd
}

// startIngress takes what to put under the config file's laneq key.
func (b *bench) startIngress(ctx context.Context, ownConfig string) (_ *programs, err error) {
	config := filepath.Join(outDir, "config.json5")
	if err := os.WriteFile(config, fmt.Appendf(nil, programsConfig, concurrency, ownConfig), 0o644); err != nil {
		return nil, err
	}
	p := &programs{env: []string{"LANEQ_REDIS_URL=redis://" + b.redis[0].addr, "LANEQ_CONFIG=" + config}}
	if p.url, err = p.start(ctx, "ingress"); err == nil {
		p.api = client.New(p.url, "")
		p.q, err = b.open(ctx)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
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
	logFile, err := os.Create(filepath.Join(outDir, name+".log"))
	if err != nil {
		return "", err
	}
	defer logFile.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(outDir, name))
	cmd.Env = append(append(env, "LANEQ_LISTEN="+addr), p.env...)
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return "", err
	}
	p.running = append(p.running, cmd)
	if err := awaitListener(ctx, addr); err != nil {
		return "", fmt.Errorf("%s did not start, see bench/%s: %w", name, logFile.Name(), err)
	}
	return "http://" + addr, nil
}

func (p *programs) stop() {
	if p.q != nil {
		p.api.Close()
		p.q.Close()
	}
	for _, cmd := range p.running {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}
}
