-- Reads messages, events, sessions, lines and workers. Nothing here writes.
local call = require('call')
local keys = require('keys')
local records = require('records')
local runs = require('runs')
local sessions = require('sessions')
local text = require('text')

local read = {}

local format = string.format

local EVENT_PAGE = 256
local PAGE_BYTES = 4 * 1024 * 1024

local function is_summarized(s, entry)
  local details = runs.details(s)
  return text.set(s.extra.folded)[entry]
    or details.kind == 'summary' and (entry == s.run.first.entry or text.set(details.batch)[entry])
end

-- Answers "STATE ENTRY MODE SUMMARIZED TASK FINISHED RUN ATTEMPT REASON" with the reply attached, or nothing.
function read.message(name, id)
  local s = sessions.view(name)
  local r = records.get(s, id)
  if not r then
    return ''
  end
  local summarized = records.has_flag(r, 's')
  if r.state == 'waiting' then
    summarized = is_summarized(s, r.entry)
    if runs.entry_set(s)[r.entry] then
      r.state, r.run, r.attempt = 'running', s.run.id, s.run.attempt
    end
  end
  call.attach(records.reply(s, r))
  return table.concat({
    r.state, r.entry, r.mode, summarized and '1' or '', r.task, r.finished, r.run, r.attempt, r.reason,
  }, ' ')
end

local function reply_to(s, event)
  local id, run = string.match(event, '^finished %d+ ([^, ]+)%S* (%S+)')
  local r = id and records.get(s, id)
  return r and r.run == run and records.reply(s, r) or ''
end

-- Reads from the cursor "TIME-POSITION", or from the oldest event if the position is empty.
-- Answers "gap", or "BORN FIRST_POSITION END_POSITION" with each event and its reply attached.
function read.events(name, time, position)
  local s, log = sessions.view(name), require('log')
  local born, base = s.born, log.base(s)
  local from = position == '' and base or tonumber(position)
  if from < base or from > s.events or position ~= '' and from > 0 and tonumber(time) < born then
    return 'gap'
  end
  local size = 0
  for _, event in ipairs(from < s.events and log.read(s, from, EVENT_PAGE) or {}) do
    local reply = reply_to(s, event)
    call.attach(event)
    call.attach(reply)
    size = size + #reply
    if size > PAGE_BYTES then
      break
    end
  end
  return format('%d %d %d', born, from, s.events)
end

local function describe_run(s)
  local run, details = s.run, runs.details(s)
  return table.concat({
    run.id, run.attempt, run.fence, runs.address(s).owner, format('%d %d', run.started, details.progress or s.at),
    details.activity or '', runs.accepts_steering(s) and '1' or '',
    details.stop or '', details.finding and details.finding.class or '',
  }, ' ')
end

-- Answers "PHASE AT LANE TENANT WORKER ACCEPTED NOW WAITING CURSOR", a tab, the override, a tab, and the run.
function read.session(name)
  local s = sessions.view(name)
  local override, has_turn = s.extra.override or {}, s.unfinished > 0
  return table.concat({
    s.phase, format('%d', s.at), has_turn and s.lane or '', has_turn and s.tenant or '', s.worker,
    format('%d %d', s.accepted, call.now),
    format('%d %d-%d', s.unfinished - (s.run and #runs.entries(s) or 0), math.max(s.born, call.now), s.events),
  }, ' ') .. '\t' .. table.concat({
    override.mode or '', override.window or '', override.cap or '', override.drop or '',
  }, ' ') .. '\t' .. (s.run and describe_run(s) or '')
end

-- As read.session, then after tabs the run's ids, its route, the folded entries and the first waiting entries,
-- in running order. The waiting messages are attached.
function read.session_in_full(name, limit)
  local s, inbox = sessions.view(name), require('inbox')
  local listed, entries, size = runs.entry_set(s), {}, 0
  local function list(m)
    if not listed[m.entry] then
      listed[m.entry], entries[#entries + 1] = true, m.entry
      call.attach(inbox.content(s, m))
      size = size + m.size
    end
    return #entries < tonumber(limit) and size < PAGE_BYTES
  end
  local has_room = true
  for _, entry in ipairs(text.split(s.front .. ',' .. text.join(s.extra.folded or {}, ','))) do
    has_room = has_room and list(inbox.get(s, entry))
  end
  for m in inbox.each(s, s.extra.taken_through) do
    if not (has_room and list(m)) then
      break
    end
  end
  return table.concat({
    read.session(name), s.run and runs.ids(runs.messages(s)) or '', s.run and runs.address(s).route or '',
    text.join(s.extra.folded or {}, ','), text.join(entries, ','),
  }, '\t')
end

-- Answers "READY DEPTH OLDEST_WAIT_MS" for a lane's line on this shard.
function read.line(lane)
  local lines = require('lines')
  local line = lines.of[lane]
  if not line then
    return '0 0 0'
  end
  local first = lines.front(line, 1)[1]
  return format('%d %d %d', line.ready, line.depth, first and call.now - sessions.view(first).at or 0)
end

-- Attaches the profile and deadline of each worker whose lease has not run out.
function read.workers()
  local deadlines = redis.call('ZRANGEBYSCORE', keys.workers, '(' .. call.now_text, '+inf', 'WITHSCORES')
  for i = 1, #deadlines, 2 do
    call.attach(redis.call('HGET', keys.profiles, deadlines[i]) or '{}')
    call.attach(format('%d', tonumber(deadlines[i + 1])))
  end
end

-- Answers "CURSOR SESSIONS" with a page of the sessions that a worker has locked.
function read.locked_by(worker, cursor)
  local next_cursor, names = require('locks').held_by(worker, cursor == '' and '0' or cursor)
  return next_cursor .. ' ' .. text.join(names, ',')
end

-- Answers "NAME COUNT" for each counter.
function read.totals()
  local ledger, totals = require('ledger'), {}
  for i, name in ipairs(ledger.names('total ')) do
    totals[i] = format('%s %d', name, ledger.get('total ' .. name) + 0)
  end
  return table.concat(totals, ' ')
end

return read
