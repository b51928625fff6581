-- Which waiting messages are on offer to the active run. Offers are worked out when they are needed, not
-- stored, so starting and ending a run cost nothing for the steers that it leaves alone.
local inbox = require('inbox')
local records = require('records')
local runs = require('runs')
local text = require('text')

local steering = {}

steering.MODES = { ['steer'] = true, ['queue'] = true, ['steer-backlog'] = true }

local function is_kept_copy(s, m)
  return m.mode == 'steer-backlog' and records.has_flag(records.get(s, m.id), 'k')
end

local NONE = {}

-- The entries that wait for a turn of their own: those in front, and those folded into a summary.
function steering.set_aside(s)
  return (s.front ~= '' or s.extra.folded) and text.set(s.extra.folded, text.set(text.split(s.front))) or NONE
end

-- Iterates over the messages that are not in the run, in arrival order, each with whether it is on offer and
-- whether later ones are blocked. Only an explicit steer (a tell) passes a block.
function steering.survey(s)
  local first, in_run, set_aside = s.run.first, runs.entry_set(s), steering.set_aside(s)
  local address, tells = first.address, s.extra.tells and text.set(s.extra.tells) or NONE
  local after = s.extra.taken_through or s.oldest and s.oldest.entry == first.entry and first.entry
  local next_message = inbox.each(s, after, steering.MODES[first.mode] and s.waiting)
  local leading, blocked = true, false
  return function()
    local m = next_message()
    while m and in_run[m.entry] do
      s.extra.taken_through = leading and m.entry or s.extra.taken_through
      m = next_message()
    end
    leading = false
    if not m or m.address.route ~= address.route or is_kept_copy(s, m) then
      return m, false, blocked
    end
    local fits = steering.MODES[m.mode] and not set_aside[m.entry] and inbox.compatible(address, m.address)
    blocked = blocked or not fits
    return m, fits and (not blocked or tells[m.entry]), blocked
  end
end

-- Returns what a boundary takes: the offers before a second `queue` message or a block, and every tell.
function steering.offers(s)
  local offers, seen, has_queued = {}, {}, false
  for m, offered, blocked in steering.survey(s) do
    if blocked or offered and m.mode == 'queue' and has_queued then
      break
    end
    if offered then
      offers[#offers + 1], seen[m.entry] = m, true
      has_queued = has_queued or m.mode == 'queue'
    end
  end
  for _, entry in ipairs(s.extra.tells or NONE) do
    local m = not seen[entry] and inbox.get(s, entry)
    if m and inbox.compatible(runs.address(s), m.address) then
      offers[#offers + 1] = m
    end
  end
  return offers
end

function steering.forget_tell(s, entry)
  if text.remove(s.extra.tells, entry) and #s.extra.tells == 0 then
    s.extra.tells = nil
  end
end

function steering.take(s, m)
  local details = runs.edit_details(s)
  details.steers = details.steers or {}
  details.steers[#details.steers + 1] = m.entry
  steering.forget_tell(s, m.entry)
  if m.mode == 'steer-backlog' then
    details.copies = details.copies or {}
    details.copies[m.entry] = m.id
    records.set_kept(s, m.id, true)
  else
    s.waiting = s.waiting - 1
    if s.run.messages then
      table.insert(s.run.messages, m)
    end
  end
end

-- Makes taken steers waiting messages again.
function steering.hand_back(s, entries)
  local details, returned, kept = runs.details(s), text.set(text.split(entries)), {}
  for _, entry in ipairs(details.steers or {}) do
    if not returned[entry] or details.pinned and details.pinned[entry] then
      kept[#kept + 1] = entry
    elseif details.copies and details.copies[entry] then
      records.set_kept(s, details.copies[entry], false)
      details.copies[entry] = nil
    else
      s.waiting = s.waiting + 1
    end
  end
  details.steers, s.run.messages = kept[1] and kept or nil, false
end

return steering
