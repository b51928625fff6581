-- A session's state: one packed field of a shard-wide hash, read and written once per batch.
--
--   phase       idle, debounce, retry, ready, reserved or running (see schedule.lua)
--   at          when the phase began; for debounce and retry, when it ends
--   lane        the lane and
--   tenant      the tenant of the run or the next turn
--   window      the next turn's debounce
--   worker      who holds the lock, while reserved or running
--   unfinished  the messages in the inbox, and
--   bytes       their size
--   waiting     those of them that are not in front, folded or in the run
--   front       entries that go next, alone and at once: an idle arrival and interrupts
--   accepted    when the last message came
--   born, events, logged    of the event log (see log.lua)
--   tidy        when something next expires, or 0
--   extra       what few sessions have, as JSON: override, folded, tells, run details, bookmarks
--   run         the started turn, until it is final (see runs.lua), or false
--
-- The session's own keys (inbox, log, records) are set only if the call declared them.
local bell = require('bell')
local buffer = require('buffer')
local call = require('call')
local codec = require('codec')
local keys = require('keys')

local redis, next, unpack, pack, unpack_fields = redis, next, unpack, codec.pack, codec.unpack

local sessions = {}

-- A state ends with its run's id. If there is one, the run's other fields follow.
local STATE = '<sdssssIdIsdddIdss'
local STATE_AND_RUN = STATE .. 'sssdsIsss'
local RUN = '<sssdsIsss'
local BLANK = pack(STATE, 'idle', 0, '', '', '0', '', 0, 0, 0, '', 0, 0, 0, 0, 0, '', '')

-- Session tables are used again by later calls, which spares the garbage collector.
local pool, used = {}, 0
local stored, loaded, first_key = {}, {}, {}
local missing, writes, deletes = {}, {}, {}

local function decode(name, packed)
  local s = pool[used + 1] or { spare_run = {}, extra = {} }
  local extra, run_id, run_at
  s.phase, s.at, s.lane, s.tenant, s.window, s.worker, s.unfinished, s.bytes, s.waiting, s.front, s.accepted,
    s.born, s.events, s.logged, s.tidy, extra, run_id, run_at = unpack_fields(STATE, packed)
  local r = run_id ~= '' and s.spare_run
  if r then
    r.id, r.attempt, r.failures, r.fence, r.started, r.entry, r.size, r.message, r.mode, r.address_line =
      run_id, unpack_fields(RUN, packed, run_at)
  end
  if extra ~= '' then
    s.extra = cjson.decode(extra)
  elseif next(s.extra) then
    s.extra = {}
  end
  local key, declared = first_key[name] or -2, call.keys
  s.name, s.run, s.dirty, s.has_news = name, r, false, false
  s.inbox, s.log, s.records = declared[key], declared[key + 1], declared[key + 2]
  used = used + 1
  pool[used], loaded[name] = s, s
  return s
end

local function encode(s)
  local extra, r = next(s.extra) and cjson.encode(s.extra) or '', s.run
  if r then
    return pack(STATE_AND_RUN, s.phase, s.at, s.lane, s.tenant, s.window, s.worker, s.unfinished, s.bytes, s.waiting,
      s.front, s.accepted, s.born, s.events, s.logged, s.tidy, extra,
      r.id, r.attempt, r.failures, r.fence, r.started, r.entry, r.size, r.message, r.mode, r.address_line)
  elseif s.unfinished > 0 or s.tidy > 0 or extra ~= '' then
    return pack(STATE, s.phase, s.at, s.lane, s.tenant, s.window, s.worker, s.unfinished, s.bytes, s.waiting,
      s.front, s.accepted, s.born, s.events, s.logged, s.tidy, extra, '')
  end
end

local function fetch(names, from, to)
  local states = redis.call('HMGET', keys.sessions, unpack(names, from, to))
  for i = from, to do
    stored[names[i]] = states[i - from + 1] or BLANK
  end
end

-- Notes the keys of the call's sessions, names[from..to], and reads their states with one command.
function sessions.declare(names, from, to)
  local offset = keys.first_session - from * 3
  for i = from, to do
    first_key[names[i]] = offset + i * 3
  end
  if from <= to then
    fetch(names, from, to)
  end
end

-- Reads the states of the first `count` names with one command.
function sessions.prefetch(names, count)
  local length = 0
  for i = 1, count do
    if not stored[names[i]] then
      length = length + 1
      missing[length] = names[i]
    end
  end
  if length > 0 then
    fetch(missing, 1, length)
  end
end

-- Returns a session to read.
function sessions.view(name)
  return loaded[name] or decode(name, stored[name] or redis.call('HGET', keys.sessions, name) or BLANK)
end

-- Returns a session to change.
function sessions.open(name)
  local s = loaded[name] or decode(name, stored[name] or redis.call('HGET', keys.sessions, name) or BLANK)
  s.dirty = true
  return s
end

call.at_end(function()
  local written, deleted = 0, 0
  for i = 1, used do
    local s = pool[i]
    local packed = s.dirty and encode(s)
    if packed then
      writes[written + 1], writes[written + 2] = s.name, packed
      written = written + 2
    elseif s.dirty then
      deleted = deleted + 1
      deletes[deleted] = s.name
    end
    if s.has_news then
      bell.changed(s.name)
    end
  end
  buffer.send('HSET', keys.sessions, writes, written)
  buffer.send('HDEL', keys.sessions, deletes, deleted)
  used, stored, loaded, first_key = 0, {}, {}, {}
end)

return sessions
