-- A worker's lease, as scripts see it. Its key is named after its token, which is never used twice.
local lease = {}

function lease.held(key)
  return redis.call('EXISTS', key) == 1
end

function lease.time_left(key)
  return math.max(redis.call('PTTL', key), 0)
end

return lease
