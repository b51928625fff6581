-- Gathers a batch's writes to a shard-wide key, so that they cost one command, not one each.
local call = require('call')
local keys = require('keys')

local redis, unpack, next, pairs = redis, unpack, next, pairs

local buffer = {}

-- Even, so that pairs stay whole, and small enough for unpack.
local CHUNK = 1000

local begun, count = {}, 0

-- Every module with a buffer requires this one, so this follows whatever they do at the call's end.
call.at_end(function()
  for i = 1, count do
    begun[i]()
  end
  count = 0
end)

-- Returns a function that adds one or two arguments to a command, and one that sends it before the call's end.
function buffer.command(command, key_name)
  local arguments, length = {}, 0
  local function flush()
    if length > 0 then
      redis.call(command, keys[key_name], unpack(arguments, 1, length))
      length = 0
    end
  end
  local function add(first, second)
    if length == 0 then
      count = count + 1
      begun[count] = flush
    end
    arguments[length + 1], arguments[length + 2] = first, second or false
    length = length + (second and 2 or 1)
    if length == CHUNK then
      flush()
    end
  end
  return add, flush
end

-- Returns a table in which to put each member's score, or false to remove it, and a function that writes them early.
function buffer.sorted_set(key_name)
  local add, flush_adds = buffer.command('ZADD', key_name)
  local remove, flush_removals = buffer.command('ZREM', key_name)
  local pending = {}
  local function flush()
    if next(pending) == nil then
      return
    end
    for member, score in pairs(pending) do
      if score then
        add(score, member)
      else
        remove(member)
      end
      pending[member] = nil
    end
    flush_adds()
    flush_removals()
  end
  call.at_end(flush)
  return pending, flush
end

return buffer
