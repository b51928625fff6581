-- A session's run: a turn that has started and is not yet final.
--
-- s.run has its id, attempt, failures, fence, when it started, and its `first` message, whose window is not kept.
-- `messages` is not stored either: it is the result of runs.messages, or false.
-- s.extra.run has what only some runs need:
--   kind, batch   `collect` or `summary`, and the turn's further entries
--   steers        the entries taken as steering, in order
--   copies        those of them whose kept copy decides their state
--   pinned        those that an abort covered, which cannot be handed back
--   stop          why the run was told to stop
--   closed        the attempt refuses steering
--   children      "SESSION ID" of each child
--   activity, progress, finding, preview
local bell = require('bell')
local call = require('call')
local inbox = require('inbox')
local keys = require('keys')
local sessions = require('sessions')

local runs = {}

local NO_DETAILS = {}

function runs.details(s)
  return s.extra.run or NO_DETAILS
end

function runs.edit_details(s)
  s.extra.run = s.extra.run or {}
  return s.extra.run
end

-- The address of the run's first message, which gives the run its owner, route and scope.
function runs.address(s)
  return s.run.first.address
end

-- The entries whose final state the run decides, in the order in which it got them.
function runs.entries(s)
  local entries, details = { s.run.first.entry }, runs.details(s)
  for _, entry in ipairs(details.batch or NO_DETAILS) do
    entries[#entries + 1] = entry
  end
  for _, entry in ipairs(details.steers or NO_DETAILS) do
    if not (details.copies and details.copies[entry]) then
      entries[#entries + 1] = entry
    end
  end
  return entries
end

-- The messages of those entries.
function runs.messages(s)
  local run = s.run
  if not run.messages then
    local messages, entries = { run.first }, runs.entries(s)
    for i = 2, #entries do
      messages[i] = inbox.get(s, entries[i])
      messages[i].content = false
    end
    run.messages = messages
  end
  return run.messages
end

-- The set of entries that belong to the run, if there is one.
function runs.entry_set(s)
  return s.run and require('text').set(runs.entries(s)) or {}
end

function runs.ids(messages)
  if #messages == 1 then
    return messages[1].id
  end
  local ids = {}
  for i = 1, #messages do
    ids[i] = messages[i].id
  end
  return require('text').join(ids, ',')
end

function runs.holds_fence(s, fence)
  return s.phase == 'running' and s.worker == call.caller and s.run.fence == fence
end

-- Returns the session, to change, if the caller's attempt still holds its fence. Every write of a run starts here.
function runs.fenced(name, fence)
  local s = sessions.view(name)
  if runs.holds_fence(s, fence) then
    s.dirty = true
    return s
  end
end

function runs.accepts_steering(s)
  local details = runs.details(s)
  return s.phase == 'running' and not details.closed and not details.stop
end

-- Tells the owning worker to look at the run.
function runs.signal(s)
  redis.call('ZADD', keys.signals, '0', s.worker .. ' ' .. s.name)
  bell.ring('signal ' .. s.worker)
end

return runs
