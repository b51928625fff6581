-- Ends an attempt, if it still holds its fence. `handed_back` lists the entries of steers that the agent never saw.
--
-- Answers nothing, or "fenced".
-- Events: finished or retrying.
local endings = require('endings')
local runs = require('runs')

local finish = {}

local function wind_up(name, fence, handed_back)
  local s = runs.fenced(name, fence)
  if s and handed_back ~= '' then
    require('steering').hand_back(s, handed_back)
  end
  return s
end

function finish.run(name, fence, handed_back, reason, reply, state)
  local s = wind_up(name, fence, handed_back)
  if not s then
    return 'fenced'
  end
  endings.conclude(s, state, reason, reply)
end

function finish.completed(name, fence, reply)
  return finish.run(name, fence, '', '', reply, 'completed')
end

function finish.attempt(name, fence, handed_back, reason, reply, delay, max_failures, cut)
  local s = wind_up(name, fence, handed_back)
  if not s then
    return 'fenced'
  end
  endings.retry(s, reason, reply, {
    delay = tonumber(delay), max_failures = max_failures ~= '0' and tonumber(max_failures), cut = cut == '1',
  })
end

return finish
