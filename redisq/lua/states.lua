-- Sessions' packed states: fields of a shard-wide hash, read and written once per batch.
-- sessions.lua says what is in them, and is the way to work with one.
local buffer = require('buffer')
local call = require('call')
local keys = require('keys')

local redis, unpack = redis, unpack

local states = {
  -- By name: each packed state, which is empty for a new session, or false once sessions.lua has taken it over.
  packed = {},
  -- By name: where a declared session's inbox, log and records are among the call's keys.
  first_key = {},
}

local missing, writes, written, deletes, deleted = {}, {}, 0, {}, 0

local function fetch(names, from, to)
  local packed, found = states.packed, redis.call('HMGET', keys.sessions, unpack(names, from, to))
  for i = from, to do
    packed[names[i]] = found[i - from + 1] or ''
  end
end

-- Notes the keys of the call's sessions, names[from..to], and reads their states with one command.
function states.declare(names, from, to)
  local first_key, offset = states.first_key, keys.first_session - from * 3
  for i = from, to do
    first_key[names[i]] = offset + i * 3
  end
  if from <= to then
    fetch(names, from, to)
  end
end

-- Reads the states of the first `count` names with one command.
function states.prefetch(names, count)
  local packed, length = states.packed, 0
  for i = 1, count do
    if packed[names[i]] == nil then
      length = length + 1
      missing[length] = names[i]
    end
  end
  if length > 0 then
    fetch(missing, 1, length)
  end
end

function states.take_over(name)
  local packed = states.packed[name] or redis.call('HGET', keys.sessions, name) or ''
  states.packed[name] = false
  return packed
end

function states.write(name, packed)
  states.packed[name] = packed
  written = written + 2
  writes[written - 1], writes[written] = name, packed
end

function states.delete(name)
  deleted = deleted + 1
  deletes[deleted] = name
end

call.at_end(function()
  buffer.send('HSET', keys.sessions, writes, written)
  buffer.send('HDEL', keys.sessions, deletes, deleted)
  states.packed, states.first_key, written, deleted = {}, {}, 0, 0
end)

return states
