-- Books a session's next tidying (see ops/tidy.lua). One booking per session stands in for expiry times on its keys.
local buffer = require('buffer')
local call = require('call')
local keys = require('keys')

local expiry = {}

local bookings = buffer.sorted_set(keys.tidy)

-- When the first of what is written now will expire.
expiry.soonest = call.now + math.min(call.retention.events, call.retention.messages)

-- Books a time, or nothing, in place of the current booking.
function expiry.book(s, time)
  s.tidy = string.format('%d', time or 0)
  bookings[s.name] = time and s.tidy or false
end

function expiry.no_later_than(s, time)
  if s.tidy == '0' or tonumber(s.tidy) > time then
    expiry.book(s, time)
  end
end

return expiry
