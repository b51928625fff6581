// Package locks holds what keeps workers out of each other's way.
//
// A worker has one [Lease]. Its session locks and lane slots have no expiry of
// their own and last as long as that lease, so staying alive costs the same
// for ten runs as for ten thousand. Locks and slots change in the same atomic
// step as the queue, which is why they are Lua modules for the queue's script
// and not Go functions.
package locks

import "embed"

// Lua has the modules, in its directory lua.
//
//go:embed lua
var Lua embed.FS
