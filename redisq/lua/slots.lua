-- The semaphores of the lanes whose home is this shard.
local bell = require('bell')
local call = require('call')
local ledger = require('ledger')

local BUILT_IN_LIMITS = { main = 4, subagent = 8 }

local slots = require('semaphore')(ledger.tables('slots '), call, BUILT_IN_LIMITS)

call.at_end(function()
  for _, lane in ipairs(slots.save()) do
    bell.ring('room ' .. lane)
  end
end)

return slots
