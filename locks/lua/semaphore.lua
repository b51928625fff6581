-- Lane semaphores: JSON in the hash "semaphores". Slots are counted per worker, and last as long as its lease.
--
--   held            WORKER -> slots
--   waiters         "WORKER TICKET" of runs that need a slot to go on; they come before new turns
--   configured      { limit, starts, per }
--   limit, paused   an operator's changes
--   held_until      no run starts before this time
--   recent          see rate.lua
--
-- A "wait" is 0 if there is room, the milliseconds until there may be, or -1 until a notice says so.
local call = require('call')

local semaphore = {}

local UNTIL_TOLD, MAX_LANES = -1, 256
local BUILT_IN_LIMITS = { main = 4, subagent = 8 }

local loaded, stored, opened = {}, {}, {}

local function key() return call.prefix .. 'semaphores' end

local function get(name, may_open)
  if not loaded[name] then
    stored[name] = redis.call('HGET', key(), name)
    loaded[name] = stored[name] and cjson.decode(stored[name]) or { held = {}, waiters = {} }
  end
  opened[name] = opened[name] or may_open
  return loaded[name]
end

local function is_rated(lane)
  return lane.configured and lane.configured.starts
end

local function configured_limit(name, lane)
  return lane.configured and lane.configured.limit or BUILT_IN_LIMITS[name] or 1
end

local function active(lane)
  local total = 0
  for _, slots in pairs(lane.held) do
    total = total + slots
  end
  return total
end

local function free(name, lane)
  return lane.paused and 0 or (lane.limit or configured_limit(name, lane)) - active(lane)
end

local function room_behind(name, waiters)
  local lane = get(name)
  local slots = free(name, lane) - waiters
  if slots <= 0 then
    return 0, UNTIL_TOLD
  elseif lane.held_until and lane.held_until > call.now then
    return 0, lane.held_until - call.now
  elseif not is_rated(lane) then
    return slots, 0
  end
  local starts, wait = require('rate').allowance(lane, call.now)
  if starts <= waiters then
    return 0, wait or UNTIL_TOLD
  end
  return math.min(slots, starts - waiters), 0
end

-- Returns how many new turns may start, and the wait.
function semaphore.room(name)
  return room_behind(name, #get(name).waiters)
end

function semaphore.acquire(name, count)
  local lane = get(name)
  if count > 0 then
    lane.held[call.caller] = (lane.held[call.caller] or 0) + count
    if is_rated(lane) then
      require('rate').spend(lane, call.now, count)
    end
  end
end

-- `unused` of the slots started nothing, and do not count toward the rate.
function semaphore.release(name, count, unused)
  if count > 0 then
    local lane = get(name, select(2, semaphore.room(name)) ~= 0)
    local left = (lane.held[call.caller] or 0) - count
    lane.held[call.caller] = left > 0 and left or nil
    if is_rated(lane) then
      require('rate').refund(lane, unused)
    end
  end
end

-- Returns slots, and takes up to `wanted`. Answers "TAKEN WAIT".
function semaphore.trade(name, wanted, freed, unused)
  semaphore.release(name, freed + 0, unused + 0)
  local taken = math.min(wanted + 0, (semaphore.room(name)))
  semaphore.acquire(name, taken)
  return string.format('%d %d', taken, select(2, semaphore.room(name)))
end

-- Removes the waiters whose names start so.
local function unwait(lane, start)
  for i = #lane.waiters, 1, -1 do
    if string.sub(lane.waiters[i], 1, #start) == start then
      table.remove(lane.waiters, i)
    end
  end
end

function semaphore.withdraw(name, ticket)
  unwait(get(name, true), call.caller .. ' ' .. ticket)
end

-- Takes one slot once the earlier waiters have theirs. Answers with the wait.
function semaphore.ask(name, ticket)
  local waiters, waiter, at = get(name).waiters, call.caller .. ' ' .. ticket, 1
  while waiters[at] and waiters[at] ~= waiter do
    at = at + 1
  end
  waiters[at] = waiter
  local _, wait = room_behind(name, at - 1)
  if wait == 0 then
    semaphore.withdraw(name, ticket)
    semaphore.acquire(name, 1)
  end
  return string.format('%d', wait)
end

function semaphore.release_all(token)
  for _, name in ipairs(redis.call('HKEYS', key())) do
    get(name, true).held[token] = nil
    unwait(get(name), token)
  end
end

function semaphore.hold(name, ms)
  get(name).held_until = math.max(get(name).held_until or 0, call.now + ms)
end

-- Makes an operator's change, in which an empty argument changes nothing.
function semaphore.update(name, reset, limit, paused, ad_hoc)
  local lane = get(name, true)
  if ad_hoc == '1' and not stored[name] and redis.call('HLEN', key()) >= MAX_LANES then
    return 'crowded'
  elseif reset == '1' then
    lane.limit, lane.paused, lane.held_until = nil, nil, nil
  end
  lane.limit, lane.paused = tonumber(limit) or lane.limit, paused == '1' or paused == '' and lane.paused or nil
end

function semaphore.configure(lanes)
  for _, name in ipairs(redis.call('HKEYS', key())) do
    get(name, true).configured = nil
  end
  for name, configured in pairs(cjson.decode(lanes)) do
    get(name, true).configured = configured
  end
end

function semaphore.describe(name)
  local lane = get(name)
  local configured, limit = lane.configured or {}, configured_limit(name, lane)
  return { lane.limit or limit, limit, active(lane), lane.paused and 1 or false, configured.starts or 0, configured.per or 0,
    math.max((lane.held_until or 0) - call.now, 0) }
end

call.at_end(function()
  for name, lane in pairs(loaded) do
    local is_held = lane.held_until and lane.held_until > call.now
    local in_use = next(lane.held) or lane.waiters[1] or lane.configured or lane.limit or lane.paused or is_held
    local encoded = in_use and cjson.encode(lane) or false
    if encoded and encoded ~= stored[name] and call.kind ~= 'read' then
      redis.call('HSET', key(), name, encoded)
    elseif stored[name] and not encoded and call.kind ~= 'read' then
      redis.call('HDEL', key(), name)
    end
    if opened[name] and free(name, lane) > 0 then
      call.notify('room ' .. name)
    end
    loaded[name], stored[name], opened[name] = nil, nil, nil
  end
end)

return semaphore
