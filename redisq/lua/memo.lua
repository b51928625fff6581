-- Returns a table that converts each key that it is indexed with once. What it gives must not be changed.
local MAX_ENTRIES = 512

return function(parse)
  local size = 0
  return setmetatable({}, {
    __index = function(parsed, line)
      if size == MAX_ENTRIES then
        for old in pairs(parsed) do
          parsed[old] = nil
        end
        size = 0
      end
      local value = parse(line)
      parsed[line], size = value, size + 1
      return value
    end,
  })
end
