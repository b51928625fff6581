-- A session's stream of unfinished messages, in arrival order. A message stays until it is final.
--
-- An entry's id is "ARRIVAL-N", where N is the position of its `queued` event in the log.
-- Its header is "ID MODE WINDOW ADDRESS". Its body is opaque here.
local inbox = {}

local match = string.match

local addresses = {}

-- Parses the part of a header that the sender fixes.
function inbox.address(line)
  local address = addresses[line]
  if not address then
    local lane, tenant, owner, route, scope, deliver, on_lost, task =
      match(line, '^(%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*) (%S*)$')
    address = {
      lane = lane, tenant = tenant, owner = owner, route = route,
      scope = scope, deliver = deliver, on_lost = on_lost, task = task,
    }
    addresses[line] = address
  end
  return address
end

function inbox.compatible(a, b)
  return a.route == b.route and a.lane == b.lane and a.scope == b.scope and a.deliver == b.deliver
end

function inbox.message(entry, header, size, body)
  local id, mode, window, address = match(header, '^(%S*) (%S*) (%S*) (.*)')
  return {
    entry = entry, header = header, size = size, body = body,
    id = id, mode = mode, window = window, address = addresses[address] or inbox.address(address),
  }
end

local function decode(item)
  if item then
    local header, body = item[2][2], item[2][4]
    return inbox.message(item[1], header, #header + #body, body)
  end
end

function inbox.arrival(entry)
  return tonumber((match(entry, '^%d+')))
end

function inbox.append(s, m)
  redis.call('XADD', s.inbox, m.entry, 'h', m.header, 'b', m.body)
  s.unfinished = s.unfinished + 1
  s.bytes = s.bytes + m.size
end

function inbox.remove(s, m)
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
  return decode(redis.call('XRANGE', s.inbox, '-', '+', 'COUNT', '1')[1])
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
