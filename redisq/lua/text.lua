-- Lists of tokens. Go escapes whatever users wrote, so a token holds no white space, comma, ! or #.
local text = {}

-- The embedded Redis cannot concatenate much more at once.
local CHUNK = 1000

function text.join(list, separator)
  local length = #list
  if length <= CHUNK then
    return table.concat(list, separator)
  end
  local chunks = {}
  for from = 1, length, CHUNK do
    chunks[#chunks + 1] = table.concat(list, separator, from, math.min(from + CHUNK - 1, length))
  end
  return table.concat(chunks, separator)
end

function text.split(commas)
  local list = {}
  for token in string.gmatch(commas, '[^,]+') do
    list[#list + 1] = token
  end
  return list
end

-- Removes an item from a list that may be nil, and says whether it was there.
function text.remove(list, item)
  for i = 1, list and #list or 0 do
    if list[i] == item then
      table.remove(list, i)
      return true
    end
  end
  return false
end

-- Adds a list's items, if there is a list, to a set.
function text.set(list, set)
  set = set or {}
  for i = 1, list and #list or 0 do
    set[list[i]] = true
  end
  return set
end

return text
