-- A lane's rate: at most lane.configured.starts in any lane.configured.per milliseconds.
-- lane.recent has the starts within that period as { time, count }, oldest first.
local rate = {}

-- Starts this close together, as a share of the period, are counted as one group at the later time.
local GRAIN = 1 / 32

-- Returns how many starts are allowed now, and the milliseconds until that next rises.
function rate.allowance(lane, now)
  local left, period, recent = lane.configured.starts, lane.configured.per, lane.recent or {}
  while recent[1] and recent[1][1] + period <= now do
    table.remove(recent, 1)
  end
  for _, group in ipairs(recent) do
    left = left - group[2]
  end
  return left, recent[1] and recent[1][1] + period - now
end

function rate.spend(lane, now, count)
  lane.recent = lane.recent or {}
  local last, grain = lane.recent[#lane.recent], math.max(math.floor(lane.configured.per * GRAIN), 1)
  if last and math.floor(last[1] / grain) == math.floor(now / grain) then
    last[1], last[2] = now, last[2] + count
  else
    lane.recent[#lane.recent + 1] = { now, count }
  end
end

function rate.refund(lane, count)
  while count > 0 and lane.recent and lane.recent[1] do
    local last = lane.recent[#lane.recent]
    local refunded = math.min(count, last[2])
    last[2] = last[2] - refunded
    count = count - refunded
    lane.recent[#lane.recent] = last[2] > 0 and last or nil
  end
end

return rate
