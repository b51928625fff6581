-- This shard's session locks.
local buffer = require('buffer')
local keys = require('keys')

local write, delete = buffer.command('HSET', 'locks'), buffer.command('HDEL', 'locks')

return require('session_lock')(keys, write, delete)
