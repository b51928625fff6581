package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

func chatInPipe(ctx context.Context, talk *conversation, out *printer, input io.Reader) error {
	talking, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	talk.screen = &pipeScreen{out: out, fail: fail}

	requests := make(chan request)
	go func() {
		if err := readLines(talking, input, requests); err != nil {
			fail(err)
			return
		}
		close(requests)
	}()
	err := talk.run(talking, requests)
	talk.screen.endReply()
	if ctx.Err() != nil {
		talk.stop(context.WithoutCancel(ctx))
	}
	if err != nil {
		return err
	}
	return talk.outcome()
}

func readLines(ctx context.Context, input io.Reader, requests chan<- request) error {
	lines := bufio.NewScanner(decoded(input))
	lines.Buffer(nil, maxInput)
	for lines.Scan() {
		select {
		case requests <- request{line: lines.Text()}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading a line of at most %d MiB: %w", maxInput>>20, err)
	}
	return nil
}

// pipeScreen prints the replies as the result, and the rest as remarks.
type pipeScreen struct {
	out     *printer
	fail    func(error)
	midLine bool
	held    []string // notes that would break into a line of the reply
}

func (s *pipeScreen) said(string)   {}
func (s *pipeScreen) status(string) {}

func (s *pipeScreen) reply(text string) {
	if err := s.out.write(text); err != nil {
		s.fail(err)
	}
	s.midLine = !strings.HasSuffix(text, "\n")
	s.flush()
}

func (s *pipeScreen) endReply() {
	if s.midLine {
		s.reply("\n")
	}
}

func (s *pipeScreen) note(line string) {
	s.held = append(s.held, line)
	s.flush()
}

func (s *pipeScreen) flush() {
	if s.midLine {
		return
	}
	for _, line := range s.held {
		s.out.remark("· " + line)
	}
	s.held = nil
}
