-- A session's state: one line in a shard-wide hash, read and written once per batch.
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
--   events      how many events were ever logged, and
--   logged      their bytes since the log's mark (see log.lua)
--   log_marks   "born,base,mark"
--   tidy        when something next expires, or 0
--   run         the started turn, until it is final (see runs.lua)
--   extra       what few sessions have, as JSON: override, folded, tells, run details, bookmarks
--
-- The session's own keys (inbox, log, records) are set only if the call declared them.
local bell = require('bell')
local buffer = require('buffer')
local call = require('call')
local keys = require('keys')

local sessions = {}

local format, match, sub, tonumber = string.format, string.match, string.sub, tonumber

local STATE = '^(%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*)\n()'
local RUN = '^(%S*) (%S*) (%S*) (%S*) (%S*) (%S*) ([^\n]*)\n()'
local BLANK = 'idle 0   0  0 0 0  0 0 0  0\n\n'

local writes = buffer.hash(keys.sessions)
local stored, loaded, first_key = {}, {}, {}

local function decode_run(line, at)
  local id, attempt, failures, fence, entry, size, header, rest = match(line, RUN, at)
  if not id then
    return false, at + 1
  end
  return { id = id, attempt = attempt, failures = failures, fence = fence, entry = entry, size = size, header = header },
    rest
end

local function decode(name, line)
  local phase, at, lane, tenant, window, worker, unfinished, bytes, waiting, front, accepted, events, logged,
    log_marks, tidy, run_at = match(line, STATE)
  local run, extra_at = decode_run(line, run_at)
  local key = first_key[name]
  return {
    name = name, phase = phase, at = at, lane = lane, tenant = tenant, window = window, worker = worker,
    unfinished = tonumber(unfinished), bytes = tonumber(bytes), waiting = tonumber(waiting), front = front,
    accepted = accepted, events = tonumber(events), logged = tonumber(logged), log_marks = log_marks, tidy = tidy,
    run = run, extra = extra_at <= #line and cjson.decode(sub(line, extra_at)) or {},
    inbox = key and KEYS[key], log = key and KEYS[key + 1], records = key and KEYS[key + 2],
    dirty = false, has_news = false,
  }
end

local function encode(s)
  local extra, run = next(s.extra) and cjson.encode(s.extra) or '', s.run
  if s.unfinished == 0 and s.tidy == '0' and extra == '' then
    return false
  end
  local run_line = run and run.id .. ' ' .. run.attempt .. ' ' .. run.failures .. ' ' .. run.fence .. ' '
    .. run.entry .. ' ' .. run.size .. ' ' .. run.header or ''
  return s.phase .. ' ' .. s.at .. ' ' .. s.lane .. ' ' .. s.tenant .. ' ' .. s.window .. ' ' .. s.worker
    .. format(' %d %d %d ', s.unfinished, s.bytes, s.waiting) .. s.front .. ' ' .. s.accepted
    .. format(' %d %d ', s.events, s.logged) .. s.log_marks .. ' ' .. s.tidy .. '\n' .. run_line .. '\n' .. extra
end

-- Reads the states of names[from..to] with one command.
function sessions.prefetch(names, from, to)
  local missing = {}
  for i = from, to do
    if not stored[names[i]] then
      missing[#missing + 1] = names[i]
    end
  end
  if #missing > 0 then
    local lines = redis.call('HMGET', keys.sessions, unpack(missing))
    for i = 1, #missing do
      stored[missing[i]] = lines[i] or BLANK
    end
  end
end

-- Returns a session to read.
function sessions.view(name)
  local s = loaded[name]
  if not s then
    s = decode(name, stored[name] or redis.call('HGET', keys.sessions, name) or BLANK)
    loaded[name] = s
  end
  return s
end

-- Returns a session to change.
function sessions.open(name)
  local s = loaded[name] or sessions.view(name)
  s.dirty = true
  return s
end

for i = call.first_session, call.first_operation - 1 do
  first_key[ARGV[i]] = keys.first_session + (i - call.first_session) * 3
end
sessions.prefetch(ARGV, call.first_session, call.first_operation - 1)

call.defer(function()
  for name, s in pairs(loaded) do
    if s.dirty then
      writes[name] = encode(s)
      if s.has_news then
        bell.changed(name)
      end
    end
  end
end)

return sessions
