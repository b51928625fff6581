-- Runs one batch on one shard, atomically and at most once.
--
-- A batch is a list of commands. "file.function" is an operation, which gives a line of the answer, or says how many. It decides
-- whether the commands up to the next operation are run as its writes, run as its reads, or skipped. Those are plain
-- Redis commands, or "+file.function".
--
-- The reply is the call's number and its answers, the time, the fleet's settings if the caller's are stale, and the
-- results of reads (see call.lua). A repeated call gets the same answers, and no results.
local call = require('call')

local redis, unpack, byte = redis, unpack, string.byte

local operations, effects = {}, {}

local function resolve(verb)
  local plus, file, name = string.match(verb, '^(%+?)([%a_]+)%.([%a_]+)$')
  local handler = file and require(file)[name]
  operations[verb], effects[verb] = plus == '' and handler, plus == '+' and handler
  return operations[verb]
end

local function run_batch(argv, sequence, shape)
  local answers, count, number, at = { sequence }, 1, 1, call.first_command
  for i = 1, #shape do
    local verb, last = argv[at], at + byte(shape, i) - 1
    local operation = operations[verb]
    if operation == nil then
      operation = resolve(verb)
    end
    if operation then
      call.mode, call.operation = false, number
      local answer, lines = operation(unpack(argv, at + 1, last))
      count, number = count + 1, number + (lines or 1)
      answers[count] = answer or ''
    elseif call.mode then
      local result = (effects[verb] or redis.pcall)(unpack(argv, effects[verb] and at + 1 or at, last))
      if call.mode == 'read' then
        call.attach(result)
      elseif call.failed(result) then
        answers[count] = 'damaged ' .. result.err
      end
    end
    at = last + 1
  end
  call.finish()
  return table.concat(answers, '\n')
end

return function(keys, argv)
  local reply = call.begin(keys, argv)
  local kind, format, id, sequence, memory_ms, settings_version, shape = unpack(argv, 1, 7)
  local ledger = redis.call('HMGET', keys[1], 'format', 'migrating', 'settings_version')
  if kind ~= 'setup' and (ledger[1] ~= format or ledger[2]) then
    return redis.error_reply(ledger[2] and 'MIGRATING shard' or ledger[1] and 'FORMAT ' .. ledger[1] or 'EMPTY shard')
  elseif kind == 'work' and not require('lease').admits(call.caller, sequence == '1') then
    return redis.error_reply('FENCED the lease has run out')
  end
  call.stale = (ledger[3] or '') ~= settings_version
  if call.stale then
    reply[3], reply[4] = ledger[3] or '', redis.call('HGET', keys[1], 'settings') or ''
  end
  if kind == 'read' then
    reply[1] = run_batch(argv, sequence, shape)
    return reply
  end

  -- Out of memory, Redis judges a script by its first write. Only sends open with one that can be refused.
  local key = keys[2] .. 'call:' .. id
  local memory = (kind == 'send' and redis.call('GETSET', key, '') or kind ~= 'send' and redis.call('GETDEL', key)) or ''
  local step = sequence - (string.match(memory, '^%d+') or 0)
  if step > 1 and kind == 'work' then
    return redis.error_reply('FENCED Redis has lost writes that it acknowledged')
  end
  reply[1] = step > 0 and run_batch(argv, sequence, shape) or memory
  if kind == 'work' then -- a worker's memory must not be evicted; it goes when the worker is retired
    redis.call('SET', key, reply[1])
  else -- a read or a set-up may run again, and writes only since WAIT covers no more than its connection's last write
    redis.call('SET', key, (kind == 'send' or kind == 'control') and reply[1] or '', 'PX', memory_ms)
  end
  return reply
end
