-- The sessions that are ready for a slot, in one line per lane.
--
-- All lines share a sorted set, so that a script can reach any lane through a declared key: a score is the
-- lane's index times SPAN plus a ticket. A ticket is one more than the tenant's last, or than the lane's clock
-- (the ticket served last) if that is later. So a tenant's sessions keep their order, and tenants take turns.
local bell = require('bell')
local buffer = require('buffer')
local call = require('call')
local decimal = require('text').decimal
local keys = require('keys')

local lines = {}

local redis, format = redis, string.format

local SPAN = 2 ^ 44
lines.MAX_LANES = 256
-- Workers already know of a line longer than this, and need no more names to start it in one call.
local ANNOUNCED = 64

local lane_writes, flush_lanes = buffer.hash('lanes')
local tenant_writes = buffer.hash('tenants')
local places, flush_places = buffer.sorted_set('ready')
local loaded = {}

-- `depth` counts the lane's unfinished messages. A session that joins an empty line is kept in `lone` for as long
-- as possible, since the same call often serves it, and the sorted set need never know.
local function decode(name, stored)
  local index, clock, ready, depth = string.match(stored, '^(%d+) (%d+) (%d+) (%-?%d+)$')
  loaded[name] = {
    name = name, stored = stored, index = tonumber(index), base = index * SPAN, clock = tonumber(clock),
    ready = tonumber(ready), depth = tonumber(depth), tenants = {}, joined = {}, has_news = false, lone = false,
  }
  return loaded[name]
end

function lines.get(name)
  if loaded[name] then
    return loaded[name]
  end
  local stored = redis.call('HGET', keys.lanes, name)
  return stored and decode(name, stored)
end

function lines.all()
  local fields = redis.call('HGETALL', keys.lanes)
  for i = 1, #fields, 2 do
    if not loaded[fields[i]] then
      decode(fields[i], fields[i + 1])
    end
  end
  return loaded
end

local function free_index()
  local index = redis.call('HLEN', keys.lanes)
  if index < lines.MAX_LANES then
    return index
  end
  for name, line in pairs(lines.all()) do
    if line.depth == 0 and line.ready == 0 then
      loaded[name], lane_writes[name] = nil, false
      return line.index
    end
  end
end

-- Returns a lane's line, making it if need be, or nil when too many lanes are in use.
function lines.ensure(name)
  local line = loaded[name] or lines.get(name)
  local index = not line and free_index()
  if index then
    line = decode(name, format('%d 0 0 0', index))
    lane_writes[name] = line.stored
    flush_lanes()
  end
  return line
end

local function load_tenant(line, name)
  local field = line.name .. ' ' .. name
  local stored = redis.call('HGET', keys.tenants, field)
  local last, ready = string.match(stored or '0 0', '^(%d+) (%d+)$')
  line.tenants[name] = { field = field, stored = stored, last = tonumber(last), ready = tonumber(ready) }
  return line.tenants[name]
end

local function place(line, name, ticket)
  places[name] = format('%d', line.base + ticket)
end

local function place_lone(line)
  if line.lone then
    place(line, line.lone, line.lone_ticket)
    line.lone = false
  end
end

-- Puts a session in line. Unless it is solo, a worker must declare its keys to start it, and is told its name.
function lines.join(name, line, tenant_name, is_solo, at_front)
  local tenant, ticket = line.tenants[tenant_name] or load_tenant(line, tenant_name), 0
  if not at_front then
    ticket = (tenant.ready > 0 and tenant.last > line.clock and tenant.last or line.clock) + 1
    tenant.last = ticket
  end
  if line.ready == 0 then
    line.lone, line.lone_ticket = name, ticket
  else
    place_lone(line)
    place(line, name, ticket)
  end
  tenant.ready = tenant.ready + 1
  if line.ready < ANNOUNCED then
    line.has_news = true
    line.joined[#line.joined + 1] = not is_solo and #line.joined < ANNOUNCED and name or nil
  end
  line.ready = line.ready + 1
end

function lines.leave(name, line, tenant_name)
  local tenant = line.tenants[tenant_name] or load_tenant(line, tenant_name)
  if line.lone == name then
    line.lone = false
  else
    places[name] = false
  end
  tenant.ready = tenant.ready - 1
  line.ready = line.ready > 0 and line.ready - 1 or 0
end

-- Drops a name that has no ready session behind it.
function lines.drop(name)
  places[name] = false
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
  local names = redis.call('ZRANGEBYSCORE', keys.ready, decimal[line.base], decimal[line.base + SPAN - 1],
    'LIMIT', '0', decimal[count])
  if #names < count then
    line.ready = #names
  end
  return names
end

-- Moves the clock to the ticket of a name that `front` has just returned.
function lines.serve_through(line, name)
  line.clock = math.max(line.clock, line.lone and line.lone_ticket or redis.call('ZSCORE', keys.ready, name) - line.base)
end

call.at_end(function()
  for name, line in pairs(loaded) do
    loaded[name] = nil
    place_lone(line)
    local encoded = format('%d %d %d %d', line.index, line.clock, line.ready, line.depth)
    if encoded ~= line.stored then
      lane_writes[name] = encoded
    end
    for _, tenant in pairs(line.tenants) do
      local state = tenant.ready > 0 and format('%d %d', tenant.last, tenant.ready)
      if state ~= tenant.stored then
        tenant_writes[tenant.field] = state
      end
    end
    if line.ready > 0 and line.has_news then
      bell.ring(format('ready %s %d ', name, line.ready) .. table.concat(line.joined, ','))
    end
  end
end)

return lines
