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

-- The fence, the activity, the ids, and one event's type and details.
local ARITY = 5

local changed, writes = {}, {}

return function(group)
  if group.arity ~= ARITY then
    return 0
  end
  local names, argv, answers, answer = group.names, group.argv, group.answers, group.answer
  local states, seen, taken = redis.call('HMGET', keys.sessions, unpack(names, 1, group.count)), {}, 0

  for i = 1, group.count do
    local name, packed, at = names[i], states[i], group.argument + ARITY * (i - 1)
    local readable, writer, attempt, events, logged, numbers_end = pcall(notes.read_streaming, packed)
    local event = readable and writer == notes.writer(call.caller, argv[at + 1], argv[at + 2]) and not seen[name]
      and log.format_run_event(argv[at + 4], argv[at + 3], attempt, argv[at + 5])
    seen[name], answers[answer + i] = true, false
    if event and logged + #event <= call.retention.log_stride and sessions.evict(name) then
      redis.pcall('RPUSH', group.keys[group.key + 3 * i - 1], event)
      taken = taken + 1
      changed[taken], answers[answer + i] = name, ''
      writes[2 * taken - 1], writes[2 * taken] = name, notes.advance_streaming(packed, numbers_end, events + 1, logged + #event)
    end
  end

  if taken > 0 then
    redis.call('HSET', keys.sessions, unpack(writes, 1, 2 * taken))
    ledger.restamp()
    bell.changed(table.concat(changed, ' ', 1, taken))
  end
  return taken
end
