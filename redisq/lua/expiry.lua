-- Books a session's next tidying (see ops/tidy.lua). One booking per session stands in for expiry times on its keys.
local buffer = require('buffer')
local call = require('call')
local decimal = require('text').decimal

local expiry = {}

local bookings = buffer.sorted_set('tidy')
expiry.bookings = bookings

-- Books a time, or nothing, in place of a session's booking.
function expiry.book(s, time)
  s.tidy, bookings[s.name] = time or 0, time and decimal[time] or false
end

function expiry.no_later_than(s, time)
  if s.tidy == 0 or s.tidy > time then
    expiry.book(s, time)
  end
end

-- Books the time when the first of what is being written now will expire.
function expiry.note(s)
  expiry.no_later_than(s, call.now + call.retention.shortest)
end

return expiry
