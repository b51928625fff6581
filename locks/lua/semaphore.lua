-- Lane semaphores, one table each in a store that has `get`, `put` and `names`. Slots are counted per worker and last
-- as long as its lease.
--
--   held         WORKER -> slots
--   waiters      "WORKER TICKET" of runs that need a slot to go on; they come before new turns
--   configured   { limit, starts, per }
--   limit, paused   an operator's changes
--   held_until   no run starts before this time
--   recent       see rate.lua
--
-- A "wait" is 0 if there is room, the milliseconds until there may be, or -1 until `save` reports the lane.
local rate = require('rate')

local UNTIL_TOLD = -1

return function(store, clock, built_in_limits)
  local semaphore, loaded, changed, opened = { names = store.names }, {}, {}, {}

  local function get(name)
    loaded[name] = loaded[name] or store.get(name) or { held = {}, waiters = {} }
    return loaded[name]
  end

  local function edit(name, may_open)
    changed[name], opened[name] = true, opened[name] or may_open
    return get(name)
  end

  local function configured_limit(name, lane)
    return lane.configured and lane.configured.limit or built_in_limits[name] or 1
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
    elseif lane.held_until and lane.held_until > clock.now then
      return 0, lane.held_until - clock.now
    end
    local starts, wait = rate.allowance(lane, clock.now)
    if starts <= waiters then
      return 0, wait or UNTIL_TOLD
    end
    return math.min(slots, starts - waiters), 0
  end

  local function position(lane, waiter)
    for i, other in ipairs(lane.waiters) do
      if other == waiter then
        return i
      end
    end
  end

  function semaphore.limit(name)
    local lane = get(name)
    return lane.limit or configured_limit(name, lane)
  end

  -- Returns how many new turns may start, and the wait.
  function semaphore.room(name)
    return room_behind(name, #get(name).waiters)
  end

  function semaphore.acquire(name, worker, count)
    if count > 0 then
      local lane = edit(name)
      lane.held[worker] = (lane.held[worker] or 0) + count
      rate.spend(lane, clock.now, count)
    end
  end

  -- `unused` of the slots started nothing, and do not count toward the rate.
  function semaphore.release(name, worker, count, unused)
    if count > 0 then
      local lane = edit(name, select(2, semaphore.room(name)) ~= 0)
      local left = (lane.held[worker] or 0) - count
      lane.held[worker] = left > 0 and left or nil
      rate.refund(lane, unused)
    end
  end

  function semaphore.withdraw(name, worker, ticket)
    local at = position(get(name), worker .. ' ' .. ticket)
    if at then
      table.remove(edit(name, true).waiters, at)
    end
  end

  -- Takes one slot once the earlier waiters have theirs. Returns the wait.
  function semaphore.ask(name, worker, ticket)
    local lane, waiter = edit(name), worker .. ' ' .. ticket
    local at = position(lane, waiter) or #lane.waiters + 1
    lane.waiters[at] = waiter
    local _, wait = room_behind(name, at - 1)
    if wait == 0 then
      semaphore.withdraw(name, worker, ticket)
      semaphore.acquire(name, worker, 1)
    end
    return wait
  end

  function semaphore.release_all(worker)
    for _, name in ipairs(semaphore.names()) do
      local lane = edit(name, true)
      lane.held[worker] = nil
      for i = #lane.waiters, 1, -1 do
        if string.sub(lane.waiters[i], 1, #worker) == worker then
          table.remove(lane.waiters, i)
        end
      end
    end
  end

  function semaphore.hold(name, time)
    local lane = edit(name)
    lane.held_until = math.max(lane.held_until or 0, time)
  end

  function semaphore.set_limit(name, limit)
    edit(name, true).limit = limit
  end

  function semaphore.set_paused(name, paused)
    edit(name, true).paused = paused or nil
  end

  function semaphore.reset(name)
    local lane = edit(name, true)
    lane.limit, lane.paused, lane.held_until = nil, nil, nil
  end

  function semaphore.configure(lanes)
    for _, name in ipairs(semaphore.names()) do
      edit(name, true).configured = nil
    end
    for name, configured in pairs(lanes) do
      edit(name, true).configured = configured
    end
  end

  function semaphore.describe(name)
    local lane = get(name)
    local configured = lane.configured or {}
    return string.format('%d %d %d %d %d %d %d', semaphore.limit(name), configured_limit(name, lane), active(lane),
      lane.paused and 1 or 0, configured.starts or 0, configured.per or 0, math.max((lane.held_until or 0) - clock.now, 0))
  end

  local function write(name, lane)
    lane.held_until = lane.held_until and lane.held_until > clock.now and lane.held_until or nil
    local in_use = next(lane.held) or lane.waiters[1] or lane.configured or lane.limit or lane.paused or lane.held_until
    store.put(name, in_use and lane or nil)
  end

  -- Writes the changes, and returns the lanes that someone may have been waiting for and that now have room.
  function semaphore.save()
    local with_room = {}
    for name, lane in pairs(loaded) do
      if changed[name] then
        with_room[#with_room + 1] = opened[name] and free(name, lane) > 0 and name or nil
        write(name, lane)
      end
      loaded[name], changed[name], opened[name] = nil, nil, nil
    end
    return with_room
  end

  return semaphore
end
