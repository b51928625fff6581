-- Prepares a shard, and guards changes to its ledger.
local call = require('call')

local setup = {}

-- Answers with the stored format, making it the caller's if there is none.
function setup.shard()
  redis.call('HSETNX', KEYS[1], 'format', call.format)
  local format = redis.call('HGET', KEYS[1], 'format')
  call.mode = format == call.format and 'write'
  return format
end

-- Guards the writes that follow with a field of the ledger.
function setup.guard(field, expected)
  call.mode = (redis.call('HGET', KEYS[1], field) or '') == expected and 'write'
  return not call.mode and 'moved'
end

return setup
