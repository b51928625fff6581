-- A session's events: a list whose positions never shift, since `base` counts what was trimmed from its head.
--
-- An event is "TYPE AT IDS RUN ATTEMPT SEGMENT STATE REASON TEXT"; trailing fields may be missing.
-- A trimmed delta leaves an empty string. `born` tells this log from an earlier one of the same session.
local call = require('call')

local log = {}

local half_budget = call.retention.event_bytes / 2

function log.marks(s)
  local born, base, mark = string.match(s.log_marks, '^(%d+),(%d+),(%d+)$')
  return tonumber(born or call.now), tonumber(base or 0), tonumber(mark or 0)
end

-- Drops the events before a position, and optionally moves the mark.
function log.trim(s, position, new_mark)
  local born, base, mark = log.marks(s)
  if position > base then
    redis.call('LTRIM', s.log, position - base, -1)
  end
  s.log_marks = string.format('%d,%d,%d', born, math.max(base, position), new_mark or mark)
end

-- Whenever half the byte budget has been written since the mark, what precedes the mark goes.
function log.append(s, event)
  if s.events == 0 then
    s.log_marks = call.now_text .. ',0,0'
  elseif s.logged + #event > half_budget then
    local _, _, mark = log.marks(s)
    log.trim(s, mark, s.events)
    s.logged = 0
  end
  redis.call('RPUSH', s.log, event)
  s.events = s.events + 1
  s.logged = s.logged + #event
  s.has_news = true
end

-- Logs an event of the session's run. `details` is "SEGMENT STATE REASON TEXT".
function log.run_event(s, type, ids, details)
  log.append(s, type .. ' ' .. call.now_text .. ' ' .. ids .. ' ' .. s.run.id .. ' ' .. s.run.attempt .. ' ' .. details)
end

-- Returns up to `count` events from a position that is not before the base.
function log.read(s, position, count)
  local _, base = log.marks(s)
  return redis.call('LRANGE', s.log, position - base, position - base + count - 1)
end

return log
