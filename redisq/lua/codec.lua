-- Turns values into strings and back, several times faster than text can be formatted and parsed.
--
--   pack, unpack     a fixed list of numbers and strings, as in the struct library. A string ends in a zero byte.
--   encode, decode   a table
local struct, msgpack = rawget(_G, 'struct'), rawget(_G, 'cmsgpack')
if struct and msgpack then
  return { pack = struct.pack, unpack = struct.unpack, encode = msgpack.pack, decode = msgpack.unpack }
end

-- The embedded Redis has neither library, and keeps nothing that another server will read.
local codec = { encode = cjson.encode, decode = cjson.decode }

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
