-- The shortcut for taking steering in ops/run.lua: nothing can be on offer to a solo.
local call = require('call')
local solos = require('shortcuts/solos')

return function(group)
  local argument, taken = group.first_argument, 0
  for i = 1, group.count do
    local solo, fence = solos.find(group.names[i]), group.argv[argument]
    local alone = solo and solo.worker == call.caller and solo.fence == fence
    group.answers[group.answered + i], taken = alone and '0 ' or false, alone and taken + 1 or taken
    argument = argument + group.arity
  end
  return taken
end
