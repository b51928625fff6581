-- Accepts a message.
--
-- Answers "ENTRY MODE", "duplicate", or "refused WHY" with nothing stored.
-- Events: queued; then removed or summarized for what the message displaces.
local call = require('call')
local count = require('totals')
local inbox = require('inbox')
local lines = require('lines')
local log = require('log')
local records = require('records')
local schedule = require('schedule')
local sessions = require('sessions')

local send = {}

local NO_OVERRIDE = {}

local policies = {}

-- A policy holds the message's own settings, the configured ones, its flags and the session's limits.
local function parse_policy(line)
  local own_mode, own_window, own_cap, own_drop, mode, window, cap, drop, flag, max_messages, max_bytes =
    string.match(line, '^(%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*)$')
  policies[line] = {
    own = {
      mode = own_mode ~= '' and own_mode, window = own_window ~= '' and own_window,
      cap = own_cap ~= '' and tonumber(own_cap), drop = own_drop ~= '' and own_drop,
    },
    mode = mode, window = window, cap = tonumber(cap), drop = drop,
    if_idle = flag == 'if_idle', tell = flag == 'tell',
    max_messages = tonumber(max_messages), max_bytes = tonumber(max_bytes),
  }
  return policies[line]
end

local function can_steer(s, address)
  local runs = require('runs')
  return runs.accepts_steering(s) and inbox.compatible(runs.head(s).address, address)
end

local function resolve_mode(s, policy, override, address)
  if policy.tell then
    return can_steer(s, address) and 'steer' or 'followup'
  end
  local mode = policy.own.mode or override.mode or policy.mode
  if mode == 'interrupt' and s.run and not require('aborts').may_stop(s, address) then
    return 'followup'
  end
  return mode
end

local function limit_exceeded(s, m, policy)
  if policy.if_idle and s.unfinished > 0 then
    return 'busy'
  elseif s.unfinished >= policy.max_messages then
    return 'session_messages'
  elseif s.bytes + m.size > policy.max_bytes then
    return 'session_bytes'
  elseif not lines.ensure(m.address.lane) then
    return 'lanes'
  elseif m.address.deliver ~= '' and not require('outbox').destination(m.address.deliver) then
    return 'destinations'
  end
end

local function store(s, m, now)
  inbox.append(s, m)
  log.append(s, 'queued ' .. call.now_text .. ' ' .. m.id)
  s.accepted = now
  local line = lines.get(m.address.lane)
  line.depth = line.depth + 1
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
  elseif m.mode ~= 'followup' and (evicted or m.mode ~= 'collect' and can_steer(s, m.address)) then
    if is_tell then
      s.extra.tells = s.extra.tells or {}
      table.insert(s.extra.tells, m.entry)
    end
    if s.phase == 'running' then
      require('runs').signal(s)
    end
  end
end

function send.message(name, id, address_line, policy_line, body)
  local s, address = sessions.open(name), inbox.address(address_line)
  local policy, override = policies[policy_line] or parse_policy(policy_line), s.extra.override or NO_OVERRIDE
  local own = policy.own
  local mode, window = resolve_mode(s, policy, override, address), own.window or override.window or policy.window
  -- Entry ids must rise even if Redis's clock steps back.
  local now = tonumber(s.accepted) > call.now and s.accepted or call.now_text
  local header = id .. ' ' .. mode .. ' ' .. window .. ' ' .. address_line
  local m = {
    entry = now .. string.format('-%d', s.events), header = header, size = #header + #body, body = body,
    id = id, mode = mode, window = window, address = address,
  }

  local in_front, refusal = s.unfinished == 0 or mode == 'interrupt', limit_exceeded(s, m, policy)
  local cap, drop = own.cap or tonumber(override.cap or policy.cap), own.drop or override.drop or policy.drop
  local evicted = not refusal and not in_front and s.waiting >= cap
    and require('backlog').overflow(s, cap, m, policy.tell)
  refusal = refusal or evicted and drop == 'new' and 'queue_full'
  if refusal then
    return records.get(s, id) and 'duplicate' or 'refused ' .. refusal
  elseif not records.create(s, m) then
    return 'duplicate'
  end

  store(s, m, now)
  if in_front then
    go_in_front(s, m)
  else
    wait_behind(s, m, policy.tell, evicted, drop)
  end
  return m.entry .. ' ' .. mode
end

return send
