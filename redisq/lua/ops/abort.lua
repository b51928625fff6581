-- Cancels waiting messages and stops runs, by the rules in aborts.lua.
--
-- Answers "OUTCOME RUN CANCELLED_IDS RUN_IDS".
-- Events: removed; finished, for a run between attempts.
local aborts = require('aborts')
local expiry = require('expiry')
local inbox = require('inbox')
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

-- Aborts the child of an aborted run, as its owner would: it may have steered someone else's run.
-- One that has not arrived yet finds its id taken.
function abort.orphan(name, id)
  local s = sessions.open(name)
  local record = records.get(s, id)
  if not record then
    records.put_final(s, id, 'cancelled', 'parent_aborted', '')
    expiry.note(s)
  elseif record.state == 'waiting' then
    return aborts.message(s, id, { owner = inbox.get(s, record.entry).address.owner }, 'parent_aborted')
  end
end

-- Runs on the parent's shard, once the child has been aborted.
function abort.forget_orphan(child)
  redis.call('SREM', keys.orphans, child)
end

return abort
