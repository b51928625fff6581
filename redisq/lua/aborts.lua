-- Who may cancel what, and what an abort or an interrupt does.
-- A requester is { owner = ..., admin = ... }. Results are "OUTCOME RUN CANCELLED_IDS RUN_IDS".
local backlog = require('backlog')
local endings = require('endings')
local inbox = require('inbox')
local records = require('records')
local runs = require('runs')
local schedule = require('schedule')
local text = require('text')

local aborts = {}

local NOTHING, FORBIDDEN = 'ok   ', 'forbidden   '

local function may_cancel(requester, m)
  return requester.admin or m.address.owner == '' or m.address.owner == requester.owner
end

function aborts.may_stop(s, requester)
  return may_cancel(requester, { address = runs.address(s) })
end

-- Stops the run. Steers that `covers` accepts share its end even if the handler hands them back.
local function stop(s, reason, cancelled, covers)
  local messages, id, details = runs.messages(s), s.run.id, runs.edit_details(s)
  for _, m in ipairs(messages) do
    if details.steers and covers(m) then
      details.pinned = details.pinned or {}
      details.pinned[m.entry] = true
    end
  end
  endings.stop(s, reason)
  return 'ok ' .. id .. ' ' .. cancelled .. ' ' .. runs.ids(messages)
end

local function after_cancelling(s)
  if runs.accepts_steering(s) and s.waiting > 0 then
    runs.signal(s) -- a steer may have been waiting behind what went
  end
  schedule.update(s)
end

function aborts.message(s, id, requester, reason)
  local record = records.get(s, id)
  if not record or record.state ~= 'waiting' then
    return NOTHING
  end
  if runs.entry_set(s)[record.entry] then
    if not aborts.may_stop(s, requester) then
      return FORBIDDEN
    end
    return stop(s, reason, '', function(m) return m.id == id end)
  end
  local m = inbox.get(s, record.entry)
  if not may_cancel(requester, m) then
    return FORBIDDEN
  end
  backlog.remove(s, m, 'cancelled', reason)
  after_cancelling(s)
  return 'ok  ' .. id .. ' '
end

function aborts.session(s, requester)
  if s.unfinished == 0 then
    return NOTHING
  end
  local in_run, ids = runs.entry_set(s), {}
  for m in inbox.each(s) do
    if not in_run[m.entry] and may_cancel(requester, m) then
      backlog.remove(s, m, 'cancelled', 'aborted')
      ids[#ids + 1] = m.id
    end
  end
  if s.run and aborts.may_stop(s, requester) then
    return stop(s, 'aborted', text.join(ids, ','), function(m) return may_cancel(requester, m) end)
  elseif #ids == 0 then
    return FORBIDDEN
  end
  after_cancelling(s)
  return 'ok  ' .. text.join(ids, ',') .. ' '
end

-- Clears the way for an interrupt that has just joined the front.
function aborts.interrupt(s, interrupt)
  local requester = { owner = interrupt.address.owner }
  for _, entry in ipairs(text.split(s.front)) do
    local m = entry ~= interrupt.entry and inbox.get(s, entry)
    if m and may_cancel(requester, m) then
      backlog.remove(s, m, 'superseded', 'interrupted')
    end
  end
  if s.run then
    endings.stop(s, 'interrupted')
  end
end

return aborts
