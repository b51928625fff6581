-- The three steps on a session: append, read and commit. Each takes the next of the sessions that the call names.
--
-- `expected` is the front of the head as the caller last saw it. Any append, claim or commit since has changed it,
-- and the answer is then "moved", with the head attached.
local call = require('call')
local counters = require('counters')
local heads = require('heads')
local locks = require('session_lock')
local queues = require('queues')

local redis, pcall, tonumber, byte, char, sub = redis, redis.pcall, tonumber, string.byte, string.char, string.sub
local failed, set = call.failed, heads.set
local FRONT, IDLE, READY, HELD, LOCKED, OPEN = heads.FRONT, heads.IDLE, heads.READY, heads.HELD, heads.LOCKED, heads.OPEN

local sessions = {}

-- Past these, an arrival is a commit, so that no read of a session is large.
local MAX_UNSEEN, MAX_UNSEEN_KIB = 32, 200
local RESERVATION_MS = 250

local position, name, terms_of, prefix, inbox_of, records_of
call.at_end(function() position, terms_of = nil, nil end)

local function next_head()
  if not position then
    position, terms_of, prefix = call.FIRST_SESSION - 1, {}, call.prefix
    inbox_of, records_of = prefix .. 'inbox:', prefix .. 'records:'
    heads.fetch(call.argv, call.FIRST_SESSION, call.first_command - 1)
  end
  position = position + 1
  name = call.argv[position]
  return heads.known[name]
end

local unlink, flush_unlinks = call.gather('UNLINK')

-- Redis gives a new stream 4 KB, and a copy only what it needs. That pays for a session that will wait.
function sessions.compact(lane, inbox)
  if queues.is_long(lane) then
    redis.call('COPY', inbox, call.prefix .. 'scratch', 'REPLACE')
    redis.call('RENAME', call.prefix .. 'scratch', inbox)
  end
end

-- Takes ids and appends messages, where the sender's terms say that this is all there is to do. The other words are
-- each one's id and content. Answers for each with its stamp, which completes its record, or else stores nothing.
function sessions.append(below, max_kib, rules, is_ad_hoc, lane, queue, ticket, tally, blank, record, ...)
  local words, answers, stored = { ... }, {}, 0
  local refusal = call.stale and 'stale' or is_ad_hoc == '1' and not counters.has_room(lane) and 'crowded'
  below, max_kib, rules = below + 0, max_kib + 0, rules + 0
  flush_unlinks() -- an earlier commit may have emptied an inbox that is about to be used again
  for i = 1, #words / 2 do
    local head, id, message = next_head(), words[2 * i - 1], words[2 * i]
    head, answers[i] = head == '' and blank or head, refusal or 'declined'
    local unseen, unseen_kib, status, access = byte(head, 1, 4)
    local needs, count_high, count_low, kib_high, kib_middle, kib_low = byte(head, 17, 22)
    local place = not refusal and access == OPEN and #head >= FRONT and needs <= rules and sub(head, 23, 42)
    if place then
      unseen, unseen_kib = unseen + 1, unseen_kib + (#message - #message % 1024) / 1024 + 1
    end
    if place and unseen <= MAX_UNSEEN and unseen_kib <= MAX_UNSEEN_KIB and count_high * 256 + count_low + unseen <= below
      and (kib_high * 256 + kib_middle) * 256 + kib_low + unseen_kib <= max_kib then
      local records, inbox, stamp = records_of .. name, inbox_of .. name, call.now_text .. place .. char(48 + unseen)
      if pcall('HSETNX', records, id, record .. stamp) == 1 then
        local failure = failed(pcall('XADD', inbox, (tonumber(sub(place, 1, 10)) or -99) + unseen, stamp, message))
        if failure then
          redis.call('HDEL', records, id)
        elseif status == IDLE then
          set(name, char(unseen, unseen_kib, READY, access) .. ticket .. sub(head, 17))
          queues.add(lane, queue, ticket .. name)
          if unseen_kib <= 2 then
            sessions.compact(lane, inbox)
          end
        else
          set(name, char(unseen, unseen_kib) .. sub(head, 3))
          if LOCKED[status] then
            locks.signal(sub(head, 5, 16), name)
          end
        end
        answers[i], stored = failure and '!' .. failure or stamp, failure and stored or stored + 1
      end
    end
  end
  counters.tally(tally, stored)
  return table.concat(answers, '\n'), #answers
end

local function is_reserved_by_another(head)
  if byte(head, 4) == heads.RESERVED then
    local ends, caller = string.match(redis.call('HGET', prefix .. 'reservations', name) or '', '^(%d+) (%S+)$')
    return ends and caller ~= call.caller and ends + 0 > call.now
  end
end

-- A caller that keeps losing to others' changes holds them off until its commit, or for a moment.
local function reserve(head)
  if #head < FRONT or is_reserved_by_another(head) then
    return head
  end
  redis.call('HSET', prefix .. 'reservations', name, string.format('%d %s', call.now + RESERVATION_MS, call.caller))
  set(name, sub(head, 1, 3) .. char(heads.RESERVED) .. sub(head, 5))
  return heads.known[name]
end

local function moved(head)
  if call.has_room() then
    heads.attach(name, head)
  end
  return 'moved'
end

function sessions.read(expected, reserving)
  local head = next_head()
  if not call.has_room() then
    return 'later'
  end
  head, call.mode = reserving and reserve(head) or head, 'read'
  if sub(head, 1, FRONT) ~= expected then
    return moved(head)
  end
end

-- Reads up to `count` chunks of the log. The list is counted from its end, whose number the head has.
function sessions.read_log(first, count)
  local from = first - (tonumber(sub(heads.known[name], 33, 42)) or 0)
  return from < 0 and redis.pcall('LRANGE', prefix .. 'log:' .. name, from, math.min(from + count - 1, -1)) or {}
end

local function parse_terms(line)
  local reserving, refill, lane, queue, tally = string.match(line, '^(%d) (%S*) (%S*) (%S*) (.*)$')
  terms_of[line] = { reserving = reserving == '1', refill = refill ~= '' and refill, lane = lane, queue = queue, tally = tally }
  return terms_of[line]
end

-- Replaces the head, and makes the writes that most commits have, unless they are empty: removes an entry or with "*"
-- the inbox, sets a record, adds a chunk. New messages, each as its seq, stamp and content, are stored first, and
-- without them nothing is. A key that something else has damaged stops no other write.
function sessions.commit(expected, new, terms_line, removed, id, record, chunk, ...)
  local head = next_head()
  local terms, status, access = terms_of[terms_line] or parse_terms(terms_line), byte(head, 3, 4)
  if sub(head, 1, FRONT) ~= expected or call.stale or access == heads.RESERVED and is_reserved_by_another(head) then
    return moved(terms.reserving and reserve(head) or head)
  end
  local messages = ... and { ... }
  for i = 1, messages and #messages or 0, 3 do
    local failure = failed(pcall('XADD', inbox_of .. name, messages[i], messages[i + 1], messages[i + 2]))
    if failure then
      return '!' .. failure
    end
  end
  set(name, new)
  if access == heads.RESERVED then
    redis.call('HDEL', prefix .. 'reservations', name)
  end
  if LOCKED[status] then
    locks.after_commit(name, sub(head, 5, 16), byte(new, 3) == HELD)
  end
  if terms.refill then
    call.refills[terms.refill] = (call.refills[terms.refill] or 0) + 1
  end
  if terms.lane ~= '' then
    queues.add(terms.lane, terms.queue, sub(new, 5, 16) .. name)
  end
  counters.tally(terms.tally, 1)
  if removed == '*' then
    unlink(inbox_of .. name)
  elseif removed ~= '' then
    pcall('XDEL', inbox_of .. name, removed)
  end
  local recorded = id ~= '' and pcall('HSET', records_of .. name, id, record)
  local logged = chunk ~= '' and pcall('RPUSH', prefix .. 'log:' .. name, chunk)
  local failure = failed(recorded) or failed(logged)
  call.mode = 'write'
  return failure and 'damaged ' .. failure
end

return sessions
