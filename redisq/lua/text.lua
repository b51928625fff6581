-- Lists of tokens. Go escapes whatever users wrote, so a token holds no white space, comma, ! or #.
local memo = require('memo')

local text = {}

-- Gives a whole number's digits. Most numbers in a batch are the same few times and counts.
text.decimal = memo(function(number) return string.format('%d', number) end)

local decimal, PAIRS = text.decimal, memo(function(number) return string.format('%02d', number) end)

-- The same for a counter, whose every value is new but whose hundreds are not.
function text.digits(number)
  local low = number % 100
  return number < 100 and decimal[number] or decimal[(number - low) / 100] .. PAIRS[low]
end

-- The embedded Redis cannot concatenate much more at once.
local CHUNK = 1000

local concat = table.concat

-- Joins a list, or its first `length` items.
function text.join(list, separator, length)
  length = length or #list
  if length <= 1 then
    return length == 1 and list[1] or ''
  elseif length <= CHUNK then
    return concat(list, separator, 1, length)
  end
  local chunks = {}
  for from = 1, length, CHUNK do
    chunks[#chunks + 1] = concat(list, separator, from, math.min(from + CHUNK - 1, length))
  end
  return concat(chunks, separator)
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
