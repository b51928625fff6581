-- Cancels waiting messages and stops runs, by the rules in aborts.lua.
--
-- Answers "OUTCOME RUN CANCELLED_IDS RUN_IDS".
-- Events: removed; finished, for a run between attempts.
local aborts = require('aborts')
local expiry = require('expiry')
local keys = require('keys')
local records = require('records')
local sessions = require('sessions')

local abort = {}

function abort.request(name, id, owner, admin)
  local s, requester = sessions.open(name), { owner = owner, admin = admin == '1' }
  if id == '' then
    return aborts.session(s, requester)
  end
  return aborts.message(s, id, requester, 'aborted')
end

-- Aborts the child of an aborted run. One that has not arrived yet finds its id taken.
function abort.orphan(name, id)
  local s = sessions.open(name)
  if records.get(s, id) then
    return aborts.message(s, id, { admin = true }, 'parent_aborted')
  end
  records.put_final(s, id, 'cancelled', 'parent_aborted', '')
  expiry.note(s)
end

-- Runs on the parent's shard, once the child has been aborted.
function abort.forget_orphan(child)
  redis.call('SREM', keys.orphans, child)
end

return abort
