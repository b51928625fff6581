-- The commonest life of a message: it finds its session idle, runs alone, and completes.
--
-- Such a session has a short state, tagged by its first byte, and the message's events are logged together at the end:
--
--   i  IDLE                     nothing is unfinished
--   q  MESSAGE, its content     ready; the claim needs none of the session's keys
--   r  MESSAGE, ATTEMPT         running
--
-- Each step returns nil, having written nothing, for anything else. The general way then takes over, from `expand`.
local bell = require('bell')
local call = require('call')
local codec = require('codec')
local count = require('totals')
local expiry = require('expiry')
local inbox = require('inbox')
local lines = require('lines')
local locks = require('locks')
local log = require('log')
local records = require('records')
local states = require('states')

local redis_call, byte, sub, pack, unpack = redis.call, string.byte, string.sub, codec.pack, codec.unpack
local decimal, changed, write = require('text').decimal, bell.changed, states.write

local solo = {}

local TAG_IDLE, TAG_QUEUED, TAG_RUNNING = byte('iqr', 1, 3)
-- at, accepted, born, events, logged, tidy, extra. What is extra about an idle session, bar an override, can wait.
local IDLE = '<ddddIds'
-- What a claim needs: tenant, size, entry, arrival. Then id, mode, address, and born to extra from before the arrival.
local CLAIM = '<sIsd'
local MESSAGE = CLAIM .. 'sssddIds'
-- started, fence, worker
local ATTEMPT = '<dss'
local MESSAGE_AND_ATTEMPT = MESSAGE .. sub(ATTEMPT, 2)

local NEW = 'i' .. pack(IDLE, 0, 0, 0, 0, 0, 0, '')
-- A longer message is not worth a second copy.
local MAX_CONTENT = 2048

local function waited(arrival, started)
  return decimal[started > arrival and started - arrival or 0]
end

function solo.pack_idle(s, extra)
  return 'i' .. pack(IDLE, s.at, s.accepted, s.born, s.events, s.logged, s.tidy, extra)
end

function solo.send(name, policy, content)
  local packed, size = states.packed[name], #content
  packed = packed == '' and NEW or packed
  if not packed or byte(packed) ~= TAG_IDLE or size > MAX_CONTENT or size > policy.max_bytes or policy.tell then
    return nil
  end
  local id, mode, _, address = inbox.parse(content)
  local now, line, _, accepted, born, events, logged, tidy, extra = call.now, lines.get(address.lane), unpack(IDLE, packed, 2)
  if not (line and address.plain) or accepted > now then
    return nil
  end
  local entry, key, declared = call.now_text .. '-' .. decimal[events], states.first_key[name], call.keys
  if redis_call('HSETNX', declared[key + 2], id, records.waiting(entry, mode, '')) == 0 then
    return nil
  end
  redis_call('XADD', declared[key], entry, 'm', content)
  line.depth = line.depth + 1
  lines.join(name, line, address.tenant, true)
  born = events == 0 and now or born
  local message = pack(MESSAGE, address.tenant, size, entry, now, id, mode, address.line, born, events, logged, tidy, extra)
  write(name, 'q' .. message .. content)
  changed(name)
  count('accepted', 1)
  return entry .. ' ' .. mode
end

-- Returns what turns.start does.
function solo.start(name, line, fence)
  local packed = states.packed[name]
  if not packed or byte(packed) ~= TAG_QUEUED then
    return nil
  end
  local now, worker, tenant, size, entry, arrival = call.now, call.caller, unpack(CLAIM, packed, 2)
  lines.leave(name, line, tenant)
  locks.writes[name] = worker
  write(name, 'r' .. sub(packed, 2, -size - 1) .. pack(ATTEMPT, now, fence, worker))
  changed(name)
  call.attach(sub(packed, -size))
  return name .. ' ' .. call.shard .. '-' .. fence .. ' ' .. entry .. ' ' .. waited(arrival, now), size
end

-- Says whether the caller's attempt runs alone, so that nothing can be on offer to it.
function solo.runs_alone(name, fence)
  local packed = states.packed[name]
  if packed and byte(packed) == TAG_RUNNING then
    local held_fence, worker = select(14, unpack(MESSAGE_AND_ATTEMPT, packed, 2))
    return held_fence == fence and worker == call.caller
  end
end

function solo.complete(name, fence, reply)
  local packed = states.packed[name]
  if not packed or byte(packed) ~= TAG_RUNNING then
    return nil
  end
  local _, _, entry, arrival, id, mode, address, born, events, logged, tidy, extra, started, held_fence, worker =
    unpack(MESSAGE_AND_ATTEMPT, packed, 2)
  local lane, run, now, retention = inbox.addresses[address].lane, call.shard .. '-' .. fence, call.now, call.retention
  local queued, finished = log.queued(decimal[arrival], id), log.finished(id, run, '1', 'completed', '')
  local begun = log.started(decimal[started], id, run, '1', lane, waited(arrival, started))
  logged = logged + #queued + #begun + #finished
  if worker ~= call.caller or held_fence ~= fence or logged > retention.log_stride then
    return nil
  end
  local key, declared, line = states.first_key[name], call.keys, lines.get(lane)
  redis_call('HSET', declared[key + 2], id, records.final('completed', entry, mode, '', '', run, '1', '', reply))
  redis_call('RPUSH', declared[key + 1], queued, begun, finished)
  redis_call('DEL', declared[key])
  line.depth = line.depth - 1
  locks.writes[name] = false
  tidy = expiry.earlier(name, tidy, now + retention.shortest)
  write(name, 'i' .. pack(IDLE, now, arrival, born, events + 3, logged, tidy, extra))
  changed(name)
  bell.ended(name, id)
  count('completed', 1)
  return true
end

local function expand_message(s, packed, set_extra)
  local tenant, size, entry, arrival, id, mode, address, born, events, logged, tidy, extra, rest_at = unpack(MESSAGE, packed, 2)
  s.lane, s.tenant, s.unfinished, s.bytes = inbox.addresses[address].lane, tenant, 1, size
  s.accepted, s.born, s.events, s.logged, s.tidy = arrival, born, events, logged, tidy
  set_extra(s, extra)
  log.append_later(s, log.queued(decimal[arrival], id))
  if byte(packed) == TAG_QUEUED then
    s.phase, s.at, s.front = 'ready', arrival, entry
    return
  end
  local started, fence, worker = unpack(ATTEMPT, packed, rest_at)
  s.phase, s.at, s.worker = 'running', started, worker
  s.run = {
    id = call.shard .. '-' .. fence, attempt = '1', failures = '0', fence = fence, started = started,
    entry = entry, size = size, message = id, mode = mode, address_line = address,
  }
  log.append_later(s, log.started(decimal[started], id, s.run.id, '1', s.lane, waited(arrival, started)))
end

-- Fills in a new session's table from a short state. Returns false for any other state.
function solo.expand(s, packed, set_extra)
  local tag = byte(packed)
  if tag == TAG_IDLE then
    local extra
    s.at, s.accepted, s.born, s.events, s.logged, s.tidy, extra = unpack(IDLE, packed, 2)
    set_extra(s, extra)
  elseif tag == TAG_QUEUED or tag == TAG_RUNNING then
    expand_message(s, packed, set_extra)
  else
    return packed == ''
  end
  return true
end

return solo
