-- The shard's counters: fields of the hashes "totals", and "depths" of the lanes. A field goes when it falls to zero.
local call = require('call')

local counters = {}

local MAX_LANES = 256

local tallies, new_lanes = {}, 0

-- Counts changes that are written as "HASH FIELD AMOUNT " each. Most in a batch are the same few.
function counters.tally(line, times)
  tallies[line] = (tallies[line] or 0) + times
end

-- Says whether a lane that nobody configured may have work.
function counters.has_room(lane)
  local depths = call.prefix .. 'depths'
  if redis.call('HEXISTS', depths, lane) == 1 then
    return true
  end
  new_lanes = new_lanes + 1
  return redis.call('HLEN', depths) + new_lanes <= MAX_LANES
end

call.at_end(function()
  if next(tallies) then
    for line, times in pairs(tallies) do
      for hash, field, amount in string.gmatch(times > 0 and line or '', '(%S+) (%S+) (%S+) ') do
        if redis.call('HINCRBY', call.prefix .. hash, field, amount * times) == 0 then
          redis.call('HDEL', call.prefix .. hash, field)
        end
      end
    end
    tallies, new_lanes = {}, 0
  end
end)

return counters
