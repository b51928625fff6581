#!/bin/sh
# Installs the packages pinned beside this script into .tools/agents, and Node into .tools/node if needed.
set -eu
pins=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$pins/../.." && pwd)/.tools
PATH=$tools/node/bin:$PATH

# OpenClaw's range is the narrowest of the three.
node_suffices() {
	node -e '
		const [major, minor, patch] = process.versions.node.split(".").map(Number);
		const oldest = { 22: 22003, 24: 15000, 25: 9000 }[major] ?? (major > 25 ? 0 : Infinity);
		process.exit(minor * 1000 + patch >= oldest ? 0 : 1);
	' 2>/dev/null && command -v npm >/dev/null
}

if ! node_suffices; then
	if ! command -v micromamba >/dev/null; then
		echo "test-agents needs npm and Node 22.22.3, 24.15, 25.9 or newer on PATH, or micromamba to install them" >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$tools/node" --channel conda-forge 'nodejs>=24.15,<25'
fi

if ! cmp -s "$pins/package-lock.json" "$tools/agents/installed-lock.json"; then
	mkdir -p "$tools/agents"
	cp "$pins/package.json" "$pins/package-lock.json" "$tools/agents"
	(cd "$tools/agents" && npm ci --ignore-scripts --no-audit --no-fund)
	cp "$pins/package-lock.json" "$tools/agents/installed-lock.json"
fi
