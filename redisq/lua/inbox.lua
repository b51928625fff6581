-- A session's stream of unfinished messages, in arrival order. A message stays until it is final.
--
-- An entry's id is "ARRIVAL-N", where N is the position of its `queued` event in the log.
-- Its content is "ID MODE WINDOW ADDRESS", a newline, and a body that is opaque here.
--
-- s.oldest is the first message, if that is at hand. A message's `content` is false once it has been let go.
local call = require('call')
local decimal = require('text').decimal
local keys = require('keys')
local memo = require('memo')

local redis, find, match, sub = redis, string.find, string.match, string.sub

local inbox = {}

local MAX_PAGE = 64
-- Redis gives a new stream this many bytes, however little it holds.
local FIRST_BLOCK = 4096
inbox.LONG_LINE = 256

-- The part of a message that its sender fixes.
local addresses = memo(function(line)
  local lane, tenant, owner, route, scope, deliver, on_lost, task =
    match(line, '^([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*)$')
  return {
    line = line, lane = lane, tenant = tenant, owner = owner, route = route,
    scope = scope, deliver = deliver, on_lost = on_lost, task = task,
  }
end)
inbox.addresses = addresses

function inbox.compatible(a, b)
  return a.route == b.route and a.lane == b.lane and a.scope == b.scope and a.deliver == b.deliver
end

-- What follows the id in a header is the same for most messages of a session.
local headers = memo(function(line)
  local mode, window, address = match(line, '^([^ ]*) ([^ ]*) (.*)')
  return { line = line, mode = mode, window = window, address = addresses[address] }
end)
inbox.headers = headers

-- Returns a message's id and the rest of its header.
function inbox.parse(content)
  local id_end = find(content, ' ', 1, true)
  return sub(content, 1, id_end - 1), headers[sub(content, id_end + 1, find(content, '\n', id_end, true) - 1)]
end

function inbox.message(entry, content)
  local id, header = inbox.parse(content)
  return {
    entry = entry, content = content, size = #content, id = id,
    mode = header.mode, window = header.window, address = header.address, arrival = false,
  }
end

-- Gives a message that is not stored yet another mode and window.
function inbox.resolve(m, mode, window)
  local address_at = #m.id + #m.mode + #m.window + 4
  m.content = m.id .. ' ' .. mode .. ' ' .. window .. ' ' .. sub(m.content, address_at)
  m.mode, m.window, m.size = mode, window, #m.content
end

local function decode(item)
  return item and inbox.message(item[1], item[2][2])
end

local arrivals = memo(tonumber)

function inbox.arrival(m)
  m.arrival = m.arrival or arrivals[sub(m.entry, 1, find(m.entry, '-', 1, true) - 1)]
  return m.arrival
end

-- The streams that this call has emptied are deleted together, at its end. Until then s.emptied has the key.
local emptied = {}

function inbox.append(s, m)
  if s.emptied then
    redis.call('DEL', s.inbox)
    s.emptied = false
  end
  redis.call('XADD', s.inbox, m.entry, 'm', m.content)
  s.oldest = s.unfinished == 0 and m or s.oldest
  s.unfinished, s.bytes = s.unfinished + 1, s.bytes + m.size
end

-- Swaps a new stream for a copy, which gets only the bytes that it needs. That pays for a session that joins a LONG_LINE.
function inbox.shrink(key, size)
  if size < FIRST_BLOCK / 2 then
    redis.call('COPY', key, keys.scratch, 'REPLACE')
    redis.call('RENAME', keys.scratch, key)
  end
end

function inbox.clear(s)
  emptied[#emptied + 1] = s
  s.unfinished, s.bytes, s.oldest, s.emptied = 0, 0, false, s.inbox
end

function inbox.remove(s, messages)
  if #messages == s.unfinished then
    return inbox.clear(s)
  end
  for i = 1, #messages do
    local m = messages[i]
    redis.call('XDEL', s.inbox, m.entry)
    s.unfinished, s.bytes = s.unfinished - 1, s.bytes - m.size
    s.oldest = s.oldest and s.oldest.entry ~= m.entry and s.oldest
  end
end

call.at_end(function()
  if not emptied[1] then
    return
  end
  local streams = {}
  for _, s in ipairs(emptied) do
    streams[#streams + 1], s.emptied = s.emptied or nil, false
  end
  emptied = {}
  if streams[1] then
    redis.call('DEL', unpack(streams))
  end
end)

local function read(s, entry)
  return s.unfinished > 0 and redis.call('XRANGE', s.inbox, entry, entry)[1] or nil
end

function inbox.get(s, entry)
  local oldest = s.oldest
  return oldest and oldest.entry == entry and oldest or decode(read(s, entry))
end

function inbox.content(s, m)
  return m.content or read(s, m.entry)[2][2]
end

function inbox.first(s)
  s.oldest = s.oldest or decode(redis.call('XRANGE', s.inbox, '-', '+', 'COUNT', '1')[1])
  return s.oldest
end

-- Iterates over the messages after an entry, or over all. Pages grow, since most callers stop early;
-- one that will not can say how many it expects.
function inbox.each(s, after, expected)
  local page, index, size, more = {}, 0, 0, s.unfinished > 0
  return function()
    if index == #page then
      if not more then
        return nil
      end
      size = math.min(size > 0 and size * 2 or (expected or 1) + 1, MAX_PAGE)
      page = redis.call('XRANGE', s.inbox, after and '(' .. after or '-', '+', 'COUNT', decimal[size])
      index, more = 0, #page == size
      after = more and page[size][1]
    end
    index = index + 1
    return decode(page[index])
  end
end

return inbox
