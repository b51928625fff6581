package openai_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laneq/laneq/internal/modeltest"
	"github.com/laneq/laneq/modes"
	"github.com/laneq/laneq/redisq"
	"github.com/laneq/laneq/redisq/redisqtest"
	"github.com/laneq/laneq/runtimes/internal/agenttest"
	"github.com/laneq/laneq/runtimes/openai"
)

var (
	chatCount = flag.Int("chats", 40, "how many random chats to play")
	firstSeed = flag.Uint64("chats.seed", 1, "the seed of the first chat; each further one takes the next")
)

// poison is what a chat's filter refuses, if it has one.
const poison = "POISON"

// TestNoRandomChatBreaksItsConversation plays chats in which people and workers cut in during model
// and tool calls. Every chat's server enforces all of [strictRules], and some add trouble of their own.
func TestNoRandomChatBreaksItsConversation(t *testing.T) {
	w := startWorld(t)
	var players sync.WaitGroup
	seeds := make(chan uint64)
	for range 4 {
		players.Go(func() {
			for seed := range seeds {
				w.play(t, seed)
			}
		})
	}
	for i := 0; i < *chatCount && !t.Failed(); i++ {
		seeds <- *firstSeed + uint64(i)
	}
	close(seeds)
	players.Wait()
	t.Log(w.tally)
}

// world is one queue, worker, model server and tool server. Whatever a chat sends them has a tag that names it.
type world struct {
	queue *redisq.Queue
	mu    sync.Mutex
	chats map[string]*chat
	tally map[string]int
}

var chatTag = regexp.MustCompile(`<(chat\d+)\.`)

func (w *world) chatOf(text string) *chat {
	w.mu.Lock()
	defer w.mu.Unlock()
	if match := chatTag.FindStringSubmatch(text); match != nil {
		return w.chats[match[1]]
	}
	return nil
}

func startWorld(t *testing.T) *world {
	w := &world{queue: agenttest.NewStage(t).Queue, chats: map[string]*chat{}, tally: map[string]int{}}
	tools := serveTools(t)
	addTool(tools.mcp, "act", func(ctx context.Context, tag string) (string, error) {
		if c := w.chatOf(tag); c != nil {
			return c.runTool(ctx, tag)
		}
		return "", errors.New("the chat is over")
	})
	model := modeltest.Serve(t, func(call *modeltest.Call) {
		if c := w.chatOf(strings.Join(call.Texts("user"), "")); c != nil {
			c.respond(call)
		}
	})
	runtime, err := openai.New(t.Context(), openai.Config{
		BaseURL: model.URL, Model: "m", SystemPrompt: "Be brief.", RetryBackoff: time.Microsecond, Logger: slog.New(slog.DiscardHandler),
		MCPServers: map[string]openai.MCPServer{"t": {URL: tools.URL, Tools: []string{"act"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runtime.Close)

	// A worker that is killed saves nothing more, like one that is fenced off. Its run starts again, without the wait for a lease.
	redisqtest.Work(t, w.queue, redisq.WorkerConfig{RetryBackoff: time.Millisecond}, func(ctx context.Context, run *redisq.Run) (redisq.Reply, error) {
		life, end := context.WithCancelCause(ctx)
		defer end(nil)
		c := w.chatOf("<" + run.Session + ".")
		c.mu.Lock()
		c.endWorker = end
		c.mu.Unlock()
		reply, err := runtime.Handle(life, run)
		if life.Err() != nil && ctx.Err() == nil {
			return redisq.Reply{}, redisq.Postpone(context.Cause(life), 0)
		}
		return reply, err
	})
	return w
}

func (w *world) play(t *testing.T, seed uint64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := newChat(ctx, w.queue, seed)
	w.mu.Lock()
	w.chats[c.session] = c
	w.mu.Unlock()

	err := c.play()

	c.mu.Lock()
	defer c.mu.Unlock()
	if err = errors.Join(err, c.fault); err != nil {
		t.Errorf("seed %d: %v\n%s", seed, err, strings.Join(c.story, "\n"))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.chats, c.session)
	w.tally["chats"]++
	for _, happening := range c.story {
		kind, _, _ := strings.Cut(happening, ":")
		w.tally[kind]++
	}
}

type chat struct {
	ctx     context.Context
	queue   *redisq.Queue
	session string

	// The server has at most one of these troubles, apart from overflow and filter, which may come together.
	overflow, filter response
	refusesReasoning bool
	passingRefusals  int
	reasons          bool

	mu        sync.Mutex
	random    *rand.Rand
	tags      int
	calm      bool // the model simply answers, and nobody cuts in
	endWorker context.CancelCauseFunc
	sent      []string
	// accepted are the requests that the server accepted, as text.
	accepted []string
	// hidden are the tags that one of them lacked, after an earlier one had them.
	hidden   []string
	toolRuns map[string]int
	cutCalls []string
	story    []string
	fault    error
}

func newChat(ctx context.Context, queue *redisq.Queue, seed uint64) *chat {
	c := &chat{ctx: ctx, queue: queue, session: fmt.Sprint("chat", seed), random: rand.New(rand.NewPCG(seed, 0)), toolRuns: map[string]int{}}
	c.reasons = c.oneIn(2)
	switch c.random.IntN(8) {
	case 0, 1:
		c.overflow = c.pick(overflows)
	case 2, 3:
		c.filter = c.pick(filters)
	case 4:
		c.overflow, c.filter = c.pick(overflows), c.pick(filters)
	case 5:
		c.reasons, c.refusesReasoning = true, true
	case 6:
		c.passingRefusals = 1 + c.random.IntN(4)
	}
	return c
}

func (c *chat) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *chat) pick(from map[string]response) response {
	names := slices.Sorted(maps.Keys(from))
	name := names[c.random.IntN(len(names))]
	c.note("trouble: %s", name)
	return from[name]
}

func (c *chat) note(format string, args ...any) {
	c.story = append(c.story, fmt.Sprintf(format, args...))
}

func (c *chat) newTag() string {
	c.tags++
	return fmt.Sprintf("<%s.%d>", c.session, c.tags)
}

// words returns what may follow a tag: mostly nothing, sometimes much, and sometimes poison.
func (c *chat) words() string {
	switch {
	case c.calm:
	case c.oneIn(8):
		return " " + poison
	case c.oneIn(3):
		return strings.Repeat(" word", c.random.IntN(500))
	}
	return ""
}

func (c *chat) send(mode modes.Mode) {
	tag := c.newTag()
	text := tag + c.words()
	c.note("%s: %.30s (%d bytes)", mode, text, len(text))
	c.sent = append(c.sent, tag)
	_, err := c.queue.Send(c.ctx, redisq.Message{Session: c.session, ID: tag, Text: text, Queue: modes.Settings{Mode: mode}})
	c.fault = errors.Join(c.fault, err)
}

// turn sends a message, and waits for it and for all that were sent meanwhile. It returns their outcomes.
func (c *chat) turn(calm bool) (outcomes []redisq.Status, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := len(c.sent)
	c.calm = calm
	c.send(modes.Followup)
	for i := first; i < len(c.sent) && err == nil; i++ {
		id := c.sent[i]
		c.mu.Unlock()
		var outcome redisq.Status
		outcome, err = c.queue.Wait(c.ctx, c.session, id)
		c.mu.Lock()
		c.note("%s: %s %s", outcome.State, id, outcome.Reason)
		outcomes = append(outcomes, outcome)
	}
	return outcomes, err
}

func (c *chat) play() error {
	var outcomes []redisq.Status
	for left := 1 + c.random.IntN(4); left >= 0; left-- {
		more, err := c.turn(left == 0)
		if err != nil {
			return err
		}
		outcomes = append(outcomes, more...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.check(outcomes)
}

func (c *chat) check(outcomes []redisq.Status) error {
	if plain := outcomes[len(outcomes)-1]; plain.State != redisq.Completed || plain.Reply.Text != "Calm." {
		return fmt.Errorf("the plain message is %s (%s)", plain.State, plain.Reason)
	}
	everything, last := strings.Join(c.accepted, ""), c.accepted[len(c.accepted)-1]
	for _, outcome := range outcomes {
		switch {
		case outcome.State != redisq.Completed:
		case !strings.Contains(everything, outcome.ID):
			return fmt.Errorf("%s completed, and the model never saw it", outcome.ID)
		case c.overflow == nil && !strings.Contains(last, outcome.ID):
			return fmt.Errorf("%s completed, and is gone from %s", outcome.ID, last)
		}
	}
	for tag, runs := range c.toolRuns {
		switch {
		case runs > 1:
			return fmt.Errorf("the call %s ran %d times", tag, runs)
		case slices.Contains(c.cutCalls, tag):
			return fmt.Errorf("the call %s was cut, and ran", tag)
		case c.overflow == nil && c.filter == nil && !strings.Contains(last, tag):
			return fmt.Errorf("the call %s ran, and the model is not told so in %s", tag, last)
		}
	}
	return nil
}

// cutIn may do what people and machines do in the middle of a call. It reports whether that ends the call.
func (c *chat) cutIn() (ends bool) {
	if c.calm || len(c.sent) > 12 {
		return false
	}
	switch c.random.IntN(24) {
	case 0, 1, 2:
		c.send(modes.Steer)
	case 3:
		c.send(modes.Steer)
		c.send(modes.Steer)
	case 4:
		c.send(modes.Collect)
		c.send(modes.Collect)
	case 5:
		c.send(modes.Interrupt)
		return true
	case 6, 7:
		c.note("stop")
		_, err := c.queue.Send(c.ctx, redisq.Message{Session: c.session, Text: "/stop"})
		c.fault = errors.Join(c.fault, err)
		return true
	case 8:
		c.note("kill")
		c.endWorker(redisq.ErrFenced)
		return true
	case 9:
		c.note("shutdown")
		c.endWorker(redisq.ErrShutdown)
		return true
	}
	return false
}

func (c *chat) runTool(ctx context.Context, tag string) (string, error) {
	c.mu.Lock()
	c.note("tool: %s", tag)
	c.toolRuns[tag]++
	hangs := c.cutIn() && c.oneIn(2)
	result, fails := c.words(), c.oneIn(5)
	c.mu.Unlock()
	if hangs {
		<-ctx.Done()
	}
	if fails {
		return "", errors.New("it broke")
	}
	return result, nil
}

func (c *chat) respond(call *modeltest.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = errors.Join(c.fault, checkStrictly(call.Request), c.checkResults(call.Request))
	// Half of the calls that are ended hang, and the others race with their end.
	if c.cutIn() && c.oneIn(2) {
		return
	}
	if refuse := c.objection(string(call.Body)); refuse != nil {
		c.note("refusal: of %d bytes", len(call.Body))
		refuse(call)
		return
	}
	restores := c.accept(fmt.Sprint(call.Messages))
	if c.reasons {
		call.Think("Hmm.")
	}
	if c.calm {
		call.Answer("Calm.")
		return
	}
	c.improvise(call, restores && c.overflow == nil)
}

var anyTag = regexp.MustCompile(`<chat\d+\.\d+>`)

// accept notes a request, and reports whether it brings back something that was hidden.
func (c *chat) accept(request string) (restores bool) {
	if len(c.accepted) > 0 {
		for _, tag := range anyTag.FindAllString(c.accepted[len(c.accepted)-1], -1) {
			if !strings.Contains(request, tag) {
				c.hidden = append(c.hidden, tag)
			}
		}
	}
	c.accepted = append(c.accepted, request)
	return slices.ContainsFunc(c.hidden, func(tag string) bool { return strings.Contains(request, tag) })
}

// checkResults makes sure that the model is never told that a call which ran has not.
func (c *chat) checkResults(request modeltest.Request) error {
	arguments := map[string]string{}
	for _, m := range request.Messages {
		for _, call := range m.ToolCalls {
			arguments[call.ID] = call.Function.Arguments
		}
		for tag := range c.toolRuns {
			if strings.Contains(arguments[m.ToolCallID], tag) && strings.Contains(string(m.Content), "has not taken effect") {
				return fmt.Errorf("the call %s ran, and the model is told %q", tag, m.Content)
			}
		}
	}
	return nil
}

func (c *chat) objection(body string) response {
	switch {
	case c.overflow != nil && len(body) > 4000:
		return c.overflow
	case c.filter != nil && strings.Contains(body, poison):
		return c.filter
	case c.refusesReasoning && strings.Contains(body, "reasoning_content"):
		return status(422, "Extra inputs are not permitted")
	case c.passingRefusals > 0 && len(c.accepted) > 1 && !c.calm:
		c.passingRefusals--
		return status(400, "Please try again")
	}
	return nil
}

// improvise spares a request that restores the conversation. A server that failed each of those and answered
// the shorter ones would be one with a full context, of which the check expects no whole conversation.
func (c *chat) improvise(call *modeltest.Call, spare bool) {
	if c.oneIn(3) {
		call.Write("Well," + c.words())
		if c.cutIn() && c.oneIn(2) {
			return
		}
	}
	roll := c.random.IntN(20)
	for spare && roll >= 6 && roll <= 10 {
		roll = c.random.IntN(20)
	}
	switch {
	case roll < 6:
		c.note("batch")
		var batch []modeltest.Function
		for range 1 + c.random.IntN(3) {
			batch = append(batch, use("t__act", c.newTag()))
		}
		call.UseTools(batch...)
	case roll == 6:
		c.note("blank")
		call.Answer("\n\n")
	case roll == 7:
		c.note("cut")
		c.cutCalls = append(c.cutCalls, c.newTag())
		call.WriteTools(use("t__act", c.cutCalls[len(c.cutCalls)-1]))
		call.Finish("length")
	case roll == 8:
		c.note("filtered")
		call.Finish("content_filter")
	case roll == 9:
		c.note("error")
		call.Finish("error")
	case roll == 10:
		c.note("broken")
		call.Cut()
	default:
		c.note("answer")
		call.Answer("Done." + c.words())
	}
}
