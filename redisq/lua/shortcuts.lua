-- A shortcut takes the commonest case of an operation through a whole group at once (see batch.lua), without decoding
-- a session, for which notes stand in (see shortcuts/notes.lua). It leaves all other cases to the general way in ops/.
--
-- Each one:
--   takes only what it is sure of, and writes nothing for the rest
--   leaves alone a session that the general way has in hand, so that the session's operations keep their order
--   writes to Redis at once, with a new stamp (see cache.lua)
--   runs outside pcall, so it must not fail for the sake of one session
--   gives the general way's records, events and answers: shortcuts_redis_test.go compares them.
--
-- These get a group and its setting, answer the operations that they take, and return how many those were.
-- shortcuts/start.lua is not among them: a claim learns its sessions as it runs, so ops/claim.lua calls that one.
return {
  ['send.message'] = 'shortcuts/accept',
  ['run.take'] = 'shortcuts/take',
  ['run.emit'] = 'shortcuts/emit',
  ['finish.completed'] = 'shortcuts/complete',
}
