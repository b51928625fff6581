-- The three steps on a session: append, read and commit. Each takes the next of the sessions that the call names.
--
-- `expected` is the front of the head as the caller last saw it. Any append, claim or commit since has changed it,
-- and the answer is then "moved", with the head attached.
local call = require('call')
local counters = require('counters')
local heads = require('heads')
local locks = require('session_lock')
local queues = require('queues')

local redis, ARGV, byte, char, sub, ceil = redis, ARGV, string.byte, string.char, string.sub, math.ceil
local prefix, known, FRONT = call.prefix, heads.known, heads.FRONT

local sessions = {}

-- Past these, an arrival is a commit, so that no read of a session is large.
local MAX_UNSEEN, MAX_UNSEEN_KIB = 32, 200
local RESERVATION_MS = 250

local position, name = call.first_session - 1, ''
heads.fetch(ARGV, call.first_session, call.first_command - 1)

local function next_head()
  position = position + 1
  name = ARGV[position]
  return known[name]
end

local function store(seq, stamp, message)
  return call.failed(redis.pcall('XADD', prefix .. 'inbox:' .. name, seq, stamp, message))
end

-- Redis gives a new stream 4 KB, and a copy only what it needs. That pays for a session that will wait.
function sessions.compact(lane)
  if queues.is_long(lane) then
    local inbox = prefix .. 'inbox:' .. name
    redis.call('COPY', inbox, prefix .. 'scratch', 'REPLACE')
    redis.call('RENAME', prefix .. 'scratch', inbox)
  end
end

local parsed_terms = {}

local function parse_terms(line)
  local below, max_kib, rules, ad_hoc, lane, queue, ticket, tally, blank =
    string.match(line, '^(%d+) (%d+) (%d+) (%d) (%S+) (%S*) (%S+) (%S+) (.*)$')
  parsed_terms[line] = {
    below = below + 0, max_kib = max_kib + 0, rules = rules + 0, has_room = ad_hoc == '0' or counters.has_room(lane),
    lane = lane, queue = queue, ticket = ticket, tally = tally, blank = blank,
  }
  return parsed_terms[line]
end

-- Takes an id and appends a message, if the sender's terms say that this is all there is to do.
-- Answers with the message's stamp, which completes its record, or else stores nothing.
function sessions.append(id, record, message, terms_line)
  local terms, head = parsed_terms[terms_line] or parse_terms(terms_line), next_head()
  head = head == '' and terms.blank or head
  if call.stale or not terms.has_room or #head < FRONT then
    return call.stale and 'stale' or terms.has_room and 'declined' or 'crowded'
  end
  local unseen, unseen_kib, status, access = byte(head, 1, 4)
  local rules, count_high, count_low, kib_high, kib_middle, kib_low = byte(head, 17, 22)
  local seq = tonumber(sub(head, 23, 32))
  unseen, unseen_kib = unseen + 1, unseen_kib + ceil(#message / 1024)
  if access ~= heads.OPEN or rules > terms.rules or not seq or unseen > MAX_UNSEEN or unseen_kib > MAX_UNSEEN_KIB
    or count_high * 256 + count_low + unseen > terms.below
    or (kib_high * 256 + kib_middle) * 256 + kib_low + unseen_kib > terms.max_kib then
    return 'declined'
  end

  local records, stamp = prefix .. 'records:' .. name, call.now_text .. sub(head, 23, 42) .. char(48 + unseen)
  if redis.pcall('HSETNX', records, id, record .. stamp) ~= 1 then
    return 'declined'
  end
  local failure = store(seq + unseen, stamp, message)
  if failure then
    redis.call('HDEL', records, id)
    return '!' .. failure
  end
  if status == heads.IDLE then
    heads.set(name, char(unseen, unseen_kib, heads.READY, access) .. terms.ticket .. sub(head, 17))
    if unseen_kib <= 2 then
      sessions.compact(terms.lane)
    end
    queues.add(terms.lane, terms.queue, terms.ticket .. name)
  else
    heads.set(name, char(unseen, unseen_kib) .. sub(head, 3))
    if heads.is_locked(status) then
      locks.signal(heads.tag(head), name)
    end
  end
  counters.tally(terms.tally)
  call.mode = 'write'
  return stamp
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
  heads.set(name, sub(head, 1, 3) .. char(heads.RESERVED) .. sub(head, 5))
  return known[name]
end

local function moved(head)
  if call.has_room() then
    heads.attach(name, head, 0)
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
  local from = first - (tonumber(sub(known[name], 33, 42)) or 0)
  return from < 0 and redis.pcall('LRANGE', prefix .. 'log:' .. name, from, math.min(from + count - 1, -1)) or {}
end

-- Replaces the head. New messages, each as its seq, stamp and content, are stored first: without them nothing is.
function sessions.commit(expected, new, tally, reserving, ...)
  local head = next_head()
  if sub(head, 1, FRONT) ~= expected or call.stale or is_reserved_by_another(head) then
    return moved(reserving == '1' and reserve(head) or head)
  end
  if ... then
    local messages = { ... }
    for i = 1, #messages, 3 do
      local failure = store(messages[i], messages[i + 1], messages[i + 2])
      if failure then
        return '!' .. failure
      end
    end
  end
  local status, access = byte(head, 3, 4)
  if access == heads.RESERVED then
    redis.call('HDEL', prefix .. 'reservations', name)
  end
  if heads.is_locked(status) then
    locks.after_commit(name, heads.tag(head), byte(new, 3) == heads.HELD)
  end
  heads.set(name, new)
  counters.tally(tally)
  call.mode = 'write'
end

return sessions
