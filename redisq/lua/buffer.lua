-- Gathers a batch's writes to a shard-wide key, so that they cost one command, not one each.
local call = require('call')

local buffer = {}

-- Even, so that pairs stay whole, and small enough for unpack.
local CHUNK = 1000

local function send(command, key, arguments, length)
  for from = 1, length, CHUNK do
    redis.call(command, key, unpack(arguments, from, math.min(from + CHUNK - 1, length)))
  end
end

-- `name_slot` and `value_slot` give the order in which the writing command takes a pair.
local function new(key, write_command, delete_command, name_slot, value_slot)
  local pending = {}
  local function flush()
    local writes, written, deletes, deleted = {}, 0, {}, 0
    for name, value in pairs(pending) do
      if value then
        writes[written + 1] = false -- keeps the table an array when the slots are filled in reverse
        writes[written + name_slot] = name
        writes[written + value_slot] = value
        written = written + 2
      else
        deleted = deleted + 1
        deletes[deleted] = name
      end
      pending[name] = nil
    end
    send(write_command, key, writes, written)
    send(delete_command, key, deletes, deleted)
  end
  call.defer(flush)
  return pending, flush
end

-- Returns a table in which to put each field's value, or false to delete it, and a function that writes them early.
function buffer.hash(key)
  return new(key, 'HSET', 'HDEL', 1, 2)
end

-- The same for a sorted set's members and scores.
function buffer.sorted_set(key)
  return new(key, 'ZADD', 'ZREM', 2, 1)
end

return buffer
