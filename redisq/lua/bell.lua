-- Pub/sub notices, gathered into at most one message per channel. They only save waiting:
-- whatever they announce is stored, and listeners also look for it on their own.
local call = require('call')
local text = require('text')

local redis = redis

local bell = {}

local notices, changed, changes, ended, endings = {}, {}, 0, {}, 0

-- Tells workers and deliverers: "ready LANE COUNT SESSIONS", "room LANE", "due MS", "signal WORKER",
-- "orphans" or "outbox DESTINATION".
function bell.ring(notice)
  if not notices[notice] then
    notices[notice] = true
    notices[#notices + 1] = notice
  end
end

-- Tells readers that sessions, parted by spaces, have new events.
function bell.changed(sessions)
  changes = changes + 1
  changed[changes] = sessions
end

-- Tells waiters that messages, each given as "SESSION ID", have reached their final states. Readers hear it too.
function bell.ended(messages)
  endings = endings + 1
  ended[endings] = messages
end

call.at_end(function()
  if notices[1] then
    redis.pcall('PUBLISH', call.namespace .. ':work', call.shard .. '\n' .. text.join(notices, '\n'))
    notices = {}
  end
  if changes + endings > 0 then
    local news = text.join(changed, ' ', changes) .. '\n' .. text.join(ended, ' ', endings)
    redis.pcall('PUBLISH', call.namespace .. ':events', news)
    changes, endings = 0, 0
  end
end)

return bell
