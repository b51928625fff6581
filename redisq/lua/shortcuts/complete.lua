-- The shortcut for ops/finish.lua: completes solos, and logs all their events together.
local bell = require('bell')
local cache = require('cache')
local call = require('call')
local count = require('totals')
local expiry = require('expiry')
local final_record = require('records').final
local keys = require('keys')
local ledger = require('ledger')
local lines = require('lines')
local log = require('log')
local solos = require('shortcuts/solos')
local state = require('state')

local redis, unpack = redis, unpack
local read_idle, pack_idle, life = state.read_idle, state.pack_idle, log.life

local ended, ends, writes, inboxes = {}, {}, {}, {}

return function(group)
  local names, declared, key, argv, argument = group.names, group.keys, group.first_key, group.argv, group.first_argument
  local answers, answered, known = group.answers, group.answered, cache.shard.solos
  local now, worker, spare, line_of, try = call.now, call.caller, solos.spare, lines.of, redis.pcall
  local expires, log_stride, taken = now + call.retention.shortest, call.retention.log_stride, 0

  for i = 1, group.count do
    local name, fence, reply = names[i], argv[argument], argv[argument + 1]
    local solo = solos.find(name)
    local header = solo and solo.worker == worker and solo.fence == fence and solo.header
    answers[answered + i] = false
    if header and header.address.deliver == '' then
      local id, run, arrival, lane = solo.id, solo.run, solo.arrival, header.address.lane
      local _, events, born, logged, tidy, extra = read_idle(solo.idle)
      local queued, started, finished = life(id, run, lane, arrival, solo.started)
      logged = logged + #queued + #started + #finished
      local record = final_record('completed', solo.entry, header.mode, '', '', run, '1', '', reply)
      local stream, log_key, records = declared[key], declared[key + 1], declared[key + 2]
      if logged <= log_stride and try('HSET', records, id, record) == 0 then
        try('RPUSH', log_key, queued, started, finished)
        tidy = expiry.earlier(name, tidy, expires)
        local line = line_of[lane]
        line.depth, known[name], taken = line.depth - 1, nil, taken + 1
        spare[#spare + 1] = #spare < solos.MAX_SPARE and solo or nil
        local at = 2 * taken
        born = events == 0 and arrival or born
        writes[at - 1], writes[at] = name, pack_idle(now, arrival, born, events + 3, logged, tidy, extra)
        ended[taken], ends[at - 1], ends[at], inboxes[taken], answers[answered + i] = name, name, id, stream, ''
      end
    end
    key, argument = key + 3, argument + 2
  end

  if taken > 0 then
    redis.call('DEL', unpack(inboxes, 1, taken))
    redis.call('HSET', keys.sessions, unpack(writes, 1, 2 * taken))
    redis.call('HDEL', keys.locks, unpack(ended, 1, taken))
    ledger.restamp()
    cache.shard.weight = cache.shard.weight - taken * solos.WEIGHT
    bell.ended(table.concat(ends, ' ', 1, 2 * taken))
    count('completed', taken)
  end
  return taken
end
