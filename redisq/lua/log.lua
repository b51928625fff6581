-- A session's events: a list whose positions never shift.
--
--   s.events       how many were ever logged
--   s.born         when the first was, which tells this log from an earlier one of the same session
--   s.extra.base   how many were trimmed from the head
--   s.logged       the bytes logged since the position s.extra.mark
--   s.tail_1, s.tail_2   the last events, while they wait in the state to be pushed with a later one
--
-- An event is "TYPE AT IDS RUN ATTEMPT SEGMENT STATE REASON TEXT"; trailing fields may be missing.
-- A trimmed delta leaves an empty string.
--
-- Events are logged in the middle of changes that must not stop half way. So a log that something else has
-- overwritten fails its readers, and no writer.
local call = require('call')
local decimal = require('text').decimal

local redis = redis

local log = {}

function log.base(s)
  return s.extra.base or 0
end

local function push(s, ...)
  if s.tail_2 ~= '' then
    redis.pcall('RPUSH', s.log, s.tail_1, s.tail_2, ...)
  elseif s.tail_1 ~= '' then
    redis.pcall('RPUSH', s.log, s.tail_1, ...)
  elseif ... then
    redis.pcall('RPUSH', s.log, ...)
  end
  s.tail_1, s.tail_2 = '', ''
end

-- Drops the events before a position.
function log.trim(s, position)
  push(s)
  if position > log.base(s) then
    redis.pcall('LTRIM', s.log, position - log.base(s), -1)
    s.extra.base = position
  end
end

-- Whenever half the byte budget has been written since the mark, what precedes the mark goes.
function log.append(s, event)
  local events, logged = s.events, s.logged + #event
  if events == 0 then
    s.born = call.now
  elseif logged > call.retention.log_stride then
    log.trim(s, s.extra.mark or 0)
    s.extra.mark, logged = events, #event
  end
  push(s, event)
  s.events, s.logged, s.has_news = events + 1, logged, true
end

-- Logs an event without a command, and without the session's keys. The tail must have room.
local function defer(s, event, at)
  local events = s.events
  s[s.tail_1 == '' and 'tail_1' or 'tail_2'] = event
  s.born = events == 0 and at or s.born
  s.events, s.logged, s.has_news = events + 1, s.logged + #event, true
end

local function queued(at, id)
  return 'queued ' .. decimal[at] .. ' ' .. id
end

local function started(at, ids, run, attempt, lane, waited)
  return 'started ' .. decimal[at] .. ' ' .. ids .. ' ' .. run .. ' ' .. attempt .. ' 0 running  ' .. lane .. ' ' .. waited
end

local function finished(ids, run, attempt, state, reason)
  return 'finished ' .. call.now_text .. ' ' .. ids .. ' ' .. run .. ' ' .. attempt .. ' 0 ' .. state .. ' ' .. reason
end

-- It leaves room in the tail for a start.
function log.queued(s, id, at)
  local write = s.tail_1 == '' and defer or log.append
  write(s, queued(at, id), at)
end

-- The start of one message needs none of the session's keys. That of many would burden the state.
function log.started(s, ids, count, waited)
  local write = count == 1 and defer or log.append
  write(s, started(s.at, ids, s.run.id, s.run.attempt, s.lane, waited), s.at)
end

function log.finished(s, ids, state, reason)
  log.append(s, finished(ids, s.run.id, s.run.attempt, state, reason))
end

-- Returns those three events for a message that has just completed alone, at the first attempt.
function log.life(id, run, lane, arrival, start)
  local waited = decimal[start > arrival and start - arrival or 0]
  return queued(arrival, id), started(start, id, run, '1', lane, waited), finished(id, run, '1', 'completed', '')
end

-- `attempt` is "RUN ATTEMPT", and `details` is "SEGMENT STATE REASON TEXT".
function log.format_run_event(type, ids, attempt, details)
  return type .. ' ' .. call.now_text .. ' ' .. ids .. ' ' .. attempt .. ' ' .. details
end

-- Logs any other event of the session's run.
function log.run_event(s, type, ids, details)
  log.append(s, log.format_run_event(type, ids, s.run.id .. ' ' .. s.run.attempt, details))
end

-- Returns up to `count` events from a position that is not before the base.
function log.read(s, position, count)
  local from, tail = position - log.base(s), { s.tail_1 ~= '' and s.tail_1 or nil, s.tail_2 ~= '' and s.tail_2 or nil }
  local events = redis.call('LRANGE', s.log, from, from + count - 1)
  for i, event in ipairs(tail) do
    if s.events - #tail + i > position and #events < count then
      events[#events + 1] = event
    end
  end
  return events
end

-- Returns, as a packed reply, the text that the log has of the run's last attempt.
function log.streamed(s)
  local from, segments = math.max(s.extra.deltas.from, log.base(s)), {}
  local readable, events = pcall(log.read, s, from, s.events - from)
  for _, event in ipairs(readable and events or {}) do
    local run, attempt, segment, text_at = string.match(event, '^delta %d+ %S+ (%S+) (%d+) (%d+) %S*  ()')
    if run == s.run.id and attempt == s.run.attempt then
      for i = #segments + 1, segment + 1 do
        segments[i] = {}
      end
      table.insert(segments[segment + 1], string.sub(event, text_at))
    end
  end
  for i, parts in ipairs(segments) do
    local text = require('text').join(parts, '')
    segments[i] = #text .. ':' .. text
  end
  return segments[1] and '0:' .. table.concat(segments) or ''
end

return log
