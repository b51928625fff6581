-- Gives ready sessions to the calling worker. Each is locked and stamped with the time, and Go works out its turn.
local call = require('call')
local heads = require('heads')
local locks = require('session_lock')
local queues = require('queues')

local byte, char, sub, format = string.byte, string.char, string.sub, string.format

local claims = {}

-- Past so many sessions, it costs Redis less to leave their messages to a plain command.
local MAX_WITH_MESSAGES = 2
-- Entries that no longer count are dropped for at most this many rounds.
local MAX_ROUNDS = 4

local locked = 0
call.at_end(function() locked = 0 end)

-- Returns the sessions that it has locked, and how many more the caller could have had.
local function serve(lane_name, count, rules, only_vital)
  local lane, claimed, any_left, passed_over = queues.lane(lane_name), {}, true, {}
  local micros = lane.ready > 0 and format('%d', call.micros)
  for _ = 1, MAX_ROUNDS do
    if #claimed == count or lane.ready == 0 or not any_left then
      break
    end
    local pop, names = only_vital and queues.pop_vital or queues.pop, {}
    local entries, origins, has_more = pop(lane, count - #claimed)
    any_left = has_more
    for i = 1, #entries do
      names[i] = sub(entries[i], 13)
    end
    heads.fetch(names, 1, #names)
    for i = 1, #names do
      local name, entry = names[i], entries[i]
      local head = heads.known[name]
      queues.unlist_vital(lane_name, entry)
      if #head >= heads.FRONT and sub(head, 5, 16) == sub(entry, 1, 12) then
        lane.ready = lane.ready - 1
        if byte(head, 17) <= rules then
          locked, claimed[#claimed + 1] = locked + 1, name
          head = locks.acquire(name, head, micros .. char((locked - locked % 256) / 256, locked % 256, byte(head, 1, 1)))
          if #names <= MAX_WITH_MESSAGES and call.has_room() then
            heads.attach(name, head, true)
          else
            call.attach(head)
          end
        else
          passed_over[#passed_over + 1] = { origins[i] or '!', entry }
        end
      end
    end
    -- The queues overrule the count, which damage can have put off.
    lane.ready = any_left and math.max(lane.ready, 1) or only_vital and math.max(lane.ready, 0) or 0
  end
  local more, had_news = any_left and not (passed_over[1] and #claimed == 0) and lane.ready or 0, lane.has_news
  for _, place in ipairs(passed_over) do -- these are left for a newer worker, who has heard of them already
    queues.add(lane_name, place[1], place[2])
  end
  lane.has_news = had_news
  return claimed, more
end

-- Trades slots as semaphore.trade does and claims turns for them, where the lane's home is the only shard.
-- Answers "READY WAIT REFILLED SESSION...", with each session's head attached.
function claims.turns(lane, rules, only_vital, wanted, freed, unused, may_refill)
  local semaphore, refilled = require('semaphore'), call.refills[lane] or 0
  semaphore.release(lane, freed + refilled, unused + 0)
  local count = math.min(wanted + may_refill * refilled, (semaphore.room(lane)))
  local claimed, ready = serve(lane, count, rules + 0, only_vital == '1')
  semaphore.acquire(lane, #claimed)
  return format('%d %d %d ', ready, select(2, semaphore.room(lane)), refilled) .. table.concat(claimed, ' ')
end

-- The same, with slots that the worker already has from the lane's home.
function claims.prepaid(lane, rules, only_vital, wanted)
  local claimed, ready = serve(lane, wanted + 0, rules + 0, only_vital == '1')
  return format('%d 0 0 ', ready) .. table.concat(claimed, ' ')
end

return claims
