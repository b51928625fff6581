-- Removes what has outlived its retention from one session, a bounded amount per call.
-- Each step returns when it next has something to do, or nil.
local call = require('call')
local expiry = require('expiry')
local log = require('log')
local records = require('records')
local sessions = require('sessions')

local PAGE = 64

-- A busy session is tidied in a few sweeps per retention period, not once per message.
local function with_slack(time, period)
  return time and math.max(time, call.now + math.floor(period / 8))
end

local function earlier(a, b)
  return a and b and math.min(a, b) or a or b
end

local function trim_deltas(s)
  local deltas = s.extra.deltas
  if not deltas or not deltas.due or deltas.due > call.now then
    return deltas and deltas.due
  end
  local base = log.base(s)
  local from = math.max(deltas.from, base)
  local count = math.min(deltas.to - from, PAGE)
  for i, event in ipairs(count > 0 and log.read(s, from, count) or {}) do
    if string.sub(event, 1, 6) == 'delta ' then
      redis.call('LSET', s.log, from - base + i - 1, '')
    end
  end
  deltas.from = from + count
  if deltas.from < deltas.to then
    return call.now
  elseif deltas.ended > deltas.to then
    deltas.to, deltas.due = deltas.ended, call.now + call.retention.deltas
  elseif s.run then
    deltas.due = nil
  else
    s.extra.deltas = nil
    return nil
  end
  return deltas.due
end

local function trim_events(s)
  local base = log.base(s)
  for i, event in ipairs(log.read(s, base, PAGE)) do
    local expires = (string.match(event, '^%a+ (%d+)') or 0) + call.retention.events
    if expires > call.now then
      log.trim(s, base + i - 1)
      return with_slack(expires, call.retention.events)
    end
  end
  log.trim(s, math.min(base + PAGE, s.events))
  return base + PAGE < s.events and call.now or nil
end

local function sweep_records(s)
  local sweep = s.extra.sweep or {}
  if not sweep.cursor and sweep.due and sweep.due > call.now then
    return sweep.due
  end
  local due = sweep.cursor and sweep.due
  local page = redis.call('HSCAN', s.records, sweep.cursor or '0', 'COUNT', PAGE)
  for i = 1, #page[2], 2 do
    local id = page[2][i]
    local r = string.sub(id, 1, 1) ~= '!' and records.decode(page[2][i + 1])
    local expires = r and records.expires(r)
    if expires and expires <= call.now then
      records.delete(s, id, r)
    else
      due = earlier(due, expires)
    end
  end
  if page[1] ~= '0' then
    -- A message may end behind the cursor while the sweep goes on.
    s.extra.sweep = { cursor = page[1], due = earlier(due, s.unfinished > 0 and call.now + call.retention.messages) or nil }
    return call.now
  end
  due = with_slack(due, call.retention.messages) or nil
  s.extra.sweep = due and { due = due }
  return due
end

local function expire_conversation(s, store)
  if call.retention.conversations == 0 or s.unfinished > 0 or redis.call('EXISTS', store) == 0 then
    return nil
  end
  local expires = s.at + call.retention.conversations
  if expires > call.now then
    return expires
  end
  redis.call('DEL', store)
end

local function session(name, store)
  local s = sessions.open(name)
  local due = earlier(trim_deltas(s), trim_events(s))
  due = earlier(due, sweep_records(s))
  due = earlier(due, expire_conversation(s, store))
  expiry.book(s, due or nil)
  -- With nothing unfinished, booked or extra, the session's state goes too.
  if not due and s.unfinished == 0 and not s.extra.override and redis.call('EXISTS', s.records, store) == 0 then
    s.extra = {}
  elseif not due then
    s.extra.lasting = true
  end
end

return { session = session }
