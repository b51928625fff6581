-- Keeps what a shard's calls have decoded, so that the next call need not read it again.
--
-- It holds nothing that Redis lacks: every change is written in the call that makes it, with a new stamp (see
-- ledger.lua). Any other stamp than the one kept here means that something else has written since, as after a
-- failover or a restore, and the call starts from nothing. So does every call that runs as a plain script.
local keys = require('keys')

local redis = redis

-- Roughly, in bytes. Past the budget, all is dropped.
local BUDGET, SHARD_WEIGHT = 8 * 1024 * 1024, 16 * 1024

-- `shard` is the current call's, and `lasts` says whether the next call will see it.
-- Whoever keeps more than a little there adds its size to `weight`.
local cache = { shard = false, lasts = false, weight = 0 }

-- A longer message is read again when it is needed.
cache.MAX_CONTENT = 64 * 1024

local shards = {}

function cache.open(afresh)
  cache.lasts = cache.shard and true
  if cache.weight > BUDGET then
    shards, cache.weight = {}, 0
  end
  local shard = shards[keys.ledger]
  if afresh or not shard or shard.ledger.stamp ~= redis.call('HGET', keys.ledger, 'stamp') then
    shard = { ledger = {}, decoded = {}, sessions = {}, solos = {}, lines = {} }
    local fields = redis.call('HGETALL', keys.ledger)
    for i = 1, #fields, 2 do
      shard.ledger[fields[i]] = fields[i + 1]
    end
    shards[keys.ledger], cache.weight = shard, cache.weight + SHARD_WEIGHT
  end
  cache.shard = shard
end

return cache
