package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// library has two functions, because only sends may be refused for lack of memory.
const library = `#!lua name=%[1]s
%[2]s
redis.register_function('%[1]s_send', serve)
redis.register_function{ function_name = '%[1]s', callback = serve, flags = { 'allow-oom' } }
`

// A Program is the same Lua in the two forms that Redis runs. As a function
// library it is set up only once, which halves the cost of a small call.
type Program struct{ script, hash, library, function, sendFunction string }

// NewProgram takes Lua that defines the local function serve(keys, argv).
func NewProgram(source string) Program {
	p := Program{script: source + "return serve(KEYS, ARGV)\n"}
	p.hash = redis.NewScript(p.script).Hash()
	p.function = "laneq_" + p.hash[:12]
	p.sendFunction, p.library = p.function+"_send", fmt.Sprintf(library, p.function, source)
	return p
}

// Eval runs a program, and loads it if the server lacks it. The first two of the words are its to fill in, and the third counts the keys.
func (c *Conn) Eval(ctx context.Context, p Program, words []any, replicated, sends bool) ([]any, error) {
	reply, err := c.eval(ctx, p, sends, func(command, what string) ([]any, error) {
		words[0], words[1] = command, what
		return c.roundTrip(ctx, words, replicated)
	})
	if errors.Is(err, redis.ErrClosed) {
		return nil, ErrClosed
	}
	if err != nil {
		c.suspect(ctx)
	}
	return reply, err
}

func (c *Conn) eval(ctx context.Context, p Program, sends bool, run func(command, what string) ([]any, error)) ([]any, error) {
	if !c.scriptsOnly.Load() {
		function := p.function
		if sends {
			function = p.sendFunction
		}
		reply, err := run("fcall", function)
		if redis.HasErrorPrefix(err, "Function not found") {
			if err = c.load(ctx, p); err == nil {
				reply, err = run("fcall", function)
			} else if redis.IsOOMError(err) {
				return run("eval", p.script)
			}
		}
		if !redis.HasErrorPrefix(err, "unknown command") && !redis.IsPermissionError(err) {
			return reply, err
		}
		c.scriptsOnly.Store(true)
	}
	reply, err := run("evalsha", p.hash)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		return run("eval", p.script)
	}
	return reply, err
}

func (c *Conn) load(ctx context.Context, p Program) error {
	master, err := c.master(ctx)
	if err != nil {
		return err
	}
	return master.FunctionLoadReplace(ctx, p.library).Err()
}
