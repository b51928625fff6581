-- Runs a call's operations. One's failure is its own: the rest of the batch goes on.
--
-- They come in groups of like ones: "NAME ARITY DECLARES SETTING", their count, and each one's arguments.
-- With DECLARES, each first gets the name of the next declared session. The sessions left over are hints.
-- With a SETTING, NAME is a function that makes the operation from it.
local call = require('call')
local keys = require('keys')
local memo = require('memo')
local sessions = require('sessions')
local shortcuts = require('shortcuts')

local pcall, unpack, sub = pcall, unpack, string.sub

local kinds = memo(function(line)
  local name, file, entry, arity, declares, setting = string.match(line, '^(([%a_]+)%.([%a_]+)) (%d+) (%d) (.*)$')
  local operation = require('ops/' .. file)[entry]
  return {
    operation = setting ~= '' and operation(setting) or operation, shortcut = shortcuts[name] and require(shortcuts[name]),
    arity = tonumber(arity), declares = declares == '1', setting = setting,
  }
end)

-- The group in hand, of `count` operations.
--   names[i]                the i-th one's session
--   keys[first_key]         the first one's inbox, then its log and records, then the next one's three
--   argv[first_argument]    the first one's `arity` arguments, then the next one's
--   answers[answered + i]   the i-th one's answer, or false or nil while it has none
local group = { names = {} }

local function failure(err)
  return '!' .. string.gsub(tostring(type(err) == 'table' and err.err or err), '%s', ' ')
end

local function name_sessions()
  local names, declared, key, name_at = group.names, group.keys, group.first_key, keys.name_at
  for i = 1, group.count do
    names[i] = sub(declared[key], name_at)
    key = key + 3
  end
end

local function run_unanswered(kind)
  local operation, arity, names = kind.operation, kind.arity, kind.declares and group.names
  local argv, argument, answers, answered = group.argv, group.first_argument, group.answers, group.answered
  for i = 1, group.count do
    if not answers[answered + i] then
      local ok, line
      if names then
        ok, line = pcall(operation, names[i], unpack(argv, argument, argument + arity - 1))
      else
        ok, line = pcall(operation, unpack(argv, argument, argument + arity - 1))
      end
      answers[answered + i] = ok and (line or '') or failure(line)
      if call.attached > call.sealed then
        call.seal(answered + i - 1)
      end
    end
    argument = argument + arity
  end
end

local function run_group(kind)
  if kind.declares then
    name_sessions()
    if kind.shortcut and kind.shortcut(group, kind.setting) == group.count then
      return
    end
    sessions.declare(group)
  end
  run_unanswered(kind)
end

-- Returns the answers, after the call's number.
return function(declared_keys, argv)
  local answers, last = { call.sequence }, #argv
  group.keys, group.argv, group.answers = declared_keys, argv, answers
  if call.hints > 0 then
    group.first_key, group.count, group.answered = keys.first_session + 3 * call.declared, call.hints, 1
    name_sessions()
    sessions.declare(group)
  end
  local at, key, answered = call.FIRST_GROUP, keys.first_session, 1
  while at <= last do
    local kind, count = kinds[argv[at]], call.number[argv[at + 1]]
    group.count, group.arity, group.first_key, group.first_argument, group.answered = count, kind.arity, key, at + 2, answered
    run_group(kind)
    at, key, answered = at + 2 + count * kind.arity, kind.declares and key + 3 * count or key, answered + count
  end
  group.keys, group.argv, group.answers = false, false, false
  return answers
end
