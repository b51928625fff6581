-- What holds for the whole of one call: its header, the time, its reply, and the writes put off to its end.
--
-- Modules outlive a call, so whatever one learns from Redis it must forget in a function given to `at_end`.
local keys = require('keys')
local memo = require('memo')

local redis, format, floor = redis, string.format, math.floor

local HEADER_LENGTH = 4

local call = { first_session = HEADER_LENGTH + 1 }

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

function call.begin(declared_keys, argv)
  keys.bind(declared_keys)
  local caller = callers[argv[2]]
  call.format, call.namespace, call.shard, call.caller, call.memory_ms = caller[1], caller[2], caller[3], caller[4], caller[5]
  call.kind, call.sequence, call.first_operation = argv[1], argv[3], HEADER_LENGTH + 1 + argv[HEADER_LENGTH]
  call.keys, call.reply, call.attached, call.sealed = declared_keys, { '' }, 1, 1

  local time, meta = redis.call('TIME'), redis.call('HMGET', keys.meta, 'format', 'retention')
  local now = time[1] * 1000 + floor(time[2] / 1000)
  if now ~= call.now then
    call.now, call.now_text = now, format('%d', now)
  end
  call.stored_format, call.retention = meta[1], retentions[meta[2] or '0 0 0 0 0']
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
  call.keys, call.reply = false, false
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

return call
