-- Books a session's next tidying (see ops/tidy.lua). One booking per session stands in for expiry times on its keys.
local buffer = require('buffer')
local call = require('call')
local decimal = require('text').decimal

local expiry = {}

local bookings = buffer.sorted_set('tidy')

-- Books a time, or nothing, in place of a session's booking.
function expiry.book(s, time)
  s.tidy, bookings[s.name] = time or 0, time and decimal[time] or false
end

-- Books a time unless an earlier one is booked already. Returns the booking that stands.
function expiry.earlier(name, booked, time)
  if booked ~= 0 and booked <= time then
    return booked
  end
  bookings[name] = decimal[time]
  return time
end

function expiry.no_later_than(s, time)
  s.tidy = expiry.earlier(s.name, s.tidy, time)
end

-- Books the time when the first of what is being written now will expire.
function expiry.note(s)
  expiry.no_later_than(s, call.now + call.retention.shortest)
end

return expiry
