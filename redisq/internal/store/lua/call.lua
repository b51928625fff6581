-- What holds for the whole of one call: its header, the time, its reply, and the writes that are put off to its end.
-- A module may outlive a call, so what it learns in one it must forget in a function given to `at_end`.
--
-- The keys are the ledger, and the prefix of all other keys. No key is named just that, so a Cluster refuses the whole
-- call while the shard's slot is on the move, and a script that runs can reach every key of the shard.
local redis, type, unpack = redis, type, unpack

local call = { FIRST_SESSION = 14 }

local argv, reply, length, room, notices

function call.begin(keys, arguments)
  argv, length, room = arguments, 4, 4 * 1024 * 1024
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  call.ledger, call.prefix, call.argv, call.kind, call.caller = keys[1], keys[2], argv, argv[1], string.sub(argv[3], 1, 12)
  call.now, call.now_text, call.micros = now, string.format('%d', now), now * 1000 + time[2] % 1000
  call.first_command, call.refills = call.FIRST_SESSION + argv[13], {} -- by lane, the slots of runs that this call has ended
  reply, notices = { '', call.micros, false, false }, argv[12]
  return reply
end

function call.failed(result)
  return type(result) == 'table' and result.err
end

-- Results follow each other in the reply: the number of their operation, negative for an error, then their strings.
local function flatten(value)
  if type(value) == 'table' then
    for i = 1, #value do
      flatten(value[i])
    end
  else
    value = type(value) == 'number' and string.format('%d', value) or value
    length, room = length + 1, room - (value and #value or 0)
    reply[length] = value
  end
end

function call.attach(result)
  local kind = type(result)
  local failure = kind == 'table' and result.err
  reply[length + 1] = failure and -call.operation or call.operation
  if kind == 'string' then
    reply[length + 2], length, room = result, length + 2, room - #result
  else
    length = length + 1
    flatten(failure or result or false)
  end
end

-- Adds a stream's entries to the last result, each as its stamp and its message.
function call.attach_entries(entries)
  for i = 1, #entries do
    local fields = entries[i][2]
    reply[length + 1], reply[length + 2], length, room = fields[1], fields[2], length + 2, room - #fields[2]
  end
end

-- Once the reply is full, operations read nothing more, and Go asks again.
function call.has_room()
  return room > 0
end

-- Tells workers and deliverers something that is stored anyway. A notice only saves them waiting.
function call.notify(notice)
  notices = notices .. notice .. '\n'
end

local endings = {}

-- These run last first, so a module's run before those of the modules that it requires.
function call.at_end(ending)
  endings[#endings + 1] = ending
end

-- Returns a function that adds to one command on a key of the shard for the whole batch, and one that sends it early.
function call.gather(command, key)
  local words, empty = { command, false }, key and 2 or 1
  local count = empty
  local function flush()
    if count > empty then
      words[2] = key and call.prefix .. key or words[2]
      redis.call(unpack(words, 1, count))
      count = empty
    end
  end
  call.at_end(flush)
  return function(first, second)
    words[count + 1], words[count + 2], count = first, second, count + (second and 2 or 1)
    if count > 1000 then -- unpack has a limit
      flush()
    end
  end, flush
end

function call.finish()
  for i = #endings, 1, -1 do
    endings[i]()
  end
  if notices ~= '' then
    redis.pcall('PUBLISH', argv[10], argv[11] .. '\n' .. notices)
  end
  if argv[9] ~= '' then
    redis.pcall('PUBLISH', argv[8], argv[9])
  end
  call.argv, argv, reply = nil, nil, nil
end

-- The operation that only reads.
function call.read()
  call.mode = call.has_room() and 'read'
  return not call.mode and 'later'
end

-- The operation that only writes.
function call.write()
  call.mode = 'write'
end

return call
