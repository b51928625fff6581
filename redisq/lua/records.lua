-- What became of each id that a session was sent: a hash that serves lookups and deduplication.
--
--   ID     "STATE ENTRY MODE FLAGS TASK FINISHED RUN ATTEMPT REASON PAYLOAD"
--   #RUN   the same, holding a reply that several messages share
--   !ID    a dead letter's content
--
-- STATE stays `waiting` until it is final: the session's state knows what is running.
-- FLAGS: k(ept copy of a taken steer), s(ummarized), d(ead letter), r(eply is shared).
local bell = require('bell')
local call = require('call')
local count = require('totals')
local inbox = require('inbox')
local keys = require('keys')

local redis = redis

local records = {}

local FIELDS = '^([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ()'

function records.decode(line)
  local state, entry, mode, flags, task, finished, run, attempt, reason, payload_at = string.match(line, FIELDS)
  return {
    state = state, entry = entry, mode = mode, flags = flags, task = task, finished = finished,
    run = run, attempt = attempt, reason = reason, payload = string.sub(line, payload_at),
  }
end

function records.put(s, id, r)
  redis.call('HSET', s.records, id, table.concat({
    r.state, r.entry, r.mode, r.flags, r.task, r.finished, r.run, r.attempt, r.reason, r.payload,
  }, ' '))
end

function records.waiting(entry, mode, task)
  return 'waiting ' .. entry .. ' ' .. mode .. '  ' .. task .. '     '
end

-- Returns the record of something that ends now.
function records.final(state, entry, mode, flags, task, run, attempt, reason, payload)
  return state .. ' ' .. entry .. ' ' .. mode .. ' ' .. flags .. ' ' .. task .. ' ' .. call.now_text .. ' '
    .. run .. ' ' .. attempt .. ' ' .. reason .. ' ' .. payload
end

-- Stores the record of something that never was in the inbox.
function records.put_final(s, id, state, reason, payload)
  redis.call('HSET', s.records, id, records.final(state, '', '', '', '', '', '', reason, payload))
end

function records.has_flag(r, flag)
  return string.find(r.flags, flag, 1, true) ~= nil
end

-- Returns when a record expires, or nil if it does not.
function records.expires(r)
  if r.state ~= 'waiting' and not records.has_flag(r, 'd') then
    return r.finished + call.retention.messages
  end
end

function records.get(s, id)
  local line = redis.call('HGET', s.records, id)
  local r = line and records.decode(line)
  if r and (records.expires(r) or math.huge) > call.now then
    return r
  end
end

function records.reply(s, r)
  local holder = records.has_flag(r, 'r') and redis.call('HGET', s.records, '#' .. r.run)
  return holder and records.decode(holder).payload or r.payload
end

function records.delete(s, id, r)
  redis.call('HDEL', s.records, id)
  if r.task ~= '' then
    redis.call('ZREM', keys.tasks, s.name .. ' ' .. id)
  end
end

-- Takes a message's id, unless the session has seen it.
function records.create(s, m)
  local line = records.waiting(m.entry, m.mode, m.address.task)
  if redis.call('HSETNX', s.records, m.id, line) == 0 then
    if records.get(s, m.id) then
      return false
    end
    records.delete(s, m.id, records.decode(redis.call('HGET', s.records, m.id)))
    redis.call('HSET', s.records, m.id, line)
  end
  if m.address.task ~= '' then
    redis.call('ZADD', keys.tasks, call.now_text, s.name .. ' ' .. m.id)
  end
  return true
end

function records.set_kept(s, id, kept)
  local r = records.get(s, id)
  if r and r.state == 'waiting' then
    r.flags = kept and 'k' or ''
    records.put(s, id, r)
  end
end

-- `run` is nil for a message that never ran.
function records.finish(s, m, state, flags, run, reason, reply)
  redis.call('HSET', s.records, m.id,
    records.final(state, m.entry, m.mode, flags, m.address.task, run and run.id or '', run and run.attempt or '', reason, reply))
  bell.ended(s.name .. ' ' .. m.id)
  count(state, 1)
end

function records.bury(s, m)
  redis.call('HSET', s.records, '!' .. m.id, inbox.content(s, m))
  redis.call('ZADD', keys.dead, call.now_text, s.name .. ' ' .. m.id)
end

function records.unbury(s, id)
  redis.call('HDEL', s.records, '!' .. id)
  redis.call('ZREM', keys.dead, s.name .. ' ' .. id)
end

function records.dead_letter(s, id)
  return redis.call('HGET', s.records, '!' .. id)
end

return records
