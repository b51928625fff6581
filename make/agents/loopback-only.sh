#!/bin/sh
# Runs a command in a new network namespace that has nothing but loopback.
set -eu
PATH=$PATH:/usr/sbin:/sbin
if ! command -v unshare >/dev/null || ! command -v ip >/dev/null; then
	echo "test-agents needs Linux with unshare (util-linux) and ip (iproute2), to keep the agents off the network" >&2
	exit 1
fi
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
