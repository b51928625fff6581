-- Runs one batch of operations on one shard, atomically and at most once.
--
-- Keys: the shard's, then three for each declared session, then any that operations name.
-- Arguments: the call's header (see call.lua), then its operations (see batch.lua).
-- Reply: the call's number and one line per operation, then for each that has attachments its number, their count
--   and themselves. A repeated call gets the same lines, and 0 in place of the attachments.
local batch = require('batch')
local cache = require('cache')
local call = require('call')
local keys = require('keys')
local text = require('text')

local redis = redis

local function run_batch(declared_keys, argv)
  local reply = call.reply
  reply[1] = text.join(batch(declared_keys, argv), '\n')
  call.flush()
  return reply
end

local function remember(memory)
  redis.call('SET', keys.call, memory, 'PX', call.memory_ms)
end

-- Out of memory, Redis judges a script by its first write. Sends open with one that can be refused.
local function recall()
  if call.kind == 'send' then
    return redis.call('GETSET', keys.call, '') or ''
  end
  return redis.call('GETDEL', keys.call) or ''
end

local function run_once(declared_keys, argv)
  local memory = recall()
  local step = call.sequence - (string.match(memory, '^%d+') or 0)
  if step <= 0 then
    remember(memory)
    return { memory, 0 }
  elseif step > 1 and call.kind == 'work' then
    return redis.error_reply('FENCED Redis has lost writes that it acknowledged')
  end
  local reply = run_batch(declared_keys, argv)
  remember(reply[1])
  return reply
end

return function(declared_keys, argv)
  call.begin(declared_keys, argv)
  local kind = call.kind
  cache.open(kind == 'setup')
  local stored = cache.shard.ledger
  call.set_retention(stored.retention)
  if stored.format ~= call.format and kind ~= 'setup' then
    return redis.error_reply(stored.format and 'FORMAT ' .. stored.format or 'EMPTY shard')
  elseif kind == 'read' then
    return run_batch(declared_keys, argv)
  elseif kind == 'setup' then
    recall()
    return run_batch(declared_keys, argv)
  elseif kind == 'replicated-read' then
    -- WAIT covers only what precedes this connection's last write.
    recall()
    remember('')
    return run_batch(declared_keys, argv)
  elseif kind == 'work' and not require('lease').held(keys.lease) then
    return redis.error_reply('FENCED the lease has run out')
  end
  return run_once(declared_keys, argv)
end
