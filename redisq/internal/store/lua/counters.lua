-- The shard's counters: fields of the hashes "totals", and "depths" of the lanes. A field goes when it falls to zero.
local call = require('call')

local counters = {}

local MAX_LANES = 256

local tallies = {}

-- Counts changes that are written as "HASH/FIELD/AMOUNT;" each. Most in a batch are the same few.
function counters.tally(line, times)
  tallies[line] = (tallies[line] or 0) + times
end

local new_lanes = 0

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
  local sums = {}
  for line, times in pairs(tallies) do
    for counter, amount in string.gmatch(line, '([^;]+)/(%-?%d+);') do
      sums[counter] = (sums[counter] or 0) + amount * times
    end
  end
  for counter, sum in pairs(sums) do
    local hash, field = string.match(counter, '^(%a+)/(.*)$')
    if sum ~= 0 and redis.call('HINCRBY', call.prefix .. hash, field, sum) <= 0 then
      redis.call('HDEL', call.prefix .. hash, field)
    end
  end
end)

return counters
