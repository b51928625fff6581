-- Session locks. They have no expiry of their own: each lasts as long as its holder's lease.
--
-- A session's head names its holder. The hash "locks" is an index of the locked sessions, so that a dead worker's can
-- be found, and "signals:HOLDER" has those that someone else has changed.
local call = require('call')
local heads = require('heads')

local byte, char, sub = string.byte, string.char, string.sub

local locks = {}

local list = call.gather('HSET', 'locks')
local unlist, flush_unlisted = call.gather('HDEL', 'locks')

-- Locks a session for the caller, and returns its head with a claim's stamp.
function locks.acquire(session, head, stamp)
  local unseen, kib, _, access = byte(head, 1, 4)
  head = char(unseen, kib, heads.CLAIMED, access) .. call.caller .. sub(head, 17) .. stamp
  heads.set(session, head)
  flush_unlisted() -- this call may have released the same lock
  list(session, call.caller)
  return head
end

-- Tells a holder to look at a session. The signal is stored, in case its notice is lost.
function locks.signal(holder, session)
  redis.call('SADD', call.prefix .. 'signals:' .. holder, session)
  call.notify('signal ' .. holder .. ' ' .. session)
end

function locks.after_commit(session, holder, is_still_locked)
  if not is_still_locked then
    unlist(session)
  end
  if holder ~= call.caller then
    locks.signal(holder, session)
  end
end

function locks.take_signals(holder, count)
  return redis.call('SPOP', call.prefix .. 'signals:' .. holder, count)
end

function locks.forget_holder(holder)
  redis.call('UNLINK', call.prefix .. 'signals:' .. holder)
end

-- Has the index name a holder, or none, whatever it did.
function locks.reindex(session, holder)
  if holder ~= '' then
    redis.call('HSET', call.prefix .. 'locks', session, holder)
  else
    redis.call('HDEL', call.prefix .. 'locks', session)
  end
end

return locks
