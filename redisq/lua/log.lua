-- A session's events: a list whose positions never shift.
--
--   s.events       how many were ever logged
--   s.born         when the first was, which tells this log from an earlier one of the same session
--   s.extra.base   how many were trimmed from the head
--   s.logged       the bytes logged since the position s.extra.mark
--   s.extra.unlogged   the last events, if they are yet to be pushed (see solo.lua)
--
-- An event is "TYPE AT IDS RUN ATTEMPT SEGMENT STATE REASON TEXT"; trailing fields may be missing.
-- A trimmed delta leaves an empty string.
local call = require('call')

local redis = redis

local log = {}

function log.base(s)
  return s.extra.base or 0
end

function log.append_later(s, event)
  s.extra.unlogged = s.extra.unlogged or {}
  table.insert(s.extra.unlogged, event)
  s.events, s.logged = s.events + 1, s.logged + #event
end

local function catch_up(s)
  if s.extra.unlogged then
    redis.call('RPUSH', s.log, unpack(s.extra.unlogged))
    s.extra.unlogged = nil
  end
end

-- Drops the events before a position.
function log.trim(s, position)
  catch_up(s)
  if position > log.base(s) then
    redis.call('LTRIM', s.log, position - log.base(s), -1)
    s.extra.base = position
  end
end

-- Whenever half the byte budget has been written since the mark, what precedes the mark goes.
function log.append(s, event)
  catch_up(s)
  local events, logged = s.events, s.logged + #event
  if events == 0 then
    s.born = call.now
  elseif logged > call.retention.log_stride then
    log.trim(s, s.extra.mark or 0)
    s.extra.mark, logged = events, #event
  end
  redis.call('RPUSH', s.log, event)
  s.events, s.logged, s.has_news = events + 1, logged, true
end

function log.queued(at, id)
  return 'queued ' .. at .. ' ' .. id
end

function log.started(at, ids, run, attempt, lane, waited)
  return 'started ' .. at .. ' ' .. ids .. ' ' .. run .. ' ' .. attempt .. ' 0 running  ' .. lane .. ' ' .. waited
end

function log.finished(ids, run, attempt, state, reason)
  return 'finished ' .. call.now_text .. ' ' .. ids .. ' ' .. run .. ' ' .. attempt .. ' 0 ' .. state .. ' ' .. reason
end

-- Logs any other event of the session's run. `details` is "SEGMENT STATE REASON TEXT".
function log.run_event(s, type, ids, details)
  log.append(s, type .. ' ' .. call.now_text .. ' ' .. ids .. ' ' .. s.run.id .. ' ' .. s.run.attempt .. ' ' .. details)
end

-- Returns up to `count` events from a position that is not before the base.
function log.read(s, position, count)
  local from, unlogged = position - log.base(s), s.extra.unlogged or {}
  local events = redis.call('LRANGE', s.log, from, from + count - 1)
  for i, event in ipairs(unlogged) do
    if s.events - #unlogged + i > position and #events < count then
      events[#events + 1] = event
    end
  end
  return events
end

-- Returns, as a packed reply, the text that the log has of the run's last attempt.
function log.streamed(s)
  local from, segments = math.max(s.extra.deltas.from, log.base(s)), {}
  for _, event in ipairs(log.read(s, from, s.events - from)) do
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
