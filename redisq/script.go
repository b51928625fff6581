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

// luaRequire stands in for the require that Redis lacks. A call runs only the modules that it asks for.
const luaRequire = `local redis, string, sources, modules = redis, string, {}, {}
local function require(name)
  local module = modules[name]
  if not module then
    module = sources[name]()
    modules[name] = module
  end
  return module
end
`

type luaScript struct{ source, hash string }

// script joins every Lua file into the one script that the queue runs.
var script = sync.OnceValue(func() luaScript {
	var source strings.Builder
	source.WriteString(luaRequire)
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
	source.WriteString("return require('main')\n")
	return luaScript{source.String(), redis.NewScript(source.String()).Hash()}
})
