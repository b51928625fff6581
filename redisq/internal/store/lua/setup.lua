-- Prepares a shard, and guards changes to its ledger.
local call = require('call')

local setup = {}

-- Answers with the stored format, making it the caller's if there is none.
function setup.shard()
  redis.call('HSETNX', call.ledger, 'format', call.argv[2])
  local format = redis.call('HGET', call.ledger, 'format')
  call.mode = format == call.argv[2] and 'write'
  return format
end

-- Guards the writes that follow with a field of the ledger.
function setup.guard(field, expected)
  call.mode = (redis.call('HGET', call.ledger, field) or '') == expected and 'write'
  return not call.mode and 'moved'
end

return setup
