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

local redis, byte, sub = redis, string.byte, string.sub

local write, flush = call.gather('HSET', 'heads')

local heads = { FRONT = 50, known = {} }
call.at_end(function() heads.known = {} end)
heads.IDLE, heads.READY, heads.CLAIMED, heads.HELD = byte('irch', 1, 4)
heads.LOCKED = { [heads.CLAIMED] = true, [heads.HELD] = true }
heads.OPEN, heads.RESERVED = byte('o!', 1, 2)

-- Reads the heads of a part of a list. A session without one has the empty string.
function heads.fetch(names, from, to)
  if to > from or to == from and not heads.known[names[from]] then
    local known, found = heads.known, redis.call('HMGET', call.prefix .. 'heads', unpack(names, from, to))
    for i = from, to do
      local name = names[i]
      known[name] = known[name] or found[i - from + 1] or ''
    end
  end
end

function heads.set(name, head)
  heads.known[name] = head
  if head ~= '' then
    write(name, head)
  else
    flush()
    redis.call('HDEL', call.prefix .. 'heads', name)
  end
end

-- Attaches a head and its unseen messages, after the oldest of the others if that is asked for.
function heads.attach(name, head, with_oldest)
  local inbox = call.prefix .. 'inbox:' .. name
  call.attach(head)
  if with_oldest and sub(head, 18, 19) ~= '\0\0' then
    call.attach_entries(redis.pcall('XRANGE', inbox, '-', '+', 'COUNT', '1'))
  end
  if #head >= heads.FRONT and byte(head) > 0 then
    call.attach_entries(redis.pcall('XRANGE', inbox, '(' .. sub(head, 23, 32) .. '-0', '+'))
  end
end

return heads
