-- The ways in which an attempt ends: with the run, or with the run waiting for another attempt.
local bell = require('bell')
local call = require('call')
local count = require('totals')
local expiry = require('expiry')
local inbox = require('inbox')
local keys = require('keys')
local lines = require('lines')
local locks = require('locks')
local log = require('log')
local records = require('records')
local runs = require('runs')
local schedule = require('schedule')

local endings = {}

-- Leaves the run's children for a worker to abort: they may live on other shards.
function endings.orphan_children(s)
  local details = runs.details(s)
  if details.children then
    for child in pairs(details.children) do
      redis.call('SADD', keys.orphans, child)
    end
    details.children = nil
    bell.ring('orphans')
  end
end

local function release(s)
  if s.phase == 'running' then
    locks.release(s)
  end
  s.extra.taken_through, s.extra.spared_through = nil, nil
end

local function record_outcome(s, messages, state, reason, reply)
  local details = runs.details(s)
  local summarized = details.kind == 'summary' and #details.batch + 1 or 0
  local flags = state == 'failed' and 'd' or ''
  for i = 1, #messages do
    if i == 1 and messages[2] and reply ~= '' then
      records.put_final(s, '#' .. s.run.id, state, '', reply)
      flags, reply = flags .. 'r', ''
    end
    records.finish(s, messages[i], state, i <= summarized and flags .. 's' or flags, s.run, reason, reply)
  end
  if state == 'failed' then
    for _, m in ipairs(messages) do
      records.bury(s, m)
    end
  end
end

-- Books the trimming of the run's deltas, which its reply now stands for.
local function retire_deltas(s)
  local deltas = s.extra.deltas
  deltas.ended = s.events
  if not deltas.due then
    deltas.to, deltas.due = s.events, call.now + call.retention.deltas
    expiry.no_later_than(s, deltas.due)
  end
end

-- Ends the run and schedules the next turn. A stop that was recorded first overrules the outcome.
-- If the outcome cannot be recorded, as in a key that something else has damaged, the run ends first and then this fails.
function endings.conclude(s, state, reason, reply)
  local stop = runs.details(s).stop
  if stop then
    state, reason = stop == 'stalled' and 'timed_out' or 'aborted', stop
  elseif state == 'timed_out' then
    endings.orphan_children(s)
  end
  local messages = runs.messages(s)
  local ids, address = runs.ids(messages), messages[1].address
  local recorded, failure = pcall(record_outcome, s, messages, state, reason, reply)
  inbox.remove(s, messages)
  local line = lines.of[s.lane]
  line.depth = line.depth - #messages
  log.finished(s, ids, state, reason)
  if address.deliver ~= '' then
    require('outbox').outcome(s, address, ids, s.run.id, state, reason, reply)
  end
  if s.extra.deltas then
    retire_deltas(s)
  end
  expiry.note(s)
  release(s)
  s.run, s.extra.run = false, nil
  schedule.update(s)
  if not recorded then
    error(failure, 0)
  end
end

-- Tells the run to stop. Between attempts there is nobody to tell, and it ends here.
function endings.stop(s, reason)
  local details = runs.edit_details(s)
  details.stop = details.stop or reason
  endings.orphan_children(s)
  if s.phase == 'running' then
    runs.signal(s)
  else
    endings.conclude(s, 'aborted', reason, '')
  end
end

local function must_not_repeat(messages)
  for _, m in ipairs(messages) do
    if m.address.on_lost == 'fail' then
      return true
    end
  end
end

-- Ends the attempt and leaves the run for another, unless it was stopped or may not go on.
-- Without a reply from its worker, a run that ends here keeps what was streamed.
--   how.cut           the attempt was cut off, and nobody knows how far it got
--   how.max_failures  if set, this counts as a failure
--   how.delay         the milliseconds to wait; with 0 the run goes first in its lane
function endings.retry(s, reason, reply, how)
  local run, details, messages = s.run, runs.details(s), runs.messages(s)
  if how.max_failures then
    run.failures = string.format('%d', run.failures + 1)
  end
  local exhausted = how.max_failures and tonumber(run.failures) >= how.max_failures
  if details.stop or exhausted or how.cut and must_not_repeat(messages) then
    return endings.conclude(s, 'failed', reason, reply or s.extra.deltas and log.streamed(s) or '')
  end
  log.run_event(s, 'retrying', runs.ids(messages), '0 running ' .. reason)
  count('retried', 1)
  details.closed, details.activity, details.progress, details.finding = nil, nil, nil, nil
  release(s)
  if how.delay > 0 then
    schedule.later(s, 'retry', call.now + how.delay)
  else
    schedule.ready(s, true)
  end
end

-- Frees a session that was reserved and never started, keeping its place.
function endings.unreserve(s, at_front)
  locks.release(s)
  if s.run then
    schedule.ready(s, true)
  else
    schedule.update(s, nil, at_front)
  end
end

-- Takes a session from a worker that has lost its lease.
function endings.recover(s, max_failures)
  if s.phase == 'reserved' then
    return endings.unreserve(s, true)
  end
  count('recovered', 1)
  endings.retry(s, 'worker_lost', nil, { cut = true, max_failures = max_failures, delay = 0 })
end

return endings
