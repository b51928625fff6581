-- Pub/sub notices, gathered into at most one message per channel. They only save waiting:
-- whatever they announce is stored, and listeners also look for it on their own.
local call = require('call')
local text = require('text')

local bell = {}

local notices, changed, ended = {}, {}, {}

-- Tells workers and deliverers: "ready LANE COUNT SESSIONS", "room LANE", "due MS", "signal WORKER",
-- "orphans" or "outbox DESTINATION".
function bell.ring(notice)
  if not notices[notice] then
    notices[notice] = true
    notices[#notices + 1] = notice
  end
end

-- Tells readers that a session has new events.
function bell.changed(session)
  changed[#changed + 1] = session
end

-- Tells waiters that a message has reached its final state.
function bell.ended(session, id)
  local length = #ended
  ended[length + 1] = session
  ended[length + 2] = id
end

call.defer(function()
  if #notices > 0 then
    redis.pcall('PUBLISH', call.namespace .. ':work', call.shard .. '\n' .. text.join(notices, '\n'))
  end
  if #changed > 0 or #ended > 0 then
    redis.pcall('PUBLISH', call.namespace .. ':events', text.join(changed, ' ') .. '\n' .. text.join(ended, ' '))
  end
end)

return bell
