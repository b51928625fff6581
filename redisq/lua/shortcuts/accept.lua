-- The shortcut for ops/send.lua: accepts messages that find their sessions idle.
local bell = require('bell')
local cache = require('cache')
local call = require('call')
local count = require('totals')
local decimal = require('text').decimal
local inbox = require('inbox')
local keys = require('keys')
local ledger = require('ledger')
local lines = require('lines')
local notes = require('shortcuts/notes')
local policies = require('policies')
local solos = require('shortcuts/solos')
local state = require('state')
local waiting_record = require('records').waiting

local redis, unpack, pcall, remove = redis, unpack, pcall, table.remove
local parse, join, read_idle, NEW, LONG_LINE = inbox.parse, lines.join, state.read_idle, state.NEW, inbox.LONG_LINE

local candidates, names, writes = {}, {}, {}

-- Lists the sessions that may be idle, with their places in the group. The cache has only busy ones.
local function find_candidates(group)
  local sessions, known, found = cache.shard.sessions, cache.shard.solos, 0
  local all, answers, answered = group.names, group.answers, group.answered
  for i = 1, group.count do
    local name = all[i]
    answers[answered + i] = false
    if not (sessions[name] or known[name]) then
      found = found + 1
      candidates[found], names[found] = i, name
    end
  end
  return found
end

local function wants_no_queued_notice(deliver)
  local destination = require('outbox').destinations.get(deliver)
  return destination and not destination.queued
end

return function(group, policy_line)
  local policy, found = policies[policy_line], find_candidates(group)
  if found == 0 or policy.tell then
    return 0
  end
  local states, try = redis.call('HMGET', keys.sessions, unpack(names, 1, found)), redis.pcall
  local declared, first_key, argv, first_argument = group.keys, group.first_key, group.argv, group.first_argument
  local answers, answered = group.answers, group.answered
  local known, spare, line_of, needs_keys = cache.shard.solos, solos.spare, lines.of, not cache.lasts
  local now, entry_prefix, note = call.now, call.now_text .. '-', notes.begin_arrived(call.now)
  local max_size, taken, bytes, declined = math.min(policy.max_bytes, cache.MAX_CONTENT), 0, 0, {}

  for n = 1, found do
    local i, name, idle = candidates[n], names[n], states[n] or NEW
    local earlier = i - 1
    local content, key = argv[first_argument + earlier], first_key + 3 * earlier
    local stream, records = declared[key], declared[key + 2]
    local readable, accepted, events = pcall(read_idle, idle)
    local id, header = parse(content)
    local address, size = header.address, #content
    local line = line_of[address.lane]
    local entry = readable and accepted and accepted <= now and size <= max_size and line and address.task == ''
      and (address.deliver == '' or wants_no_queued_notice(address.deliver)) and not (known[name] or declined[name])
      and entry_prefix .. decimal[events]
    if not entry or try('HSETNX', records, id, waiting_record(entry, header.mode, '')) ~= 1 then
      declined[name] = true -- or a later message would overtake this one
    elseif try('XADD', stream, entry, 'm', content) ~= entry then
      redis.call('HDEL', records, id)
      declined[name] = true
    else
      local packed, solo = note .. id .. '\0' .. decimal[size] .. '\0' .. header.line .. '\0' .. idle, remove(spare) or {}
      solo.state, solo.idle, solo.id, solo.entry, solo.header = packed, idle, id, entry, header
      solo.arrival, solo.content, solo.fence, known[name] = now, content, false, solo
      line.depth = line.depth + 1
      if line.ready >= LONG_LINE then
        inbox.shrink(stream, size)
      end
      join(name, line, address.tenant, needs_keys)
      taken, bytes = taken + 1, bytes + size
      names[taken], writes[2 * taken - 1], writes[2 * taken], answers[answered + i] = name, name, packed, entry
    end
  end

  if taken > 0 then
    redis.call('HSET', keys.sessions, unpack(writes, 1, 2 * taken))
    ledger.restamp()
    cache.shard.weight = cache.shard.weight + bytes + taken * solos.WEIGHT
    bell.changed(table.concat(names, ' ', 1, taken))
    count('accepted', taken)
  end
  return taken
end
