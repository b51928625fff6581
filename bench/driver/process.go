package driver

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// Process is the harness's end of a running driver.
type Process struct {
	queue string
	cmd   *exec.Cmd
	in    io.WriteCloser
	out   *jsontext.Decoder
}

// Start runs a driver: goDriver for a Go queue, else Node. It dies with ctx.
func Start(ctx context.Context, goDriver string, options Options) (*Process, error) {
	argument, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "node", "peers/driver.js", string(argument))
	if queues[options.Queue] != nil {
		cmd = exec.CommandContext(ctx, goDriver, string(argument))
	}
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &Process{queue: options.Queue, cmd: cmd, in: in, out: jsontext.NewDecoder(out)}, cmd.Start()
}

// Ask sends a request and waits for its answer.
func (p *Process) Ask(request Request) (response Response, err error) {
	if err = json.MarshalEncode(jsontext.NewEncoder(p.in), request); err == nil {
		err = json.UnmarshalDecode(p.out, &response)
	}
	if err != nil {
		return response, fmt.Errorf("the %s driver did not answer %q: %w", p.queue, request.Op, err)
	}
	return response, nil
}

// Stop ends the process and waits for it. Any failure has already shown in Ask.
func (p *Process) Stop() {
	_ = p.in.Close()
	_ = p.cmd.Wait()
}
