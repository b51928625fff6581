-- This shard's session locks.
local buffer = require('buffer')
local keys = require('keys')

return require('session_lock')(keys, buffer.hash('locks'))
