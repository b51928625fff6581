-- Deletes a session: fences its run, and erases everything but its bare ids.
local bell = require('bell')
local call = require('call')
local count = require('totals')
local endings = require('endings')
local expiry = require('expiry')
local inbox = require('inbox')
local lines = require('lines')
local locks = require('locks')
local log = require('log')
local outbox = require('outbox')
local records = require('records')
local runs = require('runs')
local schedule = require('schedule')
local sessions = require('sessions')

local function keep_bare_ids(s)
  local in_run, fields = runs.entry_set(s), redis.call('HGETALL', s.records)
  for i = 1, #fields, 2 do
    local id = fields[i]
    if string.sub(id, 1, 1) == '!' then
      records.unbury(s, string.sub(id, 2))
    else
      local r = records.decode(fields[i + 1])
      records.delete(s, id, r)
      if r.state == 'waiting' then
        r.state, r.finished = in_run[r.entry] and 'aborted' or 'cancelled', call.now_text
        count(r.state, 1)
        bell.ended(s.name .. ' ' .. id)
      end
      if string.sub(id, 1, 1) ~= '#' then
        r.flags, r.task, r.reason, r.payload = '', '', 'deleted', ''
        records.put(s, id, r)
      end
    end
  end
end

local function session(name, store)
  local s = sessions.open(name)
  keep_bare_ids(s)
  expiry.note(s)
  for m in inbox.each(s) do
    local line = lines.of[m.address.lane]
    line.depth = line.depth - 1
  end
  endings.orphan_children(s)
  if s.worker ~= '' then
    runs.signal(s)
    locks.release(s)
  end
  schedule.withdraw(s)
  outbox.erase(name)
  -- A position is skipped, so that even a reader who is up to date meets a gap.
  s.events, s.has_news = s.events + 1, true
  log.trim(s, s.events)
  inbox.clear(s)
  redis.call('DEL', store)
  s.run, s.extra, s.front, s.waiting, s.at = false, { base = s.events }, '', 0, call.now
end

return { session = session }
