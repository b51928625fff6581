-- Starts an attempt: forms the session's next turn, or takes up its run again.
local call = require('call')
local inbox = require('inbox')
local ledger = require('ledger')
local log = require('log')
local runs = require('runs')
local text = require('text')

local turns = {}

local format = string.format

-- Draws the fence numbers for `count` attempts, and returns the one before them.
function turns.draw_fences(count)
  return ledger.add('fence', count) - count
end

local function same_group(a, b)
  return a.address.owner == b.address.owner and inbox.compatible(a.address, b.address)
end

local function gather_summary(s, head)
  local messages, rest = { head }, {}
  for i = 2, #s.extra.folded do
    local m = inbox.get(s, s.extra.folded[i])
    if same_group(head, m) then
      messages[#messages + 1] = m
    else
      rest[#rest + 1] = m.entry
    end
  end
  s.extra.folded = rest[1] and rest or nil
  return messages, 'summary'
end

local function gather_collect(s, head)
  local messages = { head }
  for m in inbox.each(s, head.entry) do
    if m.mode ~= 'collect' or not same_group(head, m) then
      break
    end
    messages[#messages + 1] = m
  end
  s.waiting = s.waiting - #messages
  return messages, messages[2] and 'collect'
end

local function gather(s, head)
  if s.front ~= '' then
    s.front = s.front ~= head.entry and string.sub(s.front, #head.entry + 2) or ''
  elseif s.extra.folded then
    return gather_summary(s, head)
  elseif head.mode == 'collect' then
    return gather_collect(s, head)
  else
    s.waiting = s.waiting - 1
  end
  return { head }
end

local function form(s, head, number)
  local messages, kind = gather(s, head)
  s.run = {
    id = call.shard .. '-' .. number, attempt = '1', failures = '0', fence = number, started = call.now,
    first = head, messages = messages,
  }
  if s.extra.tells then
    require('steering').forget_tell(s, head.entry)
  end
  if kind then
    local batch = {}
    for i = 2, #messages do
      batch[i - 1] = messages[i].entry
    end
    s.extra.run = { kind = kind, batch = batch }
  end
  return messages, #messages
end

local function resume(s, number)
  local run, details = s.run, runs.details(s)
  run.attempt, run.fence = format('%d', run.attempt + 1), number
  local messages = { run.first }
  for _, entry in ipairs(details.batch or {}) do
    messages[#messages + 1] = inbox.get(s, entry)
  end
  local in_turn = #messages
  for _, entry in ipairs(details.steers or {}) do
    messages[#messages + 1] = inbox.get(s, entry) -- nil if a kept copy has gone since
  end
  return messages, in_turn
end

-- Attaches messages to the answer, lets go of their contents, and returns their entries and size.
function turns.attach(s, messages)
  local first = messages[1]
  if first and not messages[2] then
    call.attach(inbox.content(s, first))
    first.content = false
    return first.entry, first.size
  end
  local entries, size = {}, 0
  for i, m in ipairs(messages) do
    call.attach(inbox.content(s, m))
    entries[i], size, m.content = m.entry, size + m.size, false
  end
  return text.join(entries, ','), size
end

-- Starts a locked session. `head` is its next turn's first message, unless it has a run already.
-- Returns "SESSION RUN ENTRIES WAITED HAS_WAITING" and the bytes attached. For anything but a first attempt at one
-- message without previews, the line goes on with "KIND IN_TURN PREVIEW_MS ATTEMPT FAILURES FENCE AGE".
function turns.start(s, head, fence)
  local messages, in_turn, waited
  if s.run then
    messages, in_turn = resume(s, fence)
    waited = call.now - s.at
  else
    messages, in_turn = form(s, head, fence)
    waited = call.now - inbox.arrival(head)
  end
  -- This fails if a message has been deleted, and the session must then still be reserved.
  local entries, size = turns.attach(s, messages)
  s.phase, s.at = 'running', call.now

  local run, address, ids = s.run, messages[1].address, runs.ids(messages)
  local waited_text = text.decimal[waited > 0 and waited or 0]
  log.started(s, ids, #messages, waited_text)
  local preview_ms = address.deliver ~= '' and require('outbox').started(s, address, ids)
  local line = s.name .. ' ' .. run.id .. ' ' .. entries .. ' ' .. waited_text .. (s.waiting > 0 and ' 1' or ' ')
  if preview_ms or s.extra.run or run.attempt ~= '1' then
    line = format('%s %s %d %s %s %s %s %d', line, runs.details(s).kind or '', in_turn, preview_ms or '',
      run.attempt, run.failures, run.fence, call.now - run.started)
  end
  return line, size
end

return turns
