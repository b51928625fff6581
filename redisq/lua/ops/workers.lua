-- A worker's presence on a shard, what it must catch up on, and the recovery of what a dead one held.
--
--   workers   TOKEN, scored by when its lease runs out;  profiles: TOKEN -> what it says of itself
--   signals   "TOKEN SESSION" for each run that its worker should look at
--
-- Events: retrying or finished, for a recovered run.
local call = require('call')
local keys = require('keys')
local lease = require('lease')

local workers = {}

local format = string.format

local BATCH = 128

-- Returns the milliseconds until the lowest score in a sorted set, at least 1, or 0 if it is empty.
local function time_to_first(key, from)
  local first = redis.call('ZRANGEBYSCORE', key, from, '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  return first and math.max(first - call.now, 1) or 0
end

local function due(key, count)
  return redis.call('ZRANGEBYSCORE', key, '-inf', call.now_text, 'LIMIT', '0', count)
end

local function signal_range(token)
  return '[' .. token .. ' ', '(' .. token .. '!'
end

-- Answers "MS_TO_NEXT_DEADLINE HAS_CHORES" and, after a tab each, "LANE READY".
function workers.pulse(profile)
  redis.call('ZADD', keys.workers, format('%d', call.now + lease.time_left(keys.lease)), call.caller)
  redis.call('HSET', keys.profiles, call.caller, profile)
  local chores = due(keys.workers, 1)[1] or due(keys.tidy, 1)[1] or redis.call('EXISTS', keys.orphans) == 1
  local parts = { format('%d %d', time_to_first(keys.workers, '(' .. call.now_text), chores and 1 or 0) }
  local lines = require('lines')
  for name, line in pairs(lines.all()) do
    if line.depth > 0 then
      lines.recount(line)
    end
    parts[#parts + 1] = line.ready > 0 and format('%s %d', name, line.ready) or nil
  end
  return table.concat(parts, '\t')
end

-- Makes the sessions whose timers have run out ready.
-- Answers with the milliseconds to the next timer, or 0, then "LANE READY" for each lane that gained.
function workers.tick()
  local schedule, sessions = require('schedule'), require('sessions')
  schedule.flush_timers()
  local names, gained = due(keys.timers, BATCH), {}
  sessions.prefetch(names)
  for _, name in ipairs(names) do
    local s = sessions.open(name)
    if s.phase == 'debounce' or s.phase == 'retry' then
      schedule.ready(s)
      gained[s.lane] = true
    else
      redis.call('ZREM', keys.timers, name)
    end
  end
  schedule.flush_timers()
  local answer = format('%d', time_to_first(keys.timers, '-inf'))
  for lane in pairs(gained) do
    answer = answer .. format(' %s %d', lane, require('lines').of[lane].ready)
  end
  return answer
end

-- Answers "HAS_MORE" and, after a tab each, "SESSION FENCE STOP_REASON". The fence is empty if the caller lost it.
function workers.signals()
  local from, to = signal_range(call.caller)
  local signals = redis.call('ZRANGEBYLEX', keys.signals, from, to, 'LIMIT', '0', BATCH)
  local parts = { #signals == BATCH and '1' or '0' }
  for i, signal in ipairs(signals) do
    local s = require('sessions').view(string.sub(signal, #call.caller + 2))
    local held = s.phase == 'running' and s.worker == call.caller
    parts[i + 1] = s.name .. ' ' .. (held and s.run.fence .. ' ' .. (require('runs').details(s).stop or '') or ' ')
  end
  if #signals > 0 then
    redis.call('ZREM', keys.signals, unpack(signals))
  end
  return table.concat(parts, '\t')
end

-- Answers "OVERDUE_WORKERS SESSIONS_TO_TIDY" and, after a tab each, "SESSION ID" of an orphan.
-- The sessions are put off for a while, so that other workers pick other ones.
function workers.chores(put_off_ms)
  local untidy = due(keys.tidy, 32)
  for _, name in ipairs(untidy) do
    redis.call('ZADD', keys.tidy, format('%d', call.now + put_off_ms), name)
  end
  local parts = redis.call('SRANDMEMBER', keys.orphans, BATCH)
  table.insert(parts, 1, table.concat(due(keys.workers, BATCH), ',') .. ' ' .. table.concat(untidy, ','))
  return table.concat(parts, '\t')
end

-- Answers "expired" if an overdue worker's lease has really run out. Otherwise it notes the new deadline.
function workers.check(token, lease_key)
  if not lease.held(lease_key) then
    return 'expired'
  end
  redis.call('ZADD', keys.workers, 'XX', format('%d', call.now + lease.time_left(lease_key)), token)
end

-- Fences a worker off this shard.
function workers.revoke(lease_key, call_key)
  redis.call('DEL', lease_key, call_key)
end

function workers.recover(name, token, max_failures)
  local s = require('sessions').open(name)
  if s.worker == token then
    require('endings').recover(s, tonumber(max_failures))
  else
    require('locks').reconcile(s)
  end
end

-- Forgets a revoked worker whose sessions have been recovered, and frees its slots.
function workers.retire(token)
  require('slots').release_all(token)
  redis.call('ZREMRANGEBYLEX', keys.signals, signal_range(token))
  redis.call('HDEL', keys.profiles, token)
  redis.call('ZREM', keys.workers, token)
end

return workers
