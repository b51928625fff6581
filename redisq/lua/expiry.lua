-- Books a session's next tidying (see ops/tidy.lua). One booking per session stands in for expiry times on its keys.
local buffer = require('buffer')
local call = require('call')
local decimal = require('text').decimal

local expiry = {}

local bookings = buffer.sorted_set('tidy')

-- Books a time, or nothing, in place of a session's booking. Returns what its state should say.
function expiry.book_name(name, time)
  bookings[name] = time and decimal[time] or false
  return time or 0
end

function expiry.book(s, time)
  s.tidy = expiry.book_name(s.name, time)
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
