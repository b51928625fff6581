-- Packs a fixed list of strings and numbers, several times faster than text can be parsed.
local native = rawget(_G, 'struct')
if native then
  return native
end

-- The embedded Redis has no struct library, and keeps nothing that another server will read.
local codec = {}

function codec.pack(_, ...)
  local values = { ... }
  for i, value in ipairs(values) do
    values[i] = type(value) == 'number' and string.format('%d', value) or value
  end
  return table.concat(values, '\0') .. '\0'
end

function codec.unpack(layout, packed, at)
  local values = {}
  at = at or 1
  for i = 2, #layout do
    local stop = string.find(packed, '\0', at, true)
    local value = string.sub(packed, at, stop - 1)
    values[i - 1], at = string.sub(layout, i, i) == 's' and value or tonumber(value), stop + 1
  end
  values[#layout] = at
  return unpack(values)
end

return codec
