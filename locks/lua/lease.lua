-- Workers' leases, as scripts see them. Each is a lock that is named after a token, and a deadline in an index.
-- Either one proves that the worker lives: Redis may evict the lock, and the worker's heartbeat may be late.
local call = require('call')

local lease = {}

local REVOKED = 0

local function time_left(token)
  return redis.call('PTTL', call.prefix .. 'lease:' .. token)
end

local function deadline_of(token)
  return tonumber(redis.call('ZSCORE', call.prefix .. 'workers', token) or '')
end

-- Says whether a worker may make a call. Its first one lists it.
function lease.admits(token, is_first_call)
  local deadline = deadline_of(token)
  if not deadline then
    return is_first_call
  end
  return deadline > call.now or deadline ~= REVOKED and time_left(token) > 0
end

function lease.extend(token, ms)
  redis.call('ZADD', call.prefix .. 'workers', string.format('%d', call.now + ms), token)
end

-- Answers "expired" for an overdue lease that has really run out, and revokes it. Otherwise it corrects the deadline.
function lease.check(token)
  local deadline, left = deadline_of(token), time_left(token)
  if deadline == REVOKED or deadline and deadline <= call.now and left <= 0 then
    lease.revoke(token)
    return 'expired'
  elseif deadline and deadline <= call.now then
    lease.extend(token, left)
  end
end

-- Fences a worker off this shard for good.
function lease.revoke(token)
  redis.call('ZADD', call.prefix .. 'workers', REVOKED, token)
end

function lease.forget(token)
  redis.call('DEL', call.prefix .. 'lease:' .. token)
  redis.call('ZREM', call.prefix .. 'workers', token)
end

return lease
