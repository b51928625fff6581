-- A worker's presence on a shard, its timers, and its retirement.
local call = require('call')
local lease = require('lease')

local format = string.format

local workers = {}

local PAGE = 128

-- Returns the milliseconds until the lowest score in a sorted set, at least 1, or 0 if it has none.
local function time_to_first(key, from)
  local first = redis.call('ZRANGEBYSCORE', key, from, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return first and math.max(first - call.now, 1) or 0
end

local function due(key)
  return redis.call('ZRANGEBYSCORE', key, '-inf', call.now_text, 'LIMIT', '0', PAGE)
end

-- Extends the caller's lease. Answers with sections parted by tabs: the milliseconds to the next lease's end, timer and
-- expiry; the overdue workers; "LANE READY" for each lane; and a page of the caller's signals.
function workers.heartbeat(lease_ms, profile)
  lease.extend(call.caller, lease_ms)
  redis.call('HSET', call.prefix .. 'profiles', call.caller, profile)
  local leases, timers = call.prefix .. 'workers', call.prefix .. 'timers'
  local expiry = redis.call('HEXISTS', call.ledger, 'rescan') == 1 and 1 or time_to_first(call.prefix .. 'expiry', '-inf')
  return table.concat({
    format('%d %d %d', time_to_first(leases, '(' .. call.now_text), time_to_first(timers, '-inf'), expiry),
    table.concat(due(leases), ' '),
    table.concat(redis.call('HGETALL', call.prefix .. 'ready'), ' '),
    table.concat(require('session_lock').take_signals(call.caller, PAGE), ' '),
  }, '\t')
end

-- Hands out the sessions that are due in "timers" or "expiry", and puts them off so that no other worker takes them too.
-- Answers "MS_TO_NEXT SESSION...".
function workers.due(index, put_off_ms)
  local key = call.prefix .. index
  local names, later = due(key), format('%d', call.now + put_off_ms)
  for _, name in ipairs(names) do
    redis.call('ZADD', key, later, name)
  end
  return format('%d ', time_to_first(key, '-inf')) .. table.concat(names, ' ')
end

-- Forgets a revoked worker whose sessions have been recovered, and frees its slots.
function workers.retire(token)
  require('semaphore').release_all(token)
  require('session_lock').forget_holder(token)
  redis.call('DEL', call.prefix .. 'call:' .. token, call.prefix .. 'call:' .. token .. '+')
  redis.call('HDEL', call.prefix .. 'profiles', token)
  lease.forget(token)
end

return workers
