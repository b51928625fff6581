-- Prepares a shard, and stores the settings that the whole fleet shares.
local call = require('call')
local keys = require('keys')

local setup = {}

local PADDING = string.rep('#', 65)

-- A process that is only catching up after Redis lost its data does not overrule one that has configured it since.
local function may_configure(what, overrule)
  return redis.call('HSETNX', keys.meta, what, '1') == 1 or overrule == '1'
end

-- Answers with the stored format, or nothing.
function setup.format()
  return call.stored_format or ''
end

function setup.shard(default_retention)
  redis.call('HSETNX', keys.meta, 'retention', default_retention)
  redis.call('HSETNX', keys.meta, 'format', call.format)
  -- Starting from the time keeps fences rising even if Redis starts again empty.
  redis.call('HSETNX', keys.meta, 'fence', call.now_text .. '00')
  -- A long member keeps these keys out of Redis's compact encodings, whose every operation is a linear search.
  redis.call('ZADD', keys.ready, '-1', PADDING)
  redis.call('HSET', keys.locks, PADDING, '')
  call.stored_format = redis.call('HGET', keys.meta, 'format')
  return call.stored_format
end

function setup.retention(overrule, retention)
  if call.stored_format == call.format and may_configure('retention_configured', overrule) then
    redis.call('HSET', keys.meta, 'retention', retention)
  end
end

-- `lanes` is JSON: LANE -> { limit, starts, per }, for the lanes whose home is this shard.
function setup.lanes(overrule, lanes)
  if call.stored_format == call.format and may_configure('lanes_configured', overrule) then
    require('slots').configure(cjson.decode(lanes))
  end
end

return setup
