-- Gives ready sessions to the calling worker.
--
-- Events: started; finished, for a run whose messages cannot be read.
local call = require('call')
local lines = require('lines')
local locks = require('locks')
local schedule = require('schedule')
local sessions = require('sessions')
local start_solos = require('shortcuts/start')
local text = require('text')
local turns = require('turns')

local format = string.format

local claim = {}

-- Past this many bytes of messages, a claim only reserves.
local MAX_ATTACHED = 4 * 1024 * 1024
-- The worker declares up to this many of the next sessions in its next call, which then need no reserving.
local LOOK_AHEAD = 64

local function start(s, fence)
  return turns.start(s, not s.run and schedule.head(s), fence)
end

-- Locks the first `count` sessions of a line, and starts those that are at hand or whose keys the call declared.
-- Returns the started runs from index 2, the reserved names, and the names that are next in line.
local function serve(line, count, look_ahead)
  local started, reserved, needed_keys = { '' }, {}, false
  local names, attached = start_solos(lines.pop(line, count), line, started, MAX_ATTACHED)
  sessions.prefetch(names)
  local fences = turns.draw_fences(#names)
  for i = 1, #names do
    local s = sessions.open(names[i])
    if s.phase == 'ready' then
      lines.count_out(line, s.tenant)
      locks.acquire(s, call.caller)
      local is_at_hand, ok, run, size = schedule.is_at_hand(s), false, nil, nil
      if (is_at_hand or s.inbox) and attached < MAX_ATTACHED then
        -- A session that cannot start stays reserved, and fails alone in the next call.
        ok, run, size = pcall(start, s, text.digits(fences + i))
      end
      if ok then
        started[#started + 1], attached = run, attached + size
      else
        reserved[#reserved + 1] = s.name
      end
      needed_keys = needed_keys or not is_at_hand
    end
  end
  return started, reserved, needed_keys and line.ready > 0 and table.concat(lines.front(line, look_ahead), ',') or ''
end

local function claim_turns(lane, count, limit, settle)
  local line, started, reserved, ahead = lines.of[lane], { '' }, {}, ''
  if line and line.ready > 0 and count > 0 then
    started, reserved, ahead = serve(line, count, math.min(limit, LOOK_AHEAD))
  end
  local wait = settle(#started - 1 + #reserved)
  started[1] = format('%d %d ', line and line.ready or 0, wait) .. text.join(reserved, ',') .. ' ' .. ahead
  return text.join(started, '\t')
end

-- Returns slots as ops/slots.lua does and claims up to `wanted` turns, on the lane's home shard.
-- Answers "READY WAIT RESERVED NEXT" and a tab before each started run. WAIT is as in semaphore.lua.
function claim.turns(lane, freed, unused, wanted)
  local slots = require('slots')
  slots.release(lane, call.caller, tonumber(freed), tonumber(unused))
  return claim_turns(lane, math.min(tonumber(wanted), (slots.room(lane))), slots.limit(lane), function(taken)
    slots.acquire(lane, call.caller, taken)
    local _, wait = slots.room(lane)
    return wait
  end)
end

-- The same, with slots that the worker already has from the home shard.
function claim.prepaid(lane, count)
  return claim_turns(lane, tonumber(count), count * 2, function() return 0 end)
end

local function reservation(name)
  local s = sessions.open(name)
  return s.phase == 'reserved' and s.worker == call.caller and s
end

-- Nobody would ever unlock a session that cannot start, and another attempt at its run would fail likewise.
local function start_or_unlock(s, head)
  local ok, result = pcall(turns.start, s, head, text.digits(turns.draw_fences(1) + 1))
  if ok then
    return result
  end
  locks.release(s)
  if s.run then
    require('endings').conclude(s, 'failed', 'unreadable', '')
  end
  error(result, 0)
end

-- Starts a reserved session. Answers with its run, or with nothing if its turn has gone or changed lanes since.
function claim.start(name)
  local s = reservation(name)
  if not s then
    return ''
  end
  local head = not s.run and s.unfinished > 0 and schedule.head(s)
  if s.run or head and head.address.lane == s.lane and schedule.due(s, head) <= call.now then
    return start_or_unlock(s, head)
  end
  require('endings').unreserve(s)
end

-- Attaches messages again, for a worker whose first answer was lost. One that has gone is left out.
function claim.fetch(name, entries)
  local s, inbox, messages = sessions.view(name), require('inbox'), {}
  for _, entry in ipairs(text.split(entries)) do
    messages[#messages + 1] = inbox.get(s, entry)
  end
  return (turns.attach(s, messages))
end

return claim
