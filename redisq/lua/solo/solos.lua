-- The commonest life of a message: it finds its session idle, runs alone, and completes.
--
-- The shortcuts in this folder take a whole batch through a step of that life, for a third of the general cost.
-- They store short states (see state.lua), and keep what the next step needs in the cache, as a "solo":
--
--   state, idle                    the session's packed state, now and before the message came
--   id, entry, header, arrival     of the message
--   content                        until it starts
--   worker, fence, run, started    from then on
--
-- They take only what they are sure of, and write nothing for the rest. Any other operation on the session, or the
-- loss of the cache, leaves it to the general way, which reads the short state.
--
-- For speed, they spell out again the records, events and answers of the general way. Change both together:
-- shortcuts_redis_test.go compares them.
local cache = require('cache')

local solos = {}

-- For the cache's budget, beside the content.
solos.WEIGHT = 1024

-- Finished solos, since building a table costs more than filling it.
solos.spare, solos.MAX_SPARE = {}, 256

-- Returns the solo, if the session has one and the general way is not working on it.
function solos.find(name)
  local shard = cache.shard
  return not shard.sessions[name] and shard.solos[name]
end

function solos.drop(name, solo)
  local shard = cache.shard
  shard.solos[name], shard.weight = nil, shard.weight - solos.WEIGHT - #solo.content
end

return solos
