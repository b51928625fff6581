-- The sessions that are ready for a slot, in one line per lane.
--
-- All lines share a sorted set, so that a script can reach any lane through a declared key: a score is the
-- lane's index times SPAN plus a ticket. A ticket is one more than the tenant's last, or than the lane's clock
-- (the ticket served last) if that is later. So a tenant's sessions keep their order, and tenants take turns.
local bell = require('bell')
local buffer = require('buffer')
local cache = require('cache')
local call = require('call')
local codec = require('codec')
local decimal = require('text').decimal
local digits = require('text').digits
local keys = require('keys')
local ledger = require('ledger')
local tenant_share = require('tenants')

local lines = {}

local redis = redis

local SPAN = 2 ^ 44
lines.MAX_LANES = 256
-- Workers already know of a line longer than this, and need no more names to start it in one call.
local ANNOUNCED = 64
-- index, clock, ready, depth, and the share of the sessions that have no tenant
local LINE = '<dddddd'

local places, flush_places = buffer.sorted_set('ready')

-- `depth` counts the lane's unfinished messages. A session that joins an empty line is kept in `lone` for as long
-- as possible, since the same call often serves it, and the sorted set need never know.
-- `has_news` and `joined` are what workers will be told at the call's end (see lines.join).
local function decode(name, packed)
  local index, clock, ready, depth, last, untenanted = codec.unpack(LINE, packed)
  return {
    name = name, field = 'line ' .. name, index = index, base = index * SPAN, clock = clock, ready = ready, depth = depth,
    untenanted = { last = last, ready = untenanted }, joined = {}, has_news = false, lone = false, lone_ticket = 0,
  }
end

-- The lines by lane, to read and change. A lane that has none gives nil.
lines.of = setmetatable({}, {
  __index = function(in_use, name)
    local cached = cache.shard.lines
    local packed = not cached[name] and ledger.get('line ' .. name)
    cached[name] = packed and decode(name, packed) or cached[name]
    in_use[name] = cached[name]
    return cached[name]
  end,
})

function lines.all()
  local all = {}
  for _, name in ipairs(ledger.names('line ')) do
    all[name] = lines.of[name]
  end
  return all
end

local function free_index()
  local index = #ledger.names('line ')
  if index < lines.MAX_LANES then
    return index
  end
  for name, line in pairs(lines.all()) do
    if line.depth == 0 and line.ready == 0 then
      lines.of[name], cache.shard.lines[name] = nil, nil
      ledger.set(line.field, nil)
      return line.index
    end
  end
end

-- Makes a line for a lane that has none. Returns nil when too many lanes are in use.
function lines.create(name)
  local index = free_index()
  if index then
    ledger.set('line ' .. name, codec.pack(LINE, index, 0, 0, 0, 0, 0))
    return lines.of[name]
  end
end

local function share_of(line, tenant)
  return tenant == '' and line.untenanted or tenant_share(line.name, tenant)
end

local function place_lone(line)
  if line.lone then
    places[line.lone], line.lone = digits(line.base + line.lone_ticket), false
  end
end

-- Puts a session in line. If a worker must declare its keys to start it, workers are told its name.
function lines.join(name, line, tenant, needs_keys, at_front)
  local share, ticket, ready = share_of(line, tenant), 0, line.ready
  if not at_front then
    ticket = (share.ready > 0 and share.last > line.clock and share.last or line.clock) + 1
    share.last = ticket
  end
  if ready == 0 then
    line.lone, line.lone_ticket = name, ticket
  else
    place_lone(line)
    places[name] = digits(line.base + ticket)
  end
  if ready < ANNOUNCED then
    line.has_news = true
    line.joined[#line.joined + 1] = needs_keys and #line.joined < ANNOUNCED and name or nil
  end
  share.ready, line.ready = share.ready + 1, ready + 1
end

-- Accounts for a session that `pop` has taken out.
function lines.count_out(line, tenant)
  local share = share_of(line, tenant)
  share.ready = share.ready > 0 and share.ready - 1 or 0
  line.ready = line.ready > 0 and line.ready - 1 or 0
end

function lines.leave(name, line, tenant)
  if line.lone == name then
    line.lone = false
  else
    places[name] = false
  end
  lines.count_out(line, tenant)
end

function lines.contains(line, name)
  place_lone(line)
  flush_places()
  return redis.call('ZSCORE', keys.ready, name) ~= false
end

-- Sets the count from the sorted set. Too low a count, as a repair can leave, would strand the end of the line.
function lines.recount(line)
  place_lone(line)
  flush_places()
  line.ready = redis.call('ZCOUNT', keys.ready, decimal[line.base], decimal[line.base + SPAN - 1])
end

-- Returns the first `count` names in a line.
function lines.front(line, count)
  if line.lone then
    return { line.lone }
  end
  flush_places()
  return redis.call('ZRANGEBYSCORE', keys.ready, decimal[line.base], decimal[line.base + SPAN - 1], 'LIMIT', '0', decimal[count])
end

-- Takes them out too, and moves the clock to the last one's ticket.
function lines.pop(line, count)
  local names, ticket = lines.front(line, count), 0
  if line.lone then
    ticket, line.lone = line.lone_ticket, false
  elseif names[1] then
    ticket = redis.call('ZSCORE', keys.ready, names[#names]) - line.base
    redis.call('ZREM', keys.ready, unpack(names))
  end
  line.clock = ticket > line.clock and ticket or line.clock
  line.ready = #names < count and #names or line.ready
  return names
end

call.at_end(function()
  for name, line in pairs(lines.of) do
    lines.of[name] = nil
    place_lone(line)
    local share = line.untenanted
    ledger.set(line.field, codec.pack(LINE, line.index, line.clock, line.ready, line.depth, share.last, share.ready))
    if line.ready > 0 and line.has_news then
      bell.ring('ready ' .. name .. ' ' .. decimal[line.ready] .. ' ' .. table.concat(line.joined, ','))
    end
    line.joined, line.has_news = line.joined[1] and {} or line.joined, false
  end
end)

return lines
