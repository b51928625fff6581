-- The shortcut for emitting in ops/run.lua. Most of a fleet's operations add one event to a run that is streaming
-- already, which changes only the note in front of its state (see notes.lua).
local bell = require('bell')
local call = require('call')
local keys = require('keys')
local ledger = require('ledger')
local log = require('log')
local notes = require('shortcuts/notes')
local sessions = require('sessions')

local redis, unpack, pcall = redis, unpack, pcall

-- That of an operation with exactly one event.
local ARITY = 5

local changed, writes = {}, {}

return function(group)
  if group.arity ~= ARITY then
    return 0
  end
  local names, declared, key, argv, argument = group.names, group.keys, group.first_key, group.argv, group.first_argument
  local answers, answered = group.answers, group.answered
  local states, seen, taken = redis.call('HMGET', keys.sessions, unpack(names, 1, group.count)), {}, 0

  for i = 1, group.count do
    local name, packed, fence, activity = names[i], states[i], argv[argument], argv[argument + 1]
    local ids, type, details = argv[argument + 2], argv[argument + 3], argv[argument + 4]
    local readable, writer, attempt, events, logged, numbers_end = pcall(notes.read_streaming, packed)
    local event = readable and writer == notes.writer(call.caller, fence, activity) and not seen[name]
      and log.format_run_event(type, ids, attempt, details)
    -- A second event of a session would find `packed` out of date, or overtake a first that was left.
    seen[name], answers[answered + i] = true, false
    if event and logged + #event <= call.retention.log_stride and sessions.evict(name) then
      local log_key = declared[key + 1]
      redis.pcall('RPUSH', log_key, event) -- a damaged log fails no writer (see log.lua)
      taken = taken + 1
      changed[taken], answers[answered + i] = name, ''
      writes[2 * taken - 1], writes[2 * taken] = name, notes.advance_streaming(packed, numbers_end, events + 1, logged + #event)
    end
    key, argument = key + 3, argument + ARITY
  end

  if taken > 0 then
    redis.call('HSET', keys.sessions, unpack(writes, 1, 2 * taken))
    ledger.restamp()
    bell.changed(table.concat(changed, ' ', 1, taken))
  end
  return taken
end
