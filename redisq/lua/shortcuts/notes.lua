-- A shortcut does not encode a session. It keeps a note of what has happened in front of the state (see state.lua).
--
--   ARRIVED     the time, the message's id, size and header, then an IDLE state
--   STARTED     the time, the worker and the fence, then an ARRIVED note and its state
--   STREAMING   the run's progress, events, logged, its writer and "RUN ATTEMPT", then a WITH_RUN state
--
-- Each string ends in a zero byte. The numbers of a STREAMING note overrule those of the state behind it.
local call = require('call')
local codec = require('codec')
local decimal = require('text').decimal
local inbox = require('inbox')
local log = require('log')
local state = require('state')

local pack, unpack, byte, sub, decode_state = codec.pack, codec.unpack, string.byte, string.sub, state.decode

local notes = {}

-- These go on from the forms in state.lua, so that the first byte tells a note from a state.
local ARRIVED, STARTED, STREAMING = 3, 4, 5
local HEAD = '<Bd'
local ARRIVED_NOTE, STARTED_NOTE, STREAMING_NUMBERS = HEAD .. 'sss', HEAD .. 'ss', HEAD .. 'dI'
local STREAMING_NOTE = STREAMING_NUMBERS .. 'ss'

-- The embedded Redis packs a number as its digits.
local function first_byte(form)
  return byte(pack(HEAD, form, 0))
end

local STREAMING_BYTE = first_byte(STREAMING)

-- Returns what a batch's ARRIVED notes have in common: all before the id.
function notes.begin_arrived(time)
  return pack(HEAD, ARRIVED, time)
end

-- Returns what a batch's STARTED notes have in common: all before the fence.
function notes.begin_started(time, worker)
  return pack(HEAD, STARTED, time) .. worker .. '\0'
end

-- Who may log events under a STREAMING note. Another activity is a change to the state, so it counts as another writer.
function notes.writer(worker, fence, activity)
  return worker .. ' ' .. fence .. ' ' .. activity
end

-- Returns the STREAMING note for a session with a run, unless its next event needs the general way: to mark where the
-- deltas begin, to record the attempt's first activity, or to push the tail ahead of it.
function notes.streaming(s)
  local details, r = s.extra.run, s.run
  if s.extra.deltas and details and details.activity and s.phase == 'running' and s.tail_1 == '' then
    return pack(STREAMING_NUMBERS, STREAMING, details.progress, s.events, s.logged)
      .. notes.writer(s.worker, r.fence, details.activity) .. '\0' .. r.id .. ' ' .. r.attempt .. '\0'
  end
end

-- Returns the writer, "RUN ATTEMPT", events, logged and where the numbers end, or nothing without a STREAMING note.
function notes.read_streaming(packed)
  if packed and byte(packed) == STREAMING_BYTE then
    local _, _, events, logged, numbers_end = unpack(STREAMING_NUMBERS, packed)
    local writer, attempt = unpack('<ss', packed, numbers_end)
    return writer, attempt, events, logged, numbers_end
  end
end

-- Returns the same with new numbers, and with progress made now.
function notes.advance_streaming(packed, numbers_end, events, logged)
  return pack(STREAMING_NUMBERS, STREAMING, call.now, events, logged) .. sub(packed, numbers_end)
end

local function decode_arrived(s, packed, at)
  local _, time, id, size, line, idle_at = unpack(ARRIVED_NOTE, packed, at)
  decode_state(s, packed, idle_at)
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
  local _, time, worker, fence, arrived_at = unpack(STARTED_NOTE, packed)
  decode_arrived(s, packed, arrived_at)
  local m = s.oldest
  s.phase, s.at, s.worker, s.front = 'running', time, worker, ''
  s.run = {
    id = call.shard .. '-' .. fence, attempt = '1', failures = '0', fence = fence, started = time, first = m, messages = { m },
  }
  log.started(s, m.id, 1, decimal[math.max(time - m.arrival, 0)])
end

local function decode_streaming(s, packed)
  local _, progress, events, logged, _, _, run_at = unpack(STREAMING_NOTE, packed)
  decode_state(s, packed, run_at)
  s.extra.run.progress, s.events, s.logged = progress, events, logged
end

local DECODERS = {
  [first_byte(ARRIVED)] = decode_arrived, [first_byte(STARTED)] = decode_started, [STREAMING_BYTE] = decode_streaming,
}

-- Sets every field of `s` from a stored state, with or without notes, as if the general way had done all the work.
function notes.decode(s, packed)
  (DECODERS[byte(packed)] or decode_state)(s, packed, 1)
  s.has_news = false -- the shortcuts have told readers already
end

return notes
