-- What holds for the whole of one call: its header, the time, its reply, and the writes that are put off to its end.
--
-- KEYS are the ledger, and the prefix of all other keys. No key is named just that, so a Cluster refuses the whole
-- call while the shard's slot is on the move, and a script that runs can reach every key of the shard.
local redis, type, unpack = redis, type, unpack

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local now_text, prefix = string.format('%d', now), KEYS[2]
local reply, length = { '', now * 1000 + time[2] % 1000, false, false }, 4

local call = {
  kind = ARGV[1], format = ARGV[2], caller = string.match(ARGV[3], '[^+]*'), sequence = ARGV[4], memory_ms = ARGV[5], settings_version = ARGV[6],
  shape = ARGV[7], first_session = 14, first_command = 14 + ARGV[13],
  prefix = prefix, memory_key = prefix .. 'call:' .. ARGV[3], now = now, now_text = now_text, micros = reply[2], reply = reply,
  mode = false, operation = 0, stale = false,
  refills = {}, -- by lane, the slots of the runs that this call has ended, for its claim to use again
}
local events_channel, events, work_channel, shard, notices = ARGV[8], ARGV[9], ARGV[10], ARGV[11], ARGV[12]

function call.failed(result)
  return type(result) == 'table' and result.err
end

-- Results follow each other in the reply: the number of their operation, negative for an error, then their strings.
local room = 4 * 1024 * 1024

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

-- Returns a function that adds to one command for the whole batch, and one that sends it early.
function call.gather(command, key)
  local words, empty = { command, key }, key and 2 or 1
  local count = empty
  local function flush()
    if count > empty then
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
    redis.pcall('PUBLISH', work_channel, shard .. '\n' .. notices)
  end
  if events ~= '' then
    redis.pcall('PUBLISH', events_channel, events)
  end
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
