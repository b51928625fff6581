-- What is owed to each destination, in order per session.
--
--   outbox        N -> an entry, as JSON;  "N reply" -> its payload;  "SESSION NAME memo" -> "RUN MEMO"
--   outbox_order  "SESSION NAME N" for each pending entry;  set_aside: the same for the others
--   deliveries    "SESSION NAME", scored by the destination's index times SPAN plus when it is next due
--
-- The ledger has each destination's index and the notices that it asked for.
local bell = require('bell')
local call = require('call')
local keys = require('keys')
local ledger = require('ledger')
local runs = require('runs')

local outbox = {}

local SPAN = 2 ^ 44
local MAX_DESTINATIONS = 256

local destinations = ledger.tables('destination ')
outbox.destinations = destinations

-- Returns a destination, making it if need be, or nil when there are too many.
function outbox.destination(name)
  local destination = destinations.get(name)
  if not destination and #destinations.names() < MAX_DESTINATIONS then
    destination = { index = #destinations.names() }
    destinations.put(name, destination)
  end
  return destination
end

function outbox.score(name, time)
  return string.format('%d', outbox.destination(name).index * SPAN + time)
end

function outbox.get(number)
  local stored = redis.call('HGET', keys.outbox, number)
  return stored and cjson.decode(stored)
end

function outbox.save(entry)
  redis.call('HSET', keys.outbox, entry.number, cjson.encode(entry))
end

function outbox.line_of(entry)
  return entry.session .. ' ' .. entry.destination
end

-- The third token keeps it apart from "N reply", whatever the session and destination are called.
function outbox.memo_field(line)
  return line .. ' memo'
end

function outbox.place_of(entry)
  return outbox.line_of(entry) .. ' ' .. entry.number
end

-- Returns the numbers of the first `count` entries whose place starts with the given tokens.
function outbox.numbers(key, tokens, count)
  local numbers = redis.call('ZRANGEBYLEX', key, '[' .. tokens .. ' ', '(' .. tokens .. '!', 'LIMIT', 0, count)
  for i, place in ipairs(numbers) do
    numbers[i] = string.match(place, '%d+$')
  end
  return numbers
end

function outbox.enqueue(entry)
  outbox.save(entry)
  redis.call('ZADD', keys.outbox_order, '0', outbox.place_of(entry))
  if redis.call('ZADD', keys.deliveries, 'NX', outbox.score(entry.destination, call.now), outbox.line_of(entry)) == 1 then
    bell.ring('outbox ' .. entry.destination)
  end
end

function outbox.delete(entry)
  redis.call('HDEL', keys.outbox, entry.number, entry.number .. ' reply')
  redis.call('ZREM', entry.aside and keys.set_aside or keys.outbox_order, outbox.place_of(entry))
end

function outbox.add(s, address, entry, payload)
  entry.number = string.format('%015d', ledger.add('delivery', 1))
  entry.session, entry.destination, entry.route = s.name, address.deliver, address.route
  entry.created, entry.since, entry.attempt = call.now_text, call.now_text, '0'
  if payload ~= '' then
    redis.call('HSET', keys.outbox, entry.number .. ' reply', payload)
  end
  outbox.enqueue(entry)
end

function outbox.queued(s, m)
  if outbox.destination(m.address.deliver).queued then
    outbox.add(s, m.address, { kind = 'queued', ids = m.id, state = 'waiting' }, '')
  end
end

-- Returns how often the destination wants previews, if it does.
function outbox.started(s, address, ids)
  local destination = outbox.destination(address.deliver)
  if destination.started then
    outbox.add(s, address, { kind = 'started', ids = ids, run = s.run.id, state = 'running' }, '')
  end
  return destination.preview_ms
end

local function drop_unsent_preview(s)
  local number = runs.details(s).preview
  local preview = number and outbox.get(number)
  if preview and preview.attempt == '0' then
    outbox.delete(preview)
  end
end

function outbox.preview(s, ids, reply)
  drop_unsent_preview(s)
  local entry = { kind = 'preview', ids = ids, run = s.run.id, state = 'running' }
  outbox.add(s, runs.address(s), entry, reply)
  runs.edit_details(s).preview = entry.number
end

function outbox.outcome(s, address, ids, run, state, reason, reply)
  if run ~= '' then
    drop_unsent_preview(s)
  end
  outbox.add(s, address, { kind = 'outcome', ids = ids, run = run, state = state, reason = reason }, reply)
end

function outbox.erase(session)
  for _, key in ipairs({ keys.outbox_order, keys.set_aside }) do
    for _, number in ipairs(outbox.numbers(key, session, -1)) do
      outbox.delete(outbox.get(number))
    end
  end
  for _, name in ipairs(destinations.names()) do
    redis.call('HDEL', keys.outbox, outbox.memo_field(session .. ' ' .. name))
    redis.call('ZREM', keys.deliveries, session .. ' ' .. name)
  end
end

return outbox
