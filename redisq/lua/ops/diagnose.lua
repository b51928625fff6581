-- Records a watchdog's findings, and mends bookkeeping that has no live run behind it.
--
-- Events: diagnostic.
local call = require('call')
local count = require('totals')
local endings = require('endings')
local expiry = require('expiry')
local keys = require('keys')
local lines = require('lines')
local locks = require('locks')
local log = require('log')
local runs = require('runs')
local schedule = require('schedule')
local sessions = require('sessions')

local diagnose = {}

local function announce(s, class, description)
  if s.run then
    log.run_event(s, 'diagnostic', s.run.first.id, '0  ' .. class .. ' ' .. description)
  else
    log.append(s, 'diagnostic ' .. call.now_text .. '      ' .. class .. ' ' .. description)
    expiry.note(s)
  end
  count(class, 1)
end

-- Answers "reported", unless the same was said lately or the run has moved on since the watchdog read it.
-- Progress does not outdate a finding that was made about a run that is making progress.
function diagnose.report(name, fence, progress, class, description, pause_ms, abort)
  local s = sessions.open(name)
  if s.phase ~= 'running' or s.run.fence ~= fence or runs.details(s).stop then
    return ''
  end
  local details = runs.edit_details(s)
  if (details.progress or s.at) ~= tonumber(progress) and (abort == '1' or class ~= 'session.long_running') then
    return ''
  end
  local last = details.finding and details.finding.class == class and details.finding
  if last and last.quiet_until > call.now and abort ~= '1' then
    return ''
  end
  local pause = last and last.pause * 2 or tonumber(pause_ms)
  details.finding = { class = class, pause = pause, quiet_until = call.now + pause }
  announce(s, class, description)
  if abort == '1' then
    endings.stop(s, 'stalled')
  end
  return 'reported'
end

local function mend(s, max_failures)
  if s.worker ~= '' and not redis.call('ZSCORE', keys.workers, s.worker) then
    return 'the session is locked by a worker that no longer exists', function()
      redis.call('ZADD', keys.workers, '0', s.worker) -- so that a sweep frees its slots
      endings.recover(s, max_failures)
    end
  elseif locks.is_misindexed(s) then
    return 'the lock does not match the run', function() locks.reconcile(s) end
  elseif s.phase == 'ready' and not lines.contains(lines.of[s.lane], s.name) then
    return 'the session is ready but not in line', function() schedule.ready(s, true) end
  elseif s.phase == 'idle' and s.unfinished > 0 then
    return 'messages are waiting but nothing is scheduled', function() schedule.update(s) end
  end
  schedule.flush_timers()
  if (s.phase == 'debounce' or s.phase == 'retry') and not redis.call('ZSCORE', keys.timers, s.name) then
    return 'the session is waiting but has no timer', function()
      schedule.later(s, s.phase, math.max(s.at - 1, call.now + 1))
    end
  end
end

-- Answers with what was wrong, or nothing.
function diagnose.repair(name, max_failures)
  local s = sessions.view(name)
  local fault, fix = mend(s, tonumber(max_failures))
  if fault then
    s.dirty = true
    announce(s, 'session.stuck', fault)
    fix()
  end
  return fault
end

return diagnose
