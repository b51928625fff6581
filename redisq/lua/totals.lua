-- The shard's counters, for metrics. Returns a function that adds to one.
local call = require('call')
local decimal = require('text').decimal
local keys = require('keys')

local added = {}

call.at_end(function()
  for name, amount in pairs(added) do
    redis.call('HINCRBY', keys.totals, name, decimal[amount])
    added[name] = nil
  end
end)

return function(name, amount)
  added[name] = (added[name] or 0) + amount
end
