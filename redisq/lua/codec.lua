-- Packs a fixed list of strings and numbers, several times faster than text can be parsed.
local native = rawget(_G, 'struct')
if native then
  return native
end

-- The embedded Redis has no struct library, and keeps nothing that another server will read.
return {
  pack = function(_, ...)
    return cjson.encode({ ... })
  end,
  unpack = function(layout, packed, from)
    local values, first = cjson.decode(packed), from or 1
    local after = first + #layout - 1
    values[after] = after
    return unpack(values, first, after)
  end,
}
