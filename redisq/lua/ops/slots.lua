-- Works a lane's semaphore on its home shard. WAIT is as in semaphore.lua.
local call = require('call')
local slots = require('slots')

local ops = {}

-- Returns `freed` slots, of which `unused` started nothing, and takes up to `wanted`. Answers "TAKEN WAIT".
function ops.trade(lane, freed, unused, wanted)
  slots.release(lane, call.caller, tonumber(freed), tonumber(unused))
  local taken = math.min(tonumber(wanted), (slots.room(lane)))
  slots.acquire(lane, call.caller, taken)
  local _, wait = slots.room(lane)
  return string.format('%d %d', taken, wait)
end

-- Queues for one slot, ahead of new turns. Answers "WAIT", which is 0 once the slot is the caller's.
function ops.ask(lane, ticket)
  return string.format('%d', slots.ask(lane, call.caller, ticket))
end

function ops.withdraw(lane, ticket)
  slots.withdraw(lane, call.caller, ticket)
end

function ops.hold(lane, ms)
  slots.hold(lane, call.now + ms)
end

-- An empty argument changes nothing.
function ops.update(lane, reset, limit, paused)
  local names = slots.names()
  if #names >= require('lines').MAX_LANES and not require('text').set(names)[lane] then
    return 'refused lanes'
  end
  if reset == '1' then
    slots.reset(lane)
  end
  if limit ~= '' then
    slots.set_limit(lane, tonumber(limit))
  end
  if paused ~= '' then
    slots.set_paused(lane, paused == '1')
  end
end

-- Answers "LIMIT CONFIGURED ACTIVE PAUSED STARTS PER_MS HELD_MS".
function ops.describe(lane)
  return slots.describe(lane)
end

-- Answers with the lanes that have a semaphore or a line on this shard.
function ops.names()
  local names = slots.names()
  for name in pairs(require('lines').all()) do
    names[#names + 1] = name
  end
  return table.concat(names, ',')
end

return ops
