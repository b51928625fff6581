package redisq

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/locks"
)

//go:embed lua
var luaFiles embed.FS

// luaLoader stands in for the require that Redis lacks. Modules stay loaded
// for as long as their Lua state, unless a call fails and may have left them half way.
const luaLoader = `local sources, modules, unfinished = {}, {}, false
local function require(name)
  local module = modules[name]
  if not module then
    module = sources[name]()
    modules[name] = module
  end
  return module
end
local function serve(keys, argv)
  modules, unfinished = unfinished and {} or modules, true
  local reply = require('main')(keys, argv)
  unfinished = false
  return reply
end
`

// luaLibrary has two functions, because only sends may be refused for lack of memory.
const luaLibrary = `#!lua name=%[1]s
%[2]s
redis.register_function('%[1]s_send', serve)
redis.register_function{ function_name = '%[1]s', callback = serve, flags = { 'allow-oom' } }
`

// A luaProgram is the same code in the two forms that Redis runs. As a function
// library it keeps its modules between calls, which takes a third off the cost of a small one.
type luaProgram struct {
	script, hash      string
	library, function string
}

// program joins every Lua file.
var program = sync.OnceValue(func() luaProgram {
	var source strings.Builder
	source.WriteString(luaLoader)
	define := func(name, body string) { fmt.Fprintf(&source, "sources['%s'] = function()\n%s\nend\n", name, body) }
	define("keys", luaKeys())
	for _, files := range []embed.FS{locks.Lua, luaFiles} {
		// Neither walking nor reading embedded files can fail.
		_ = fs.WalkDir(files, "lua", func(path string, _ fs.DirEntry, _ error) error {
			if name, ok := strings.CutSuffix(strings.TrimPrefix(path, "lua/"), ".lua"); ok {
				body, _ := files.ReadFile(path)
				define(name, string(body))
			}
			return nil
		})
	}
	p := luaProgram{script: source.String() + "return serve(KEYS, ARGV)\n"}
	p.hash = redis.NewScript(p.script).Hash()
	p.function = "laneq_" + p.hash[:12]
	p.library = fmt.Sprintf(luaLibrary, p.function, source.String())
	return p
})
