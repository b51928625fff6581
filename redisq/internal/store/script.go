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

// program joins every Lua file into one script. It supplies the require that Redis lacks, so that a call pays only for the files that it uses.
var program = sync.OnceValue(func() transport.Program {
	var source strings.Builder
	source.WriteString("local modules, require = {}\nlocal function run(file)\n")
	for _, files := range []embed.FS{luaFiles, locks.Lua} {
		names, _ := fs.Glob(files, "lua/*.lua") // neither listing nor reading embedded files can fail
		for _, name := range names {
			body, _ := files.ReadFile(name)
			fmt.Fprintf(&source, "if file == '%s' then return (function()\n%s\nend)() end\n", strings.TrimSuffix(path.Base(name), ".lua"), body)
		}
	}
	source.WriteString(`end
function require(file)
  modules[file] = modules[file] or run(file)
  return modules[file]
end
return run('main')
`)
	return transport.NewProgram(source.String())
})
