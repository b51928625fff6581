-- Moves a session between its phases.
--
--   idle       nothing unfinished
--   debounce   the next turn waits for quiet, on a timer
--   retry      the run waits for its next attempt, on a timer
--   ready      in its lane's line
--   reserved   locked by a worker whose call had not declared its keys; the next call starts it
--   running    locked by the attempt that holds the fence
local bell = require('bell')
local buffer = require('buffer')
local cache = require('cache')
local call = require('call')
local decimal = require('text').decimal
local inbox = require('inbox')
local lines = require('lines')

local schedule = {}

-- A message is held for at most this many debounce windows.
local MAX_WINDOWS = 10

local timers, flush_timers = buffer.sorted_set('timers')
local soonest

schedule.flush_timers = flush_timers

-- Takes a session out of its line or off its timer.
function schedule.withdraw(s)
  if s.phase == 'ready' then
    lines.leave(s.name, lines.of[s.lane], s.tenant)
  elseif s.phase == 'debounce' or s.phase == 'retry' then
    timers[s.name] = false
  end
  s.phase = 'idle'
end

-- Says whether the next turn is one message that the cache has, so that starting it needs none of the session's keys.
function schedule.is_at_hand(s)
  local m = s.oldest
  return m and m.content and not s.run
    and (s.front == m.entry or s.front == '' and m.mode ~= 'collect' and not s.extra.folded)
end

function schedule.ready(s, at_front)
  schedule.withdraw(s)
  s.phase, s.at = 'ready', call.now
  local needs_keys = not (cache.lasts and schedule.is_at_hand(s) and s.oldest.size <= cache.MAX_CONTENT)
  lines.join(s.name, lines.of[s.lane], s.tenant, needs_keys, at_front)
end

function schedule.later(s, phase, due)
  -- Workers that expect an earlier time will learn the later one then.
  if s.phase ~= phase or due < s.at then
    soonest = math.min(soonest or due, due)
  end
  schedule.withdraw(s)
  s.phase, s.at = phase, due
  timers[s.name] = decimal[due]
end

-- Returns the first message of the next turn: whatever is in front, then a summary, then the oldest.
function schedule.head(s)
  if s.front ~= '' then
    return inbox.get(s, (string.match(s.front, '^[^,]*')))
  elseif s.extra.folded then
    return inbox.get(s, s.extra.folded[1])
  end
  return inbox.first(s)
end

-- Returns when the session will have been quiet for long enough to release a message.
function schedule.quiet_at(s, m)
  if m.window == '0' then
    return 0
  end
  return math.min(s.accepted + m.window, inbox.arrival(m) + m.window * MAX_WINDOWS)
end

function schedule.due(s, head)
  return s.front == '' and schedule.quiet_at(s, head) or 0
end

-- Puts a session that has no run where its next turn belongs. Call it after any change to what is waiting.
function schedule.update(s, head, at_front)
  if s.run or s.phase == 'reserved' then
    return
  end
  if s.unfinished == 0 then
    schedule.withdraw(s)
    s.at = call.now
    return
  end
  head = head or schedule.head(s)
  local address, due = head.address, schedule.due(s, head)
  if address.lane ~= s.lane or address.tenant ~= s.tenant then
    schedule.withdraw(s)
    s.lane, s.tenant = address.lane, address.tenant
  end
  s.window = s.front == '' and head.window or '0'
  if due > call.now then
    schedule.later(s, 'debounce', due)
  elseif s.phase ~= 'ready' then
    schedule.ready(s, at_front)
  end
end

call.at_end(function()
  if soonest then
    bell.ring(string.format('due %d', soonest - call.now))
    soonest = nil
  end
end)

return schedule
