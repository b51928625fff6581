-- Takes waiting messages out of a session's way: cancelled, superseded, dropped, or folded into a summary.
local call = require('call')
local expiry = require('expiry')
local inbox = require('inbox')
local lines = require('lines')
local log = require('log')
local records = require('records')
local runs = require('runs')
local steering = require('steering')
local text = require('text')

local backlog = {}

local MAX_FOLDED = 100

local function unlist(s, entry)
  local front = text.split(s.front)
  if text.remove(front, entry) then
    s.front = text.join(front, ',')
  elseif text.remove(s.extra.folded, entry) then
    s.extra.folded = s.extra.folded[1] and s.extra.folded or nil
  else
    s.waiting = s.waiting - 1
    steering.forget_tell(s, entry)
  end
end

-- Ends a message that never ran. The caller updates the schedule.
function backlog.remove(s, m, state, reason)
  unlist(s, m.entry)
  inbox.remove(s, { m })
  records.finish(s, m, state, '', nil, reason, '')
  log.append(s, 'removed ' .. call.now_text .. ' ' .. m.id .. '    ' .. state .. ' ' .. reason)
  local line = lines.of[m.address.lane]
  line.depth = line.depth - 1
  if m.address.deliver ~= '' then
    require('outbox').outcome(s, m.address, m.id, '', state, reason, '')
  end
  expiry.note(s)
end

local function position(entry)
  return tonumber((string.match(entry, '%d+$')))
end

function backlog.fold(s, m)
  unlist(s, m.entry)
  local folded = s.extra.folded or {}
  local at = #folded + 1
  while at > 1 and position(folded[at - 1]) > position(m.entry) do
    at = at - 1
  end
  table.insert(folded, at, m.entry)
  s.extra.folded = folded
  log.append(s, 'summarized ' .. call.now_text .. ' ' .. m.id .. '    waiting')
  if #folded > MAX_FOLDED then
    backlog.remove(s, inbox.get(s, folded[1]), 'dropped', 'summary_full')
  end
end

local function oldest_waiting(s)
  local set_aside, in_run = steering.set_aside(s), runs.entry_set(s)
  for m in inbox.each(s, s.extra.spared_through) do
    if not (set_aside[m.entry] or in_run[m.entry]) then
      return m
    end
    s.extra.spared_through = s.run and m.entry or nil
  end
end

-- For a session with `cap` or more waiting, returns the oldest message that counts toward the cap, or nil if
-- there is room for `arrival` after all: the first `cap` steers on offer do not count.
function backlog.overflow(s, cap, arrival, is_tell)
  if not runs.accepts_steering(s) then
    return oldest_waiting(s)
  end
  local set_aside = steering.set_aside(s)
  local excess = s.waiting + 1 - cap
  local spared, oldest, blocked = 0, nil, false
  for m, offered, blocks in steering.survey(s) do
    blocked = blocks
    if offered and spared < cap then
      spared = spared + 1
    elseif not set_aside[m.entry] then
      oldest = oldest or m
    end
    if spared >= excess then
      return nil
    elseif oldest and (excess > cap or blocked and not s.extra.tells) then
      break
    end
  end
  local offered = (is_tell or not blocked) and steering.MODES[arrival.mode]
    and inbox.compatible(runs.address(s), arrival.address)
  if offered and spared < cap and spared + 1 >= excess then
    return nil
  end
  return oldest
end

return backlog
