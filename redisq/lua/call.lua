-- What holds for the whole of one call: its header, the time, its reply, and the writes put off to its end.
--
-- Modules outlive a call. What one learns from Redis it must keep in cache.lua, or forget in a function given to `at_end`.
local decimal = require('text').decimal
local keys = require('keys')
local memo = require('memo')

local redis, floor = redis, math.floor

-- The header is the call's kind, its caller, its number, and how many sessions it declares for operations and as hints.
local call = { FIRST_GROUP = 6, number = memo(tonumber) }

-- A caller's id is its lease token if it is a worker.
local callers = memo(function(line)
  return { string.match(line, '^(%d+ %d+) (%S+) (%d+) (%S+) (%d+)$') }
end)

local retentions = memo(function(line)
  local messages, events, deltas, conversations, event_bytes = string.match(line, '^(%d+) (%d+) (%d+) (%d+) (%d+)$')
  return {
    messages = tonumber(messages), events = tonumber(events), deltas = tonumber(deltas),
    conversations = tonumber(conversations), log_stride = event_bytes / 2,
    shortest = math.min(messages + 0, events + 0, conversations == '0' and math.huge or conversations + 0),
  }
end)

local time

function call.begin(declared_keys, argv)
  keys.bind(declared_keys)
  local caller = callers[argv[2]]
  call.format, call.namespace, call.shard, call.caller, call.memory_ms = caller[1], caller[2], caller[3], caller[4], caller[5]
  call.kind, call.sequence, call.declared, call.hints = argv[1], argv[3], call.number[argv[4]], call.number[argv[5]]
  call.reply, call.attached, call.sealed = { '' }, 1, 1

  time = redis.call('TIME')
  local now = time[1] * 1000 + floor(time[2] / 1000)
  if now ~= call.now then
    call.now, call.now_text = now, decimal[now]
  end
end

function call.set_retention(line)
  call.retention = retentions[line or '0 0 0 0 0']
end

-- Returns a name that no other call has, on this server or another.
function call.stamp()
  return call.caller .. ' ' .. time[1] .. ' ' .. time[2]
end

local endings = {}

-- These run last first, so a module's run before those of the modules that it requires.
function call.at_end(flush)
  endings[#endings + 1] = flush
end

function call.flush()
  for i = #endings, 1, -1 do
    endings[i]()
  end
  call.reply = false
end

-- Adds a payload to the current operation's answer. Payloads stay out of the reply kept for repeats.
function call.attach(payload)
  local reply, length = call.reply, call.attached
  if length == call.sealed then
    reply[length + 1], reply[length + 2] = 0, 0 -- for the operation's number and count
    length = length + 2
  end
  reply[length + 1], call.attached = payload, length + 1
end

-- Gives what has been attached since the last time to the operation with this number.
function call.seal(number)
  local reply, sealed = call.reply, call.sealed
  reply[sealed + 1], reply[sealed + 2], call.sealed = number, call.attached - sealed - 2, call.attached
end

return call
