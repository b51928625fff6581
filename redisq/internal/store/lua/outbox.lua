-- What is owed to each destination, in order per session. store/outbox.go lays out the keys.
-- A claim puts the session off until it lapses; the entry's count of attempts tells a live claim from a lapsed one.
local call = require('call')

local format = string.format

local outbox = {}

local function first_two(session, destination)
  local line = session .. ' ' .. destination
  return redis.call('ZRANGEBYLEX', call.prefix .. 'pending', '[' .. line .. ' ', '(' .. line .. '!', 'LIMIT', '0', '2')
end

function outbox.put_off(session, destination, ms)
  redis.call('ZADD', call.prefix .. 'due:' .. destination, format('%d', call.now + ms), session)
end

-- Answers with the milliseconds until the next delivery is due, or 0. Attaches for each claimed entry its count of
-- attempts, its place, the next place of its session, the entry, its trouble and its run's memo.
function outbox.claim(destination, count, claim_ms)
  local due, entries = call.prefix .. 'due:' .. destination, call.prefix .. 'outbox'
  for _, session in ipairs(redis.call('ZRANGEBYSCORE', due, '-inf', call.now_text, 'LIMIT', '0', count)) do
    local places = call.has_room() and first_two(session, destination)
    if places and places[1] then
      local run, id = string.match(places[1], '(%S+) (%S+)$')
      local attempts = redis.call('HINCRBY', entries, 'attempts ' .. id, '1')
      call.attach({ attempts, places[1], places[2] or false, redis.call('HMGET', entries, id, 'trouble ' .. id, 'memo ' .. run) })
      outbox.put_off(session, destination, claim_ms)
    elseif places then
      redis.call('ZREM', due, session)
    end
  end
  local next_due = redis.call('ZRANGE', due, '0', '0', 'WITHSCORES')[2]
  return format('%d', next_due and math.max(next_due - call.now, 1) or 0)
end

-- Guards the writes that follow with an entry's count of attempts, which is empty before the first.
function outbox.guard(id, attempts)
  local entries = call.prefix .. 'outbox'
  local current = redis.call('HEXISTS', entries, id) == 1 and (redis.call('HGET', entries, 'attempts ' .. id) or '')
  call.mode = current == attempts and 'write'
  return not call.mode and 'lapsed'
end

-- Takes an entry out of its session's order. The session does not wait out the claim or the backoff of one that has gone.
function outbox.unqueue(place, is_claimed)
  local session, destination = string.match(place, '^(%S+) (%S+)')
  local places = first_two(session, destination)
  if redis.call('ZREM', call.prefix .. 'pending', place) == 1 and (is_claimed or places[1] == place) then
    if places[2] then
      outbox.put_off(session, destination, 0)
    else
      redis.call('ZREM', call.prefix .. 'due:' .. destination, session)
    end
  end
end

function outbox.remove(place, is_claimed)
  local id = string.match(place, '%S+$')
  outbox.unqueue(place, is_claimed)
  redis.call('HDEL', call.prefix .. 'outbox', id, 'attempts ' .. id, 'trouble ' .. id)
end

function outbox.withdraw(place)
  if redis.call('HEXISTS', call.prefix .. 'outbox', 'attempts ' .. string.match(place, '%S+$')) == 0 then
    outbox.remove(place)
  end
end

return outbox
