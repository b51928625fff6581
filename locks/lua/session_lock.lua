-- Session locks. They have no expiry of their own: each lasts as long as its worker's lease.
--
-- A session's state names its worker, which is what the fence checks. The hash at keys.locks repeats that for the
-- locked sessions only, so that a dead worker's can be found. `writes` and `flush` buffer the changes to it.
return function(keys, writes, flush)
  local locks = { writes = writes }

  function locks.acquire(session, worker)
    session.phase, session.worker = 'reserved', worker
    writes[session.name] = worker
  end

  function locks.release(session)
    session.phase, session.worker = 'idle', ''
    writes[session.name] = false
  end

  -- Makes the hash agree with the session's state.
  function locks.reconcile(session)
    writes[session.name] = session.worker ~= '' and session.worker
  end

  function locks.holder(name)
    flush()
    return redis.call('HGET', keys.locks, name) or ''
  end

  -- Returns the next cursor and a page of the sessions that a worker holds.
  function locks.held_by(worker, cursor)
    local page, names = redis.call('HSCAN', keys.locks, cursor, 'COUNT', 256), {}
    for i = 1, #page[2], 2 do
      names[#names + 1] = page[2][i + 1] == worker and page[2][i] or nil
    end
    return page[1], names
  end

  return locks
end
