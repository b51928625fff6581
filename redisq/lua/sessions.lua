-- Gives operations their sessions. The states are fields of a shard-wide hash, read and written once per batch,
-- and those of busy sessions stay in the cache between calls.
--
-- Beside what state.lua lists, a session has:
--   inbox, log, records   its own keys, if the call declared them
--   in_use, weight        whether this call has it, and what it adds to the cache's weight
--   indexed               see session_lock.lua in the locks package
--   dirty, has_news       whether to save it, and to tell its readers
--   packed                true until its state is read, then the packed state, and false once that is decoded
--   solo                  what the shortcuts know of it (see shortcuts/solos.lua), until it is saved
--   oldest, emptied       see inbox.lua
local bell = require('bell')
local buffer = require('buffer')
local cache = require('cache')
local call = require('call')
local keys = require('keys')
local ledger = require('ledger')
local locks = require('locks')
local notes = require('shortcuts/notes')
local solos = require('shortcuts/solos')
local state = require('state')

local redis, unpack = redis, unpack

local sessions = {}

-- For the cache's budget.
local SESSION_WEIGHT, MESSAGE_WEIGHT = 2048, 512
local MAX_SPARE = 256

local write, delete = buffer.command('HSET', 'sessions'), buffer.command('HDEL', 'sessions')
local in_use, used = {}, 0
local unread, unread_count = {}, 0
-- The tables of sessions that fell idle, since building one costs more than the rest of decoding.
local spare, spares = {}, 0

-- Puts a session in use for this call. `read_enlisted` must follow.
local function enlist(name)
  local cached = cache.shard.sessions
  local s = cached[name]
  if not s then
    if spares > 0 then
      s = spare[spares]
      spare[spares] = false
      spares = spares - 1
    else
      s = { in_use = false, dirty = false, has_news = false, inbox = false, log = false, records = false, emptied = false }
    end
    local solo = cache.shard.solos[name] or false
    s.name, s.solo, s.packed, s.oldest, s.weight, cached[name] = name, solo, not solo or solo.state, false, 0, s
    if not solo then
      unread_count = unread_count + 1
      unread[unread_count] = name
    end
  end
  if not s.in_use then
    used = used + 1
    in_use[used], s.in_use = s, true
  end
  return s
end

local function read_enlisted()
  if unread_count > 0 then
    local cached, found = cache.shard.sessions, redis.call('HMGET', keys.sessions, unpack(unread, 1, unread_count))
    for i = 1, unread_count do
      cached[unread[i]].packed = found[i] or state.NEW
    end
    unread_count = 0
  end
end

-- Gives their keys to the sessions of a group (see batch.lua) whose operations are unanswered.
function sessions.declare(group)
  local names, declared, key, answers, answered = group.names, group.keys, group.first_key, group.answers, group.answered
  for i = 1, group.count do
    if not answers[answered + i] then
      local s = enlist(names[i])
      s.inbox, s.log, s.records = declared[key], declared[key + 1], declared[key + 2]
    end
    key = key + 3
  end
  read_enlisted()
end

-- Reads several states with one command.
function sessions.prefetch(names)
  for i = 1, #names do
    enlist(names[i])
  end
  read_enlisted()
end

-- Returns a session to read. Nothing in its state may be changed, or the cache would differ from Redis.
function sessions.view(name)
  local s = cache.shard.sessions[name]
  if not (s and s.in_use) then
    s = enlist(name)
    read_enlisted()
  end
  if s.packed then
    notes.decode(s, s.packed)
    s.packed, s.indexed = false, s.worker
    if s.solo and not s.run then
      s.oldest.content = s.solo.content
    end
  end
  return s
end

-- Returns a session to change.
function sessions.open(name)
  local s = sessions.view(name)
  s.dirty = true
  return s
end

local function save(s)
  local packed = state.encode(s, s.run and notes.streaming(s))
  if packed then
    write(s.name, packed)
  else
    delete(s.name)
  end
  if s.worker ~= s.indexed then
    locks.index(s)
  end
  if s.has_news then
    bell.changed(s.name)
  end
  if s.solo then
    solos.drop(s.name, s.solo)
  end
  s.dirty, s.has_news, s.solo = false, false, false
end

local function keep(s)
  local weight, oldest, run = SESSION_WEIGHT, s.oldest, s.run
  if oldest and oldest.size > cache.MAX_CONTENT then
    oldest.content = false
  elseif oldest and oldest.content then
    weight = weight + oldest.size
  end
  if run and run.messages then
    weight = weight + #run.messages * MESSAGE_WEIGHT
  end
  local shard = cache.shard
  shard.weight, s.weight = shard.weight + weight - s.weight, weight
end

local function forget(s)
  local shard = cache.shard
  shard.sessions[s.name], shard.weight = nil, shard.weight - s.weight
  s.oldest, s.solo, s.run = false, false, false -- a spare weighs nothing, so it must hold no message
  if spares < MAX_SPARE then
    spares = spares + 1
    spare[spares] = s
  end
end

-- Drops a session from the cache, so that a shortcut may change it in Redis. Returns false if this call has it in use.
function sessions.evict(name)
  local s = cache.shard.sessions[name]
  if s and s.in_use then
    return false
  elseif s then
    forget(s)
  end
  return true
end

call.at_end(function()
  for i = 1, used do
    local s = in_use[i]
    if s.dirty then
      save(s)
      ledger.restamp()
    end
    in_use[i], s.in_use, s.inbox, s.log, s.records = false, false, false, false, false
    if s.packed or s.solo or s.unfinished == 0 then
      forget(s)
    else
      keep(s)
    end
  end
  used = 0
end)

return sessions
