-- Gathers a batch's writes to a shard-wide key, so that they cost one command, not one each.
local call = require('call')
local keys = require('keys')

local redis, unpack, next, min = redis, unpack, next, math.min

local buffer = {}

-- Even, so that pairs stay whole, and small enough for unpack.
local CHUNK = 1000

function buffer.send(command, key, arguments, length)
  for from = 1, length, CHUNK do
    redis.call(command, key, unpack(arguments, from, min(from + CHUNK - 1, length)))
  end
end

-- `name_slot` and `value_slot` give the order in which the writing command takes a pair.
local function new(key_name, write_command, delete_command, name_slot, value_slot)
  local pending, writes, deletes = {}, {}, {}
  local function flush()
    if next(pending) == nil then
      return
    end
    local written, deleted = 0, 0
    for name, value in pairs(pending) do
      if value then
        writes[written + name_slot] = name
        writes[written + value_slot] = value
        written = written + 2
      else
        deleted = deleted + 1
        deletes[deleted] = name
      end
      pending[name] = nil
    end
    buffer.send(write_command, keys[key_name], writes, written)
    buffer.send(delete_command, keys[key_name], deletes, deleted)
  end
  call.at_end(flush)
  return pending, flush
end

-- Returns a table in which to put each field's value, or false to delete it, and a function that writes them early.
function buffer.hash(key_name)
  return new(key_name, 'HSET', 'HDEL', 1, 2)
end

-- The same for a sorted set's members and scores.
function buffer.sorted_set(key_name)
  return new(key_name, 'ZADD', 'ZREM', 2, 1)
end

return buffer
