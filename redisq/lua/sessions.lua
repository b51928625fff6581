-- A session's state, as a table that is saved at the end of the call.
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
local call = require('call')
local codec = require('codec')
local solo = require('solo')
local states = require('states')

local pack, unpack = codec.pack, codec.unpack

local sessions = {}

-- A state that solo.lua has no short form for starts with "s", and ends with its run's id and perhaps the rest of the run.
local STATE, RUN = '<sdssssIdIsdddIdss', '<sssdsIsss'

local loaded = {}

local function set_extra(s, json)
  if json ~= '' then
    s.extra = cjson.decode(json)
  end
end

local function expand(s, packed)
  local extra, run, run_at
  s.phase, s.at, s.lane, s.tenant, s.window, s.worker, s.unfinished, s.bytes, s.waiting, s.front, s.accepted,
    s.born, s.events, s.logged, s.tidy, extra, run, run_at = unpack(STATE, packed, 2)
  set_extra(s, extra)
  if run ~= '' then
    local attempt, failures, fence, started, entry, size, message, mode, address_line = unpack(RUN, packed, run_at)
    s.run = {
      id = run, attempt = attempt, failures = failures, fence = fence, started = started,
      entry = entry, size = size, message = message, mode = mode, address_line = address_line,
    }
  end
end

local function decode(name, packed)
  local key = states.first_key[name]
  local s = {
    name = name, phase = 'idle', at = 0, lane = '', tenant = '', window = '0', worker = '', unfinished = 0, bytes = 0,
    waiting = 0, front = '', accepted = 0, born = 0, events = 0, logged = 0, tidy = 0, extra = {}, run = false,
    inbox = key and call.keys[key], log = key and call.keys[key + 1], records = key and call.keys[key + 2],
    dirty = false, has_news = false, oldest = false,
  }
  if not solo.expand(s, packed, set_extra) then
    expand(s, packed)
  end
  return s
end

local function save(s)
  local extra, r = next(s.extra) and cjson.encode(s.extra) or '', s.run
  if s.unfinished > 0 or s.extra.override or s.phase ~= 'idle' then
    states.write(s.name, 's' .. pack(STATE, s.phase, s.at, s.lane, s.tenant, s.window, s.worker, s.unfinished, s.bytes,
      s.waiting, s.front, s.accepted, s.born, s.events, s.logged, s.tidy, extra, r and r.id or '')
      .. (r and pack(RUN, r.attempt, r.failures, r.fence, r.started, r.entry, r.size, r.message, r.mode, r.address_line) or ''))
  elseif s.tidy > 0 or extra ~= '' then
    states.write(s.name, solo.pack_idle(s, extra))
  else
    states.delete(s.name)
  end
end

-- Returns a session to read.
function sessions.view(name)
  loaded[name] = loaded[name] or decode(name, states.take_over(name))
  return loaded[name]
end

-- Returns a session to change.
function sessions.open(name)
  local s = sessions.view(name)
  s.dirty = true
  return s
end

call.at_end(function()
  for name, s in pairs(loaded) do
    loaded[name] = nil
    if s.dirty then
      save(s)
    end
    if s.has_news then
      bell.changed(name)
    end
  end
end)

return sessions
