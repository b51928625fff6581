-- Session locks. They have no expiry of their own: each lasts as long as its worker's lease.
--
-- A session's state names its worker, which is what the fence checks. The hash at keys.locks is an index of the
-- locked sessions, so that a dead worker's can be found. `session.indexed` is what that is taken to have.
return function(keys, write, delete)
  local locks = {}

  function locks.acquire(session, worker)
    session.phase, session.worker = 'reserved', worker
  end

  function locks.release(session)
    session.phase, session.worker = 'idle', ''
  end

  -- Brings the index up to date. A lock that was released and taken again within a call needs nothing.
  function locks.index(session)
    if session.worker ~= '' then
      write(session.name, session.worker)
    else
      delete(session.name)
    end
    session.indexed = session.worker
  end

  -- Has the index rewritten, whatever it is taken to have.
  function locks.reconcile(session)
    session.indexed = false
  end

  function locks.is_misindexed(session)
    return session.indexed and (redis.call('HGET', keys.locks, session.name) or '') ~= session.indexed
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
