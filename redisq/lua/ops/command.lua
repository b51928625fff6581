-- Acts on a chat command that Go has parsed, and keeps the facts from which Go words the answer.
--
-- Answers "FACTS", or "duplicate", or "refused WHY". FACTS is the action, what the caller passed as `context`,
-- and the action's own findings.
local expiry = require('expiry')
local inbox = require('inbox')
local records = require('records')
local sessions = require('sessions')
local text = require('text')

local FIELDS = { 'mode', 'window', 'cap', 'drop' }

local actions = {}

function actions.show(s)
  local in_run = s.run and #require('runs').entries(s) or 0
  local values = { string.format('%d', s.unfinished - in_run) }
  for i, field in ipairs(FIELDS) do
    values[i + 1] = s.extra.override and s.extra.override[field] or ''
  end
  return table.concat(values, ' ')
end

function actions.store(s, _, settings)
  local override = s.extra.override or {}
  for i, value in ipairs({ string.match(settings, '^(%S*) (%S*) (%S*) (%S*)$') }) do
    override[FIELDS[i]] = value ~= '' and value or override[FIELDS[i]]
  end
  s.extra.override = next(override) and override or nil
  return actions.show(s)
end

function actions.reset(s)
  s.extra.override = nil
  return actions.show(s)
end

function actions.stop(s, address)
  local outcome, run, cancelled = string.match(require('aborts').session(s, address), '^(%S*) (%S*) (%S*)')
  return string.format('%s %s %d', outcome, run, #text.split(cancelled))
end

function actions.invalid()
  return ''
end

local function run(name, id, address_line, action, context, settings)
  local s, address = sessions.open(name), inbox.addresses[address_line]
  if records.get(s, id) then
    return 'duplicate'
  elseif address.deliver ~= '' and not require('outbox').destination(address.deliver) then
    return 'refused destinations'
  end
  local facts = action .. ' ' .. context .. ' ' .. actions[action](s, address, settings)
  records.put_final(s, id, 'command', '', facts)
  expiry.note(s)
  if address.deliver ~= '' then
    require('outbox').add(s, address, { kind = 'answer', ids = id, state = 'completed' }, facts)
  end
  return facts
end

return { run = run }
