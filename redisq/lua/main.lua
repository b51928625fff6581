-- Runs one batch of operations on one shard, atomically and at most once.
--
-- KEYS: the shard's keys, three for each declared session, then any that operations name.
-- ARGV: the call's header (see call.lua), the declared sessions, then for each operation
--       its name, its argument count and its arguments.
-- Reply: one line per operation, then pairs of an operation's number and its attachments.
--        A repeated call gets the same lines, and 0 in place of the attachments.
local call = require('call')
local keys = require('keys')
local text = require('text')

local operations = {}

local function operation(name)
  local file, entry = string.match(name, '^([%a_]+)%.([%a_]+)$')
  operations[name] = require('ops/' .. file)[entry]
  return operations[name]
end

-- One operation's failure is its own: the rest of the batch goes on.
local function run_batch()
  local reply, lines, argv = { '' }, {}, ARGV
  local at, last, number = call.first_operation, #argv, 0
  while at <= last do
    local name, next_at = argv[at], at + 2 + argv[at + 1]
    local ok, line = pcall(operations[name] or operation(name), unpack(argv, at + 2, next_at - 1))
    number = number + 1
    if not ok then
      line = '!' .. string.gsub(tostring(type(line) == 'table' and line.err or line), '%s', ' ')
    end
    lines[number] = line or ''
    if call.attachments then
      reply[#reply + 1] = number
      reply[#reply + 1] = call.attachments
      call.attachments = nil
    end
    at = next_at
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

if call.kind == 'setup' then
  return run_batch()
end
if call.stored_format ~= call.format then
  return redis.error_reply(call.stored_format and 'FORMAT ' .. call.stored_format or 'EMPTY shard')
end
if call.kind == 'read' then
  return run_batch()
end
if call.kind == 'replicated-read' then
  -- WAIT covers only what precedes this connection's last write.
  recall()
  remember('')
  return run_batch()
end
if call.kind == 'work' and not require('lease').held(keys.lease) then
  return redis.error_reply('FENCED the lease has run out')
end

local memory = recall()
local previous, lines_at = string.match(memory, '^(%d+) ()')
local step = call.sequence - (previous or 0)
if step <= 0 then
  remember(memory)
  return { string.sub(memory, lines_at), 0 }
end
if call.kind == 'work' and step > 1 then
  return redis.error_reply('FENCED Redis has lost writes that it acknowledged')
end
local reply = run_batch()
remember(call.sequence .. ' ' .. reply[1])
return reply
