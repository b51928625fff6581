-- The shard's small facts, in one hash that a call writes with one command.
--
--   format, retention   see ops/setup.lua, which also keeps retention_configured and lanes_configured
--   stamp               names the last call that changed the ledger or a session (see cache.lua)
--   fence, delivery     counters
--   "total NAME", "line LANE", "slots LANE", "destination NAME"
local buffer = require('buffer')
local cache = require('cache')
local call = require('call')
local codec = require('codec')

local format = string.format

local ledger = {}

local write, delete = buffer.command('HSET', 'ledger'), buffer.command('HDEL', 'ledger')
local changed = {}

-- A counter may come as a number or as its digits.
function ledger.get(field)
  return cache.shard.ledger[field]
end

-- Without a value, it deletes the field.
function ledger.set(field, value)
  local fields = cache.shard.ledger
  if fields[field] ~= value then
    fields[field], changed[field] = value, true
  end
end

function ledger.add(field, amount)
  local fields = cache.shard.ledger
  local sum = (fields[field] or 0) + amount
  fields[field], changed[field] = sum, true
  return sum
end

-- Has the call end with a new stamp, as any change to the ledger does.
function ledger.restamp()
  changed.stamp = true
end

-- Lists what follows a prefix in the fields that have it.
function ledger.names(prefix)
  local names = {}
  for field in pairs(cache.shard.ledger) do
    names[#names + 1] = string.sub(field, 1, #prefix) == prefix and string.sub(field, #prefix + 1) or nil
  end
  return names
end

-- Returns a store of tables, by name. Whoever changes one must put it back.
function ledger.tables(prefix)
  local store = {}
  function store.get(name)
    local field, shard = prefix .. name, cache.shard
    shard.decoded[field] = shard.decoded[field] or shard.ledger[field] and codec.decode(shard.ledger[field])
    return shard.decoded[field]
  end
  function store.put(name, value)
    cache.shard.decoded[prefix .. name] = value
    ledger.set(prefix .. name, value and codec.encode(value))
  end
  function store.names()
    return ledger.names(prefix)
  end
  return store
end

call.at_end(function()
  local fields = cache.shard.ledger
  if next(changed) then
    fields.stamp, changed.stamp = call.stamp(), true
  end
  for field in pairs(changed) do
    local value = fields[field]
    if value then
      write(field, type(value) == 'number' and format('%d', value) or value)
    else
      delete(field)
    end
    changed[field] = nil
  end
end)

return ledger
