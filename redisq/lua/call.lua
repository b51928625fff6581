-- What holds for the whole of one script call: its header, the time, and the writes put off to its end.
local keys = require('keys')

local HEADER_LENGTH = 8

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local meta = redis.call('HMGET', keys.meta, 'format', 'retention')
local messages_ms, events_ms, deltas_ms, conversations_ms, event_bytes =
  string.match(meta[2] or '', '^(%d+) (%d+) (%d+) (%d+) (%d+)$')

local call = {
  kind = ARGV[1],
  format = ARGV[2],
  namespace = ARGV[3],
  shard = ARGV[4],
  caller = ARGV[5], -- a worker's lease token
  sequence = ARGV[6],
  memory_ms = ARGV[7],
  first_session = HEADER_LENGTH + 1,
  first_operation = HEADER_LENGTH + 1 + ARGV[HEADER_LENGTH],
  now = now,
  now_text = string.format('%d', now),
  stored_format = meta[1],
  retention = {
    messages = tonumber(messages_ms or 0),
    events = tonumber(events_ms or 0),
    deltas = tonumber(deltas_ms or 0),
    conversations = tonumber(conversations_ms or 0),
    event_bytes = tonumber(event_bytes or 0),
  },
}

local deferred = {}

-- Deferred functions run last first, so a module's run before those of the modules that it requires.
function call.defer(flush)
  deferred[#deferred + 1] = flush
end

function call.flush()
  while #deferred > 0 do
    table.remove(deferred)()
  end
end

-- Adds a payload to the current operation's answer. Payloads stay out of the reply kept for repeats.
function call.attach(payload)
  local attachments = call.attachments
  if attachments then
    attachments[#attachments + 1] = payload
  else
    call.attachments = { payload }
  end
end

return call
