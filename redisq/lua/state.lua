-- What is stored of a session, and how it is packed.
--
--   phase       see schedule.lua
--   at          when that began or, for debounce and retry, when it ends
--   lane        the lane and
--   tenant      the tenant of the run or the next turn
--   window      the next turn's debounce
--   worker      who holds the lock, while reserved or running
--   unfinished  the messages in the inbox, and
--   bytes       their size
--   waiting     those of them that are not in front, folded or in the run
--   front       entries that go next, alone and at once: an idle arrival and interrupts
--   accepted    when the last message came
--   born, events, logged, tail_1, tail_2   of the event log (see log.lua)
--   tidy        when something next expires, or 0
--   extra       what few sessions have: override, folded, tells, run details, bookmarks
--   run         the started turn, until it is final (see runs.lua), or false
--
-- Of the full forms, IDLE, BUSY and WITH_RUN, each continues the one before, and `extra` comes last.
-- The other forms, which the shortcuts write, put a note of what has happened in front of the previous state:
--
--   ARRIVED     the time, the message's id, size and header, then an IDLE state
--   STARTED     the time, the worker and the fence, then an ARRIVED state
--   STREAMING   the run's progress, events and logged, who may go on, and "RUN ATTEMPT", then a WITH_RUN state
local call = require('call')
local codec = require('codec')
local decimal = require('text').decimal
local inbox = require('inbox')
local log = require('log')

local pack, unpack, next, byte, sub = codec.pack, codec.unpack, next, string.byte, string.sub

local state = {}

local IDLE, BUSY, WITH_RUN, ARRIVED, STARTED, STREAMING = 0, 1, 2, 3, 4, 5
local HEAD, COMMON, COUNTS, RUN_NUMBERS = '<Bd', '<BddddId', 'IdI', 'dI'
local NOTE_OF_ARRIVAL, NOTE_OF_START, STREAMED = HEAD .. 'sss', HEAD .. 'ss', HEAD .. 'dI'
local BUSY_NUMBERS, ALL_NUMBERS = COMMON .. COUNTS, COMMON .. COUNTS .. RUN_NUMBERS
local BUSY_REST, RUN_REST = '<' .. COUNTS .. 'ssssssss', '<' .. COUNTS .. RUN_NUMBERS .. 'ssssssssssssssss'

state.NEW = pack(COMMON, IDLE, 0, 0, 0, 0, 0, 0)
local IDLE_BYTE, STREAMING_BYTE = byte(state.NEW), byte(pack(HEAD, STREAMING, 0))

function state.pack_idle(at, accepted, born, events, logged, tidy, extra)
  local packed = pack(COMMON, IDLE, at, accepted, born, events, logged, tidy)
  return extra == '' and packed or packed .. extra
end

-- Returns accepted, events, born, logged, tidy and the packed extra, or nothing for any other form.
-- A session with an override is never stored as IDLE.
function state.read_idle(packed)
  if byte(packed) == IDLE_BYTE then
    local _, _, accepted, born, events, logged, tidy, at = unpack(COMMON, packed)
    return accepted, events, born, logged, tidy, at <= #packed and sub(packed, at) or ''
  end
end

function state.note_arrival(time)
  return pack(HEAD, ARRIVED, time)
end

function state.note_start(time, worker)
  return pack(HEAD, STARTED, time) .. worker .. '\0'
end

function state.writer(worker, fence, activity)
  return worker .. ' ' .. fence .. ' ' .. activity
end

-- Returns nothing for a session whose next event needs the general way.
local function note_streaming(s)
  local details, r = s.extra.run, s.run
  if s.extra.deltas and details and details.activity and s.phase == 'running' and s.tail_1 == '' then
    return pack(STREAMED, STREAMING, details.progress, s.events, s.logged)
      .. state.writer(s.worker, r.fence, details.activity) .. '\0' .. r.id .. ' ' .. r.attempt .. '\0'
  end
end

-- Returns the writer, "RUN ATTEMPT", events, logged and where the numbers end, or nothing for any other form.
function state.read_streaming(packed)
  if packed and byte(packed) == STREAMING_BYTE then
    local _, _, events, logged, numbers_end = unpack(STREAMED, packed)
    local writer, attempt = unpack('<ss', packed, numbers_end)
    return writer, attempt, events, logged, numbers_end
  end
end

function state.restream(packed, numbers_end, events, logged)
  return pack(STREAMED, STREAMING, call.now, events, logged) .. sub(packed, numbers_end)
end

-- Returns nothing if there is nothing to keep. Strings are joined by hand, which is faster than `pack`.
function state.encode(s)
  local extra, r = next(s.extra) and codec.encode(s.extra) or '', s.run
  if r then
    local m = r.first
    return (note_streaming(s) or '') .. pack(ALL_NUMBERS, WITH_RUN, s.at, s.accepted, s.born, s.events, s.logged, s.tidy,
      s.unfinished, s.bytes, s.waiting, r.started, m.size)
      .. s.phase .. '\0' .. s.lane .. '\0' .. s.tenant .. '\0' .. s.window .. '\0' .. s.worker .. '\0' .. s.front .. '\0'
      .. s.tail_1 .. '\0' .. s.tail_2 .. '\0' .. r.id .. '\0' .. r.attempt .. '\0' .. r.failures .. '\0' .. r.fence .. '\0'
      .. m.entry .. '\0' .. m.id .. '\0' .. m.mode .. '\0' .. m.address.line .. '\0' .. extra
  elseif s.unfinished > 0 or s.phase ~= 'idle' or s.extra.override then
    return pack(BUSY_NUMBERS, BUSY, s.at, s.accepted, s.born, s.events, s.logged, s.tidy, s.unfinished, s.bytes, s.waiting)
      .. s.phase .. '\0' .. s.lane .. '\0' .. s.tenant .. '\0' .. s.window .. '\0' .. s.worker .. '\0' .. s.front .. '\0'
      .. s.tail_1 .. '\0' .. s.tail_2 .. '\0' .. extra
  elseif s.tidy > 0 or extra ~= '' then
    return state.pack_idle(s.at, s.accepted, s.born, s.events, s.logged, s.tidy, extra)
  end
end

local function decode_with_run(s, packed, at)
  local r, m, address = { messages = false }, { content = false }
  s.unfinished, s.bytes, s.waiting, r.started, m.size, s.phase, s.lane, s.tenant, s.window, s.worker, s.front,
    s.tail_1, s.tail_2, r.id, r.attempt, r.failures, r.fence, m.entry, m.id, m.mode, address, at = unpack(RUN_REST, packed, at)
  s.run, r.first, m.address = r, m, inbox.addresses[address]
  return at
end

local function decode_full(s, packed, at)
  local form
  form, s.at, s.accepted, s.born, s.events, s.logged, s.tidy, at = unpack(COMMON, packed, at)
  s.run = false
  if form == IDLE then
    s.unfinished, s.bytes, s.waiting, s.phase, s.lane, s.tenant, s.window = 0, 0, 0, 'idle', '', '', '0'
    s.worker, s.front, s.tail_1, s.tail_2 = '', '', '', ''
  elseif form == BUSY then
    s.unfinished, s.bytes, s.waiting, s.phase, s.lane, s.tenant, s.window, s.worker, s.front, s.tail_1, s.tail_2, at =
      unpack(BUSY_REST, packed, at)
  else
    at = decode_with_run(s, packed, at)
  end
  s.extra = at <= #packed and codec.decode(sub(packed, at)) or {}
end

local function decode_arrived(s, packed, at)
  local _, time, id, size, line, idle_at = unpack(NOTE_OF_ARRIVAL, packed, at)
  decode_full(s, packed, idle_at)
  local header, entry = inbox.headers[line], decimal[time] .. '-' .. decimal[s.events]
  s.oldest = {
    entry = entry, content = false, size = call.number[size], id = id,
    mode = header.mode, window = header.window, address = header.address, arrival = time,
  }
  s.phase, s.at, s.accepted, s.lane, s.tenant = 'ready', time, time, header.address.lane, header.address.tenant
  s.unfinished, s.bytes, s.front = 1, s.oldest.size, entry
  log.queued(s, id, time)
end

local function decode_started(s, packed)
  local _, time, worker, fence, arrived_at = unpack(NOTE_OF_START, packed)
  decode_arrived(s, packed, arrived_at)
  local m = s.oldest
  s.phase, s.at, s.worker, s.front = 'running', time, worker, ''
  s.run = {
    id = call.shard .. '-' .. fence, attempt = '1', failures = '0', fence = fence, started = time, first = m, messages = { m },
  }
  log.started(s, m.id, 1, decimal[math.max(time - m.arrival, 0)])
end

local function decode_streaming(s, packed)
  local _, progress, events, logged, _, _, run_at = unpack(STREAMED .. 'ss', packed)
  decode_full(s, packed, run_at)
  s.extra.run.progress, s.events, s.logged = progress, events, logged
end

local DECODERS = {
  [byte(pack(HEAD, ARRIVED, 0))] = decode_arrived, [byte(pack(HEAD, STARTED, 0))] = decode_started,
  [STREAMING_BYTE] = decode_streaming,
}

-- Sets every field of `s`.
function state.decode(s, packed)
  (DECODERS[byte(packed)] or decode_full)(s, packed, 1)
  s.has_news = false
end

return state
