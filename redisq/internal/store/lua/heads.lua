-- Sessions' heads: fields of one hash, which a batch reads with one command and writes with one.
--
-- A head is a front of fixed width and a snapshot that only Go reads. store/head.go lays out the front:
--   1 unseen, 2 their KiB    the messages appended since the snapshot
--   3 status, 4 access       see below
--   5-16 tag                 the ticket of a ready session, or the holder of a locked one
--   17 rules                 the version of the rules that the session needs
--   18-19 count, 20-22 KiB   the unfinished messages in the snapshot
--   23-32 seq, 33-42 chunk   the snapshot's last message, and the log's next chunk
--   43-50 version            new with every commit
local call = require('call')

local redis, byte, char, sub = redis, string.byte, string.char, string.sub

local key = call.prefix .. 'heads'
local write, flush = call.gather('HSET', key)
local known = {}

local heads = { FRONT = 50, known = known }
heads.IDLE, heads.READY, heads.CLAIMED, heads.HELD = byte('irch', 1, 4)
heads.OPEN, heads.RESERVED = byte('o!', 1, 2)

-- Reads the heads of a part of a list. A session without one has the empty string.
function heads.fetch(names, from, to)
  if to >= from then
    local found = redis.call('HMGET', key, unpack(names, from, to))
    for i = from, to do
      known[names[i]] = known[names[i]] or found[i - from + 1] or ''
    end
  end
end

function heads.set(name, head)
  known[name] = head
  if head ~= '' then
    write(name, head)
  else
    flush()
    redis.call('HDEL', key, name)
  end
end

function heads.tag(head)
  return sub(head, 5, 16)
end

function heads.is_locked(status)
  return status == heads.HELD or status == heads.CLAIMED
end

-- Returns a head with a new status and tag.
function heads.retag(head, status, tag)
  local unseen, kib, _, access = byte(head, 1, 4)
  return char(unseen, kib, status, access) .. tag .. sub(head, 17)
end

-- Attaches a head and its unseen messages, after up to `oldest` earlier ones.
function heads.attach(name, head, oldest)
  call.attach(head)
  local unseen = byte(head)
  if #head < heads.FRONT or unseen + oldest == 0 then
    return
  end
  local inbox, high, low = call.prefix .. 'inbox:' .. name, byte(head, 18, 19)
  local seen = high * 256 + low
  if seen > 0 and oldest > 0 then
    call.attach_entries(redis.pcall('XRANGE', inbox, '-', '+', 'COUNT', math.min(seen, oldest)))
  end
  if unseen > 0 then
    call.attach_entries(redis.pcall('XRANGE', inbox, '(' .. sub(head, 23, 32) .. '-0', '+'))
  end
end

return heads
