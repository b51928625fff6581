-- Gives ready sessions to the calling worker.
--
-- Events: started.
local call = require('call')
local lines = require('lines')
local locks = require('locks')
local schedule = require('schedule')
local sessions = require('sessions')
local solo = require('solo')
local states = require('states')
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

-- Locks a session. If `may_start` and it can, it also starts it, and returns its run and the bytes attached.
local function take(name, line, fence, may_start)
  local s = sessions.open(name)
  if s.phase ~= 'ready' then
    lines.drop(name)
    return false
  end
  lines.leave(name, line, s.tenant)
  locks.acquire(s, call.caller)
  if may_start and s.inbox then
    -- A session that cannot start stays reserved, and fails alone in the next call.
    local ok, run, size = pcall(start, s, fence)
    return ok and run or nil, size
  end
end

-- Locks the first `count` sessions of a line, and starts those whose keys the call declared.
-- Returns the started runs from index 2, the reserved names, and the names that are next in line.
local function serve(line, count, look_ahead)
  local started, reserved, attached, needed_keys = { '' }, {}, 0, false
  local names = lines.front(line, count)
  if #names == 0 then
    return started, reserved, ''
  end
  states.prefetch(names, #names)
  lines.serve_through(line, names[#names])
  local fences = turns.draw_fences(#names)
  for i = 1, #names do
    local name, fence = names[i], format('%d', fences + i)
    local run, size = solo.start(name, line, fence)
    if not run then
      needed_keys = true
      run, size = take(name, line, fence, attached < MAX_ATTACHED)
    end
    if run then
      started[#started + 1], attached = run, attached + size
    elseif run == nil then
      reserved[#reserved + 1] = name
    end
  end
  return started, reserved, needed_keys and line.ready > 0 and table.concat(lines.front(line, look_ahead), ',') or ''
end

local function claim_turns(lane, count, limit, settle)
  local line, started, reserved, ahead = lines.get(lane), { '' }, {}, ''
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

-- Starts a reserved session. Answers with its run, or with nothing if its turn has gone or changed lanes since.
function claim.start(name)
  local s = reservation(name)
  if not s then
    return ''
  end
  local head = not s.run and s.unfinished > 0 and schedule.head(s)
  if s.run or head and head.address.lane == s.lane and schedule.due(s, head) <= call.now then
    return (turns.start(s, head, format('%d', turns.draw_fences(1) + 1)))
  end
  require('endings').unreserve(s)
end

-- Attaches messages again, for a worker whose first answer was lost. One that has gone is left out.
function claim.fetch(name, entries)
  local s, inbox, messages = sessions.view(name), require('inbox'), {}
  for _, entry in ipairs(text.split(entries)) do
    messages[#messages + 1] = inbox.get(s, entry)
  end
  return (turns.attach(messages))
end

return claim
