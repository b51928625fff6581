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
-- Of the forms IDLE, BUSY and WITH_RUN, each continues the one before, and `extra` comes last.
-- A stored state may have notes in front of it (see shortcuts/notes.lua).
local codec = require('codec')
local inbox = require('inbox')

local pack, unpack, next, byte, sub = codec.pack, codec.unpack, next, string.byte, string.sub

local state = {}

local IDLE, BUSY, WITH_RUN = 0, 1, 2
local COMMON, COUNTS, RUN_NUMBERS = '<BddddId', 'IdI', 'dI'
local BUSY_NUMBERS, ALL_NUMBERS = COMMON .. COUNTS, COMMON .. COUNTS .. RUN_NUMBERS
local BUSY_REST, RUN_REST = '<' .. COUNTS .. 'ssssssss', '<' .. COUNTS .. RUN_NUMBERS .. 'ssssssssssssssss'

state.NEW = pack(COMMON, IDLE, 0, 0, 0, 0, 0, 0)
local IDLE_BYTE = byte(state.NEW)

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

-- Returns nothing if there is nothing to keep. `note` goes in front of a state that has a run.
-- Strings are joined by hand, which is faster than `pack`.
function state.encode(s, note)
  local extra, r = next(s.extra) and codec.encode(s.extra) or '', s.run
  if r then
    local m = r.first
    return (note or '') .. pack(ALL_NUMBERS, WITH_RUN, s.at, s.accepted, s.born, s.events, s.logged, s.tidy,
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

-- Sets every field of `s` from the state that starts at `at`.
function state.decode(s, packed, at)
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

return state
