-- Hands outbox entries to deliverers, one at a time per session and destination.
-- A claim puts the line off until it lapses; the entry's attempt number tells a live claim from a lapsed one.
local bell = require('bell')
local call = require('call')
local keys = require('keys')
local outbox = require('outbox')

local deliver = {}

local format = string.format

local function put_off(name, line, ms)
  redis.call('ZADD', keys.deliveries, outbox.score(name, call.now + ms), line)
end

local function is_notice(entry)
  return entry.kind ~= 'outcome' and entry.kind ~= 'answer'
end

-- Returns a line's first entry, after dropping notices that failed once and have been overtaken.
local function first_of(line)
  while true do
    local numbers = outbox.numbers(keys.outbox_order, line, 2)
    local entry = numbers[1] and outbox.get(numbers[1])
    if not (numbers[2] and is_notice(entry) and entry.attempt ~= '0') then
      return entry
    end
    outbox.delete(entry)
  end
end

-- Returns the run whose memo a line holds, and the memo.
local function read_memo(line)
  return string.match(redis.call('HGET', keys.outbox, outbox.memo_field(line)) or '', '^(%S+) (%S+)$')
end

local function attach(entry)
  call.attach(cjson.encode(entry))
  call.attach(redis.call('HGET', keys.outbox, entry.number .. ' reply') or '')
end

-- Stores which notices a destination wants, if it has not said or `overrule` is set.
local function register(name, destination, overrule, queued, started, preview_ms)
  if overrule == '1' or destination.queued == nil then
    destination.queued, destination.started = queued == '1', started == '1'
    destination.preview_ms = preview_ms ~= '0' and preview_ms or nil
    outbox.destinations.put(name, destination)
  end
end

-- Answers "1" if a deliverer has ever registered the destination. It does not make one, as a send does.
function deliver.registered(name)
  local destination = outbox.destinations.get(name)
  return destination and destination.queued ~= nil and '1' or '0'
end

-- Answers "NOW MS_TO_NEXT", with each claimed entry and its reply attached. MS_TO_NEXT is 0 if nothing is pending.
function deliver.claim(name, count, claim_ms, ...)
  local destination = outbox.destination(name)
  if not destination then
    return 'refused'
  end
  register(name, destination, ...)
  local from, to = outbox.score(name, 0), outbox.score(name, call.now)
  for _, line in ipairs(redis.call('ZRANGEBYSCORE', keys.deliveries, from, to, 'LIMIT', 0, count)) do
    local entry = first_of(line)
    if entry then
      local run, memo = read_memo(line)
      entry.attempt, entry.memo = format('%d', entry.attempt + 1), run and run == entry.run and memo or entry.memo
      outbox.save(entry)
      put_off(name, line, claim_ms)
      attach(entry)
    else
      redis.call('ZREM', keys.deliveries, line)
    end
  end
  local horizon = outbox.score(name, call.now * 2)
  local next_due = redis.call('ZRANGEBYSCORE', keys.deliveries, from, horizon, 'WITHSCORES', 'LIMIT', 0, 1)[2]
  return format('%s %d', call.now_text, next_due and math.max(next_due - to, 1) or 0)
end

local function claimed(operation)
  return function(number, attempt, ...)
    local entry = outbox.get(number)
    if not entry or entry.attempt ~= attempt or entry.aside then
      return 'lapsed'
    end
    return operation(entry, outbox.line_of(entry), ...)
  end
end

-- A run's memo goes with its outcome.
local function forget_memo(entry, line)
  if entry.kind == 'outcome' and read_memo(line) == entry.run then
    redis.call('HDEL', keys.outbox, outbox.memo_field(line))
  end
end

local function move_on(entry, line)
  forget_memo(entry, line)
  if outbox.numbers(keys.outbox_order, line, 1)[1] then
    put_off(entry.destination, line, 0)
  else
    redis.call('ZREM', keys.deliveries, line)
  end
end

deliver.extend = claimed(function(entry, line, claim_ms)
  put_off(entry.destination, line, claim_ms)
end)

deliver.done = claimed(function(entry, line, memo)
  if memo ~= '' and entry.run and is_notice(entry) then
    redis.call('HSET', keys.outbox, outbox.memo_field(line), entry.run .. ' ' .. memo)
  end
  outbox.delete(entry)
  move_on(entry, line)
end)

deliver.retry = claimed(function(entry, line, reason, delay)
  entry.error = reason
  outbox.save(entry)
  put_off(entry.destination, line, delay)
  if delay == '0' then
    bell.ring('outbox ' .. entry.destination) -- its deliverer is stopping
  end
end)

deliver.set_aside = claimed(function(entry, line, reason)
  if is_notice(entry) then
    outbox.delete(entry)
  else
    entry.error, entry.aside = reason, true
    outbox.save(entry)
    redis.call('ZREM', keys.outbox_order, outbox.place_of(entry))
    redis.call('ZADD', keys.set_aside, '0', outbox.place_of(entry))
  end
  move_on(entry, line)
end)

local function existing(operation)
  return function(number, created)
    local entry = outbox.get(number)
    if not entry or created and created ~= entry.created then
      return 'missing'
    end
    operation(entry)
  end
end

deliver.read = existing(attach)

-- A line does not wait out the backoff of an entry that has gone.
deliver.purge = existing(function(entry)
  local line = outbox.line_of(entry)
  local was_first = outbox.numbers(keys.outbox_order, line, 1)[1] == entry.number
  outbox.delete(entry)
  if was_first then
    move_on(entry, line)
    bell.ring('outbox ' .. entry.destination)
  else
    forget_memo(entry, line)
  end
end)

-- Gives an entry that was set aside a fresh start. A pending one is on its way already.
deliver.resend = existing(function(entry)
  if entry.aside then
    redis.call('ZREM', keys.set_aside, outbox.place_of(entry))
    entry.aside, entry.since = nil, call.now_text
    outbox.enqueue(entry)
  end
end)

return deliver
