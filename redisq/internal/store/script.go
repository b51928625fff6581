package store

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/laneq/laneq/locks"
	"github.com/laneq/laneq/redisq/internal/transport"
)

//go:embed lua
var luaFiles embed.FS

// loader stands in for the require that Redis lacks. Files stay loaded for as long as
// their Lua state, unless a call fails and may have left them half way.
const loader = `end
function require(file)
  modules[file] = modules[file] or load_file(file)
  return modules[file]
end
local function serve(keys, argv)
  if unfinished then
    modules = {}
  end
  unfinished = true
  local reply = require('main')(keys, argv)
  unfinished = false
  return reply
end
`

// program joins every Lua file.
var program = sync.OnceValue(func() transport.Program {
	var source strings.Builder
	source.WriteString("local modules, unfinished, require = {}\nlocal function load_file(file)\n")
	for _, files := range []embed.FS{luaFiles, locks.Lua} {
		names, _ := fs.Glob(files, "lua/*.lua") // neither listing nor reading embedded files can fail
		for _, name := range names {
			body, _ := files.ReadFile(name)
			fmt.Fprintf(&source, "if file == '%s' then return (function()\n%s\nend)() end\n", strings.TrimSuffix(path.Base(name), ".lua"), body)
		}
	}
	return transport.NewProgram(source.String() + loader)
})
