-- The ready queues: the sessions that lack only a slot.
--
--   ready:LANE/QUEUE   a list of entries, each a ticket and a session. There is one queue per tenant, and FIRST
--   queues:LANE        the lane's queues that have entries, scored by when they were last served
--   vital:LANE         a second entry for each session that may start when Redis is short of memory
--   ready              a hash of each lane's count
--
-- An entry counts only while its session's head has the same ticket.
local call = require('call')

local redis, byte = redis, string.byte

local queues = {}

local FIRST, VITAL = '!', byte('+')
-- Workers know of a lane with this many ready already.
local ANNOUNCED = 64
local LONG, MAX_SEARCH = 256, 1000

local lanes = {}

local function lane_of(name)
  if not lanes[name] then
    local ready = tonumber(redis.call('HGET', call.prefix .. 'ready', name) or 0)
    lanes[name] = { name = name, ready = ready, stored = ready, has_news = false, added = {} }
  end
  return lanes[name]
end
queues.lane = lane_of

local function queue_key(lane, queue)
  return call.prefix .. 'ready:' .. lane .. '/' .. queue
end

local function flush(lane)
  for queue, entries in pairs(lane.added) do
    redis.call('RPUSH', queue_key(lane.name, queue), unpack(entries))
    redis.call('ZADD', call.prefix .. 'queues:' .. lane.name, 'NX', queue == FIRST and 0 or call.micros, queue)
    lane.added[queue] = nil
  end
end

function queues.is_long(lane)
  return (lanes[lane] or lane_of(lane)).ready >= LONG
end

function queues.add(name, queue, entry)
  local lane, is_vital = lanes[name] or lane_of(name), byte(entry) == VITAL
  local entries = lane.added[queue] or {}
  entries[#entries + 1], lane.added[queue] = entry, entries
  lane.ready, lane.has_news = lane.ready + 1, lane.has_news or is_vital or lane.ready < ANNOUNCED
  if is_vital then
    redis.call('RPUSH', call.prefix .. 'vital:' .. name, entry)
  end
end

-- An entry that is far from both ends is left for a claim to drop.
local function unlist(key, entry)
  if redis.call('LPOS', key, entry, 'RANK', '-1', 'MAXLEN', MAX_SEARCH) then
    redis.call('LREM', key, '-1', entry)
  elseif redis.call('LPOS', key, entry, 'MAXLEN', MAX_SEARCH) then
    redis.call('LREM', key, '1', entry)
  end
end

function queues.unlist_vital(name, entry)
  if byte(entry) == VITAL then
    unlist(call.prefix .. 'vital:' .. name, entry)
  end
end

function queues.remove(name, queue, entry)
  local lane, key = lane_of(name), queue_key(name, queue)
  flush(lane)
  unlist(key, entry)
  if redis.call('EXISTS', key) == 0 then
    redis.call('ZREM', call.prefix .. 'queues:' .. name, queue)
  end
  queues.unlist_vital(name, entry)
  lane.ready = math.max(lane.ready - 1, 0)
end

-- Takes up to `count` entries, in equal shares from the queues that have waited longest.
-- Returns them, the queue of each, and whether any is left.
function queues.pop(lane, count)
  local only, added = next(lane.added)
  if only and #added == lane.ready and #added <= count then -- all that are ready joined in this call, and need not be stored
    lane.added[only] = nil
    return added, {}, false
  end
  flush(lane)
  local rotation, taken, origins, any_left = call.prefix .. 'queues:' .. lane.name, {}, {}, false
  local names = redis.call('ZRANGE', rotation, '0', count)
  for i, queue in ipairs(names) do
    local before = #taken
    if before == count or i > count then
      return taken, origins, true
    end
    local sharing = queue == FIRST and 1 or math.min(#names, count) - i + 1
    local key, share = queue_key(lane.name, queue), math.ceil((count - before) / sharing)
    local entries = redis.call('LPOP', key, share) or {}
    for j = 1, #entries do
      taken[before + j], origins[before + j] = entries[j], queue
    end
    if #entries < share or redis.call('EXISTS', key) == 0 then
      redis.call('ZREM', rotation, queue)
    else
      any_left = true
      if names[2] and queue ~= FIRST then
        redis.call('ZADD', rotation, call.micros + i, queue)
      end
    end
  end
  return taken, origins, any_left
end

-- The same, of the vital entries alone. Their first entries stay behind, and no longer count.
function queues.pop_vital(lane, count)
  local entries = redis.call('LPOP', call.prefix .. 'vital:' .. lane.name, count) or {}
  return entries, {}, #entries == count
end

-- Gives "1" unless an entry, or its lane's count, has been lost. It may be further back than a search goes.
function queues.has(lane, queue, entry)
  local key = queue_key(lane, queue)
  return lane_of(lane).ready > 0 and redis.call('ZSCORE', call.prefix .. 'queues:' .. lane, queue)
    and (redis.call('LLEN', key) > MAX_SEARCH or redis.call('LPOS', key, entry)) and '1'
end

-- Gives the entry that will be served next.
function queues.peek(lane)
  local queue = redis.call('ZRANGE', call.prefix .. 'queues:' .. lane, '0', '0')[1]
  return queue and redis.call('LINDEX', queue_key(lane, queue), '0')
end

call.at_end(function()
  for name, lane in pairs(lanes) do
    flush(lane)
    if lane.ready == 0 and lane.stored ~= 0 then
      redis.call('HDEL', call.prefix .. 'ready', name)
    elseif lane.ready ~= lane.stored then
      redis.call('HSET', call.prefix .. 'ready', name, lane.ready)
    end
    if lane.has_news and lane.ready > 0 then
      call.notify(string.format('ready %s %d', name, lane.ready))
    end
    lanes[name] = nil
  end
end)

return queues
