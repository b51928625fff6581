-- Dead letters: failed messages, kept whole. Each operation answers "missing" for an id that is not one.
local call = require('call')
local expiry = require('expiry')
local records = require('records')
local sessions = require('sessions')

local dead = {}

-- Answers "FAILED RUN ATTEMPT REASON", with the content attached.
function dead.read(name, id)
  local s = sessions.view(name)
  local content = records.dead_letter(s, id)
  if not content then
    return 'missing'
  end
  call.attach(content)
  local r = records.get(s, id)
  return r.finished .. ' ' .. r.run .. ' ' .. r.attempt .. ' ' .. r.reason
end

-- Sends the message again under its id. Answers as send.lua does; a refused message stays a dead letter.
function dead.resend(policy_line)
  local send = require('ops/send').message(policy_line)
  return function(name, content)
    local s, id = sessions.open(name), string.match(content, '^%S*')
    if not records.dead_letter(s, id) then
      return 'missing'
    end
    local r = records.get(s, id)
    redis.call('HDEL', s.records, id)
    local answer = send(name, content)
    if string.sub(answer, 1, 7) == 'refused' then
      records.put(s, id, r)
    else
      records.unbury(s, id)
    end
    return answer
  end
end

function dead.purge(name, id)
  local s = sessions.open(name)
  if not records.dead_letter(s, id) then
    return 'missing'
  end
  local r = records.get(s, id)
  r.flags = string.gsub(r.flags, 'd', '')
  records.put(s, id, r)
  records.unbury(s, id)
  s.extra.sweep = nil
  expiry.no_later_than(s, records.expires(r))
end

return dead
