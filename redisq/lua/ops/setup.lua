-- Prepares a shard, and stores the settings that the whole fleet shares.
local call = require('call')
local keys = require('keys')
local ledger = require('ledger')

local setup = {}

local PADDING = string.rep('#', 65)

local function set_once(field, value)
  ledger.set(field, ledger.get(field) or value)
end

-- A process that is only catching up after Redis lost its data does not overrule one that has configured it since.
local function may_configure(what, overrule)
  if ledger.get('format') ~= call.format or ledger.get(what) and overrule ~= '1' then
    return false
  end
  ledger.set(what, '1')
  return true
end

-- Answers with the stored format, or nothing.
function setup.format()
  return ledger.get('format')
end

function setup.shard(default_retention)
  set_once('retention', default_retention)
  set_once('format', call.format)
  -- Starting from the time keeps fences rising even if Redis starts again empty.
  set_once('fence', call.now_text .. '00')
  -- A long member keeps these keys out of Redis's compact encodings, whose every operation is a linear search.
  redis.call('ZADD', keys.ready, '-1', PADDING)
  redis.call('HSET', keys.locks, PADDING, '')
  return setup.format()
end

function setup.retention(overrule, retention)
  if may_configure('retention_configured', overrule) then
    ledger.set('retention', retention)
  end
end

-- `lanes` is JSON: LANE -> { limit, starts, per }, for the lanes whose home is this shard.
function setup.lanes(overrule, lanes)
  if may_configure('lanes_configured', overrule) then
    require('slots').configure(cjson.decode(lanes))
  end
end

return setup
