-- A session's stream of unfinished messages, in arrival order. A message stays until it is final.
--
-- An entry's id is "ARRIVAL-N", where N is the position of its `queued` event in the log.
-- Its content is "ID MODE WINDOW ADDRESS", a newline, and a body that is opaque here.
local memo = require('memo')

local redis, find, match, sub = redis, string.find, string.match, string.sub

local inbox = {}

-- The part of a message that its sender fixes.
local addresses = memo(function(line)
  local lane, tenant, owner, route, scope, deliver, on_lost, task =
    match(line, '^([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*) ([^ ]*)$')
  return {
    line = line, lane = lane, tenant = tenant, owner = owner, route = route,
    scope = scope, deliver = deliver, on_lost = on_lost, task = task, plain = deliver == '' and task == '',
  }
end)
inbox.addresses = addresses

function inbox.compatible(a, b)
  return a.route == b.route and a.lane == b.lane and a.scope == b.scope and a.deliver == b.deliver
end

-- What follows the id in a header is the same for most messages of a session.
local headers = memo(function(line)
  local mode, window, address = match(line, '^([^ ]*) ([^ ]*) (.*)')
  return { mode, window, addresses[address] }
end)

-- Returns a message's id, mode, window and address.
function inbox.parse(content)
  local id_end = find(content, ' ', 1, true)
  local header = headers[sub(content, id_end + 1, find(content, '\n', id_end, true) - 1)]
  return sub(content, 1, id_end - 1), header[1], header[2], header[3]
end

function inbox.message(entry, content)
  local id, mode, window, address = inbox.parse(content)
  return { entry = entry, content = content, size = #content, id = id, mode = mode, window = window, address = address }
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

function inbox.arrival(entry)
  return arrivals[sub(entry, 1, find(entry, '-', 1, true) - 1)]
end

function inbox.append(s, m)
  redis.call('XADD', s.inbox, m.entry, 'm', m.content)
  s.unfinished = s.unfinished + 1
  s.bytes = s.bytes + m.size
end

function inbox.remove(s, m)
  s.oldest = false
  s.unfinished = s.unfinished - 1
  s.bytes = s.bytes - m.size
  if s.unfinished == 0 then
    redis.call('DEL', s.inbox)
  else
    redis.call('XDEL', s.inbox, m.entry)
  end
end

function inbox.get(s, entry)
  return decode(redis.call('XRANGE', s.inbox, entry, entry)[1])
end

function inbox.first(s)
  s.oldest = s.oldest or decode(redis.call('XRANGE', s.inbox, '-', '+', 'COUNT', '1')[1])
  return s.oldest
end

-- Iterates over the messages after an entry, or over all. Pages grow, since most callers stop early.
function inbox.each(s, after)
  local page, index, size, more = {}, 0, 1, true
  return function()
    if index == #page then
      if not more then
        return nil
      end
      size = math.min(size * 2, 64)
      page = redis.call('XRANGE', s.inbox, after and '(' .. after or '-', '+', 'COUNT', size)
      index, more = 0, #page == size
      after = more and page[size][1]
    end
    index = index + 1
    return decode(page[index])
  end
end

return inbox
