-- Accepts a message.
--
-- Answers "ENTRY" and, if it is not the one that came, the mode; or "duplicate", or "refused WHY" with nothing stored.
-- Events: queued; then removed or summarized for what the message displaces.
local call = require('call')
local count = require('totals')
local decimal = require('text').decimal
local inbox = require('inbox')
local lines = require('lines')
local log = require('log')
local policies = require('policies')
local records = require('records')
local runs = require('runs')
local schedule = require('schedule')
local sessions = require('sessions')

local send = {}

local NO_OVERRIDE = {}

local function can_steer(s, address)
  return runs.accepts_steering(s) and inbox.compatible(runs.address(s), address)
end

local function resolve(s, m, policy, override)
  local mode = not policy.own_mode and override.mode or m.mode
  if policy.tell then
    mode = can_steer(s, m.address) and 'steer' or 'followup'
  elseif mode == 'interrupt' and s.run and not require('aborts').may_stop(s, m.address) then
    mode = 'followup'
  end
  local window = not policy.own_window and override.window or m.window
  if mode ~= m.mode or window ~= m.window then
    inbox.resolve(m, mode, window)
  end
end

local function limit_exceeded(s, m, policy)
  if policy.if_idle and s.unfinished > 0 then
    return 'busy'
  elseif s.unfinished >= policy.max_messages then
    return 'session_messages'
  elseif s.bytes + m.size > policy.max_bytes then
    return 'session_bytes'
  elseif not (lines.of[m.address.lane] or lines.create(m.address.lane)) then
    return 'lanes'
  elseif m.address.deliver ~= '' and not require('outbox').destination(m.address.deliver) then
    return 'destinations'
  end
end

local function store(s, m)
  inbox.append(s, m)
  log.queued(s, m.id, call.now)
  s.accepted = m.arrival
  local line = lines.of[m.address.lane]
  line.depth = line.depth + 1
  if s.unfinished == 1 and line.ready >= inbox.LONG_LINE then
    inbox.shrink(s.inbox, m.size)
  end
  count('accepted', 1)
  if m.address.deliver ~= '' then
    require('outbox').queued(s, m)
  end
end

local function go_in_front(s, m)
  local was_idle = s.unfinished == 1
  s.front = s.front == '' and m.entry or s.front .. ',' .. m.entry
  if not was_idle then
    require('aborts').interrupt(s, m)
  end
  schedule.update(s, was_idle and m)
end

local function wait_behind(s, m, is_tell, evicted, drop)
  s.waiting = s.waiting + 1
  if evicted and drop == 'old' then
    require('backlog').remove(s, evicted, 'dropped', 'cap')
  elseif evicted then
    require('backlog').fold(s, evicted)
  end
  if not s.run then
    if evicted or s.window ~= '0' then
      schedule.update(s)
    end
  elseif evicted or m.mode ~= 'followup' and m.mode ~= 'collect' and can_steer(s, m.address) then
    if is_tell and m.mode == 'steer' then
      s.extra.tells = s.extra.tells or {}
      table.insert(s.extra.tells, m.entry)
    end
    if s.phase == 'running' then
      runs.signal(s)
    end
  end
end

local function accept(s, policy, content)
  -- Entry ids must rise even if Redis's clock steps back.
  local arrival, override = s.accepted > call.now and s.accepted or call.now, s.extra.override
  local m = inbox.message(decimal[arrival] .. '-' .. decimal[s.events], content)
  local mode = m.mode
  m.arrival = arrival
  if override or policy.tell or m.mode == 'interrupt' then
    resolve(s, m, policy, override or NO_OVERRIDE)
  end
  local cap = override and not policy.own_cap and tonumber(override.cap or policy.cap) or policy.cap
  local drop = override and not policy.own_drop and override.drop or policy.drop

  local in_front, refusal = s.unfinished == 0 or m.mode == 'interrupt', limit_exceeded(s, m, policy)
  local evicted = not refusal and not in_front and s.waiting >= cap
    and require('backlog').overflow(s, cap, m, policy.tell)
  refusal = refusal or evicted and drop == 'new' and 'queue_full'
  if refusal then
    return records.get(s, m.id) and 'duplicate' or 'refused ' .. refusal
  elseif not records.create(s, m) then
    return 'duplicate'
  end

  store(s, m)
  if in_front then
    go_in_front(s, m)
  else
    wait_behind(s, m, policy.tell, evicted, drop)
  end
  return m.mode == mode and m.entry or m.entry .. ' ' .. m.mode
end

function send.message(policy_line)
  local policy = policies[policy_line]
  return function(name, content)
    return accept(sessions.open(name), policy, content)
  end
end

return send
