-- What a handler does while it runs. Each operation answers "fenced" if the attempt has lost its fence.
--
-- Events: delta, tool, steered.
local call = require('call')
local log = require('log')
local runs = require('runs')
local sessions = require('sessions')

local function fenced(operation)
  return function(name, fence, ...)
    local s = runs.fenced(name, fence)
    if not s then
      return 'fenced'
    end
    return operation(s, ...)
  end
end

local function progressed(s)
  local details = runs.edit_details(s)
  details.progress = call.now
  return details
end

-- Records progress, and any events as pairs of a type and "SEGMENT STATE REASON TEXT".
local function emit(s, activity, ids, ...)
  progressed(s).activity = activity
  local events = { ... }
  for i = 1, #events, 2 do
    if events[i] == 'delta' and not s.extra.deltas then
      s.extra.deltas = { from = s.events }
    end
    log.run_event(s, events[i], ids, events[i + 1])
  end
end

local function preview(s, ids, reply)
  require('outbox').preview(s, ids, reply)
end

-- Takes the steers on offer. Answers "MS_TO_WAIT ENTRIES"; it asks for a wait only when told to settle.
local function take(name, fence, next_segment, settle)
  local s = sessions.view(name)
  if not runs.holds_fence(s, fence) then
    return 'fenced'
  elseif s.waiting == 0 or not runs.accepts_steering(s) then
    return '0 '
  end
  s.dirty = true
  local steering = require('steering')
  local offers = steering.offers(s)
  if #offers == 0 then
    return '0 '
  end
  local wait = settle == '1' and require('schedule').quiet_at(s, offers[1]) - call.now or 0
  if wait > 0 then
    return string.format('%d ', wait)
  end
  for _, m in ipairs(offers) do
    steering.take(s, m)
  end
  progressed(s)
  log.run_event(s, 'steered', runs.ids(offers), next_segment .. ' running')
  require('totals')('steered', #offers)
  return '0 ' .. require('turns').attach(s, offers)
end

local function accept_steering(s, accept)
  runs.edit_details(s).closed = accept ~= '1' or nil
end

-- Notes a child before it is sent, so that no abort of this run can miss it.
local function adopt(s, child)
  local details = runs.edit_details(s)
  if details.stop then
    return 'stopped'
  end
  details.children = details.children or {}
  details.children[child] = true
end

-- The store is a hash: NAME holds the data, and "NAME ids" holds "RUN IDS" for the run that saved it.
local function saved_ids(s, store, name)
  local run, ids = string.match(redis.call('HGET', store, name .. ' ids') or '', '^(%S+) (%S*)$')
  return run == s.run.id and ids or ''
end

local function load(s, store, name)
  call.attach(redis.call('HGET', store, name) or '')
  return 'ok ' .. saved_ids(s, store, name)
end

local function save(s, store, name, data, ids)
  if data == '' then
    redis.call('HDEL', store, name, name .. ' ids')
    return
  end
  local text = require('text')
  local all = text.split(saved_ids(s, store, name))
  local known = text.set(all)
  for _, id in ipairs(text.split(ids)) do
    all[#all + 1] = not known[id] and id or nil
  end
  redis.call('HSET', store, name, data, name .. ' ids', s.run.id .. ' ' .. text.join(all, ','))
end

return {
  emit = fenced(emit),
  preview = fenced(preview),
  take = take,
  accept_steering = fenced(accept_steering),
  adopt = fenced(adopt),
  load = fenced(load),
  save = fenced(save),
}
