-- The shortcut for ops/claim.lua: starts the solos among the names that have left a line.
-- It adds their runs to `started`, as turns.start words them, and returns the other names and the bytes attached.
local bell = require('bell')
local cache = require('cache')
local call = require('call')
local decimal = require('text').decimal
local digits = require('text').digits
local keys = require('keys')
local ledger = require('ledger')
local lines = require('lines')
local notes = require('shortcuts/notes')
local solos = require('shortcuts/solos')
local turns = require('turns')

local redis, unpack, attach, count_out = redis, unpack, call.attach, lines.count_out

local begun, state_writes, lock_writes = {}, {}, {}

local function wants_no_run_notices(deliver)
  local destination = require('outbox').destination(deliver)
  return not (destination.started or destination.preview_ms)
end

return function(names, line, started, max_bytes)
  local now, worker = call.now, call.caller
  local others, taken, bytes = {}, 0, 0
  local note, run_prefix, fences

  for i = 1, #names do
    local name = names[i]
    local solo = solos.find(name)
    local address = solo and not solo.fence and bytes < max_bytes and solo.header.address
    if address and (address.deliver == '' or wants_no_run_notices(address.deliver)) then
      if taken == 0 then
        note, run_prefix, fences = notes.begin_started(now, worker), call.shard .. '-', turns.draw_fences(0)
      end
      taken = taken + 1
      local fence, content, waited = digits(fences + taken), solo.content, now - solo.arrival
      local run, packed = run_prefix .. fence, note .. fence .. '\0' .. solo.state
      solo.state, solo.content, solo.worker, solo.fence, solo.run, solo.started = packed, '', worker, fence, run, now
      count_out(line, address.tenant)
      attach(content)
      bytes = bytes + #content
      started[taken + 1] = name .. ' ' .. run .. ' ' .. solo.entry .. ' ' .. decimal[waited > 0 and waited or 0]
      local at = 2 * taken
      begun[taken], state_writes[at - 1], state_writes[at] = name, name, packed
      lock_writes[at - 1], lock_writes[at] = name, worker
    else
      others[#others + 1] = name
    end
  end

  if taken > 0 then
    turns.draw_fences(taken)
    redis.call('HSET', keys.sessions, unpack(state_writes, 1, 2 * taken))
    redis.call('HSET', keys.locks, unpack(lock_writes, 1, 2 * taken))
    ledger.restamp()
    cache.shard.weight = cache.shard.weight - bytes
    bell.changed(table.concat(begun, ' ', 1, taken))
  end
  return others, bytes
end
