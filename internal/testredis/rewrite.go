package testredis

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// RewriteScripts returns a client hook that replaces old text with new in all
// Lua code, so that a test can break the queue, or move Redis's clock, from outside.
func RewriteScripts(oldNew ...string) redis.Hook {
	return &rewriter{replacer: strings.NewReplacer(oldNew...)}
}

type rewriter struct {
	replacer *strings.Replacer
	hashes   sync.Map // of each original script -> of its rewrite
}

func (r *rewriter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		switch args := cmd.Args(); cmd.Name() {
		case "function": // FUNCTION LOAD ends with the source
			args[len(args)-1] = r.replacer.Replace(args[len(args)-1].(string))
		case "eval":
			source := args[1].(string)
			rewritten := r.replacer.Replace(source)
			r.hashes.Store(redis.NewScript(source).Hash(), redis.NewScript(rewritten).Hash())
			args[1] = rewritten
		case "evalsha":
			// An unknown hash makes the caller send the source.
			args[1], _ = r.hashes.LoadOrStore(args[1], strings.Repeat("0", 40))
		}
		return next(ctx, cmd)
	}
}

func (*rewriter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*rewriter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
