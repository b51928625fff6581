-- Each tenant's share of a lane's line: how many of its sessions are `ready` there, and the `last` ticket it drew.
-- Only a named tenant with sessions in line is stored here. The lane's line has the share of those without one.
local buffer = require('buffer')
local call = require('call')
local codec = require('codec')
local keys = require('keys')

local SHARE = '<dd'

local write, delete = buffer.command('HSET', 'tenants'), buffer.command('HDEL', 'tenants')
local loaded = {}

call.at_end(function()
  for field, share in pairs(loaded) do
    local packed = share.ready > 0 and codec.pack(SHARE, share.last, share.ready)
    if packed and packed ~= share.stored then
      write(field, packed)
    elseif not packed and share.stored then
      delete(field)
    end
    loaded[field] = nil
  end
end)

-- Returns the share, to read and change.
return function(lane, tenant)
  local field = lane .. ' ' .. tenant
  if not loaded[field] then
    local share = { stored = redis.call('HGET', keys.tenants, field), last = 0, ready = 0 }
    if share.stored then
      share.last, share.ready = codec.unpack(SHARE, share.stored)
    end
    loaded[field] = share
  end
  return loaded[field]
end
