-- Keeps what a shard's calls have decoded, so that the next call need not read it again.
--
-- It holds nothing that Redis lacks: every change is written in the call that makes it, with a new stamp (see
-- ledger.lua). Any other stamp than the one kept here means that something else has written since, as after a
-- failover or a restore, and the call starts from nothing. So does every call that runs as a plain script.
local keys = require('keys')

local redis = redis

-- Roughly, in bytes. Past the budget, all is dropped.
local BUDGET, SHARD_WEIGHT = 8 * 1024 * 1024, 16 * 1024

-- `shard` is the current call's, and `lasts` says whether the next call will see it. A shard has:
--   ledger, decoded    the ledger's fields, and the tables decoded from them (see ledger.lua)
--   sessions, solos    by name (see sessions.lua and shortcuts/solos.lua)
--   lines              by lane (see lines.lua)
--   weight             to which whoever keeps more than a little here adds its size
local cache = { shard = false, lasts = false }

-- A longer message is read again when it is needed.
cache.MAX_CONTENT = 64 * 1024

-- The shards by their ledger's key, and the weight of all but the current one.
local shards, others_weight = {}, 0

local function read_shard()
  local ledger, fields = {}, redis.call('HGETALL', keys.ledger)
  for i = 1, #fields, 2 do
    ledger[fields[i]] = fields[i + 1]
  end
  return { ledger = ledger, decoded = {}, sessions = {}, solos = {}, lines = {}, weight = SHARD_WEIGHT }
end

function cache.open(afresh)
  cache.lasts = cache.shard and true
  local weight = others_weight + (cache.shard and cache.shard.weight or 0)
  if weight > BUDGET then
    shards, weight = {}, 0
  end
  local shard = shards[keys.ledger]
  others_weight = weight - (shard and shard.weight or 0)
  if afresh or not shard or shard.ledger.stamp ~= redis.call('HGET', keys.ledger, 'stamp') then
    shard = read_shard()
    shards[keys.ledger] = shard
  end
  cache.shard = shard
end

return cache
