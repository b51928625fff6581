-- A message comes with the mode and window that it has if the session has no override. Its policy says which
-- settings are its own (m, w, c, d), and gives its cap and drop likewise, its kind of arrival, and the limits.
local memo = require('memo')

return memo(function(line)
  local own, cap, drop, arrival, max_messages, max_bytes = string.match(line, '^(%a*) (%d+) (%a+) (%S*) (%d+) (%d+)$')
  return {
    own_mode = string.find(own, 'm'), own_window = string.find(own, 'w'),
    own_cap = string.find(own, 'c'), own_drop = string.find(own, 'd'),
    cap = tonumber(cap), drop = drop, if_idle = arrival == 'if_idle', tell = arrival == 'tell',
    max_messages = tonumber(max_messages), max_bytes = tonumber(max_bytes),
  }
end)
