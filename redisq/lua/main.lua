-- Runs one batch of operations on one shard, atomically and at most once.
--
-- Keys: the shard's, then three for each declared session, then any that operations name.
-- Arguments: the call's header (see call.lua), the declared sessions, then groups of like operations:
--   "NAME COUNT ARITY DECLARES" and each one's arguments. With DECLARES, each also gets the next declared session.
-- Reply: one line per operation, then for each that has attachments its number, their count and themselves.
--   A repeated call gets the same lines, and 0 in place of the attachments.
local call = require('call')
local keys = require('keys')
local memo = require('memo')
local states = require('states')
local text = require('text')

local redis, pcall, unpack = redis, pcall, unpack

local groups = memo(function(line)
  local file, entry, count, arity, declares = string.match(line, '^([%a_]+)%.([%a_]+) (%d+) (%d+) (%d)$')
  return {
    operation = require('ops/' .. file)[entry], count = tonumber(count), arity = tonumber(arity), declares = declares == '1',
  }
end)

local function failure(err)
  return '!' .. string.gsub(tostring(type(err) == 'table' and err.err or err), '%s', ' ')
end

-- One operation's failure is its own: the rest of the batch goes on.
local function run_batch(argv)
  local reply, lines, number, attached = call.reply, {}, 0, 1
  local at, last, session_at = call.first_operation, #argv, call.first_session
  states.declare(argv, session_at, at - 1)
  while at <= last do
    local group = groups[argv[at]]
    local operation, arity, declares = group.operation, group.arity, group.declares
    at = at + 1
    for _ = 1, group.count do
      local ok, line
      if declares then
        ok, line = pcall(operation, argv[session_at], unpack(argv, at, at + arity - 1))
        session_at = session_at + 1
      else
        ok, line = pcall(operation, unpack(argv, at, at + arity - 1))
      end
      at, number = at + arity, number + 1
      lines[number] = ok and (line or '') or failure(line)
      if call.attached > attached then
        reply[attached + 1], reply[attached + 2] = number, call.attached - attached - 2
        attached = call.attached
        call.sealed = attached
      end
    end
  end
  call.flush()
  reply[1] = text.join(lines, '\n')
  return reply
end

local function remember(memory)
  redis.call('SET', keys.call, memory, 'PX', call.memory_ms)
end

-- Out of memory, Redis judges a script by its first write. Sends open with one that can be refused.
local function recall()
  if call.kind == 'send' then
    return redis.call('GETSET', keys.call, '') or ''
  end
  return redis.call('GETDEL', keys.call) or ''
end

local function run_once(argv)
  local memory = recall()
  local previous, lines_at = string.match(memory, '^(%d+) ()')
  local step = call.sequence - (previous or 0)
  if step <= 0 then
    remember(memory)
    return { string.sub(memory, lines_at), 0 }
  elseif step > 1 and call.kind == 'work' then
    return redis.error_reply('FENCED Redis has lost writes that it acknowledged')
  end
  local reply = run_batch(argv)
  remember(call.sequence .. ' ' .. reply[1])
  return reply
end

return function(declared_keys, argv)
  call.begin(declared_keys, argv)
  local kind = call.kind
  if call.stored_format ~= call.format and kind ~= 'setup' then
    return redis.error_reply(call.stored_format and 'FORMAT ' .. call.stored_format or 'EMPTY shard')
  elseif kind == 'read' then
    return run_batch(argv)
  elseif kind == 'setup' then
    recall()
    return run_batch(argv)
  elseif kind == 'replicated-read' then
    -- WAIT covers only what precedes this connection's last write.
    recall()
    remember('')
    return run_batch(argv)
  elseif kind == 'work' and not require('lease').held(keys.lease) then
    return redis.error_reply('FENCED the lease has run out')
  end
  return run_once(argv)
end
