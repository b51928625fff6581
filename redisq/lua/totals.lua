-- The shard's counters, for metrics. Returns a function that adds to one.
local ledger = require('ledger')
local memo = require('memo')

local add, fields = ledger.add, memo(function(name) return 'total ' .. name end)

return function(name, amount)
  add(fields[name], amount)
end
