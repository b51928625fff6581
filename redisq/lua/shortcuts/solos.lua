-- The commonest life of a message: it finds its session idle, runs alone, and completes.
--
-- The shortcuts accept, start, take and complete are the steps of that life, at a third of the general cost.
-- Each keeps what the next one needs in the cache, as a "solo":
--
--   state, idle                    the session's packed state, now and before the message came
--   id, entry, header, arrival     of the message
--   content                        until it starts
--   worker, fence, run, started    from then on
--
-- Any other operation on the session, or the loss of the cache, leaves it to the general way, which reads the notes.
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
