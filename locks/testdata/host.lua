-- The least that a script must give the modules in lua. ARGV has the caller and the time, and `files` the modules.
-- luacheck: read globals files ARGV, globals require, ignore run
local endings, notices = {}, {}

local call = { prefix = '', kind = 'work', caller = ARGV[1], now = ARGV[2] + 0 }

function call.at_end(ending)
  table.insert(endings, 1, ending)
end

function call.notify(notice)
  notices[#notices + 1] = notice
end

function call.gather(command, key)
  local gathered = {}
  local function flush()
    while gathered[1] do
      redis.call(command, key, unpack(table.remove(gathered, 1)))
    end
  end
  call.at_end(flush)
  return function(...) gathered[#gathered + 1] = { ... } end, flush
end

local heads = { CLAIMED = string.byte('c'), set = function() end }

local modules = { call = call, heads = heads }

function require(name)
  modules[name] = modules[name] or files[name]()
  return modules[name]
end

-- Returns the body's results, and then the notices, as one line.
local function run(body)
  local words = {}
  for i, result in ipairs({ body() }) do
    words[i] = type(result) == 'table' and table.concat(result, ' ') or tostring(result)
  end
  for _, ending in ipairs(endings) do
    ending()
  end
  for _, notice in ipairs(notices) do
    words[#words + 1] = '[' .. notice .. ']'
  end
  return table.concat(words, ' ')
end
