#!/usr/bin/env bash
# Runs a command on Node 24, in a copy of this checkout. The SQLite addon must be built for each Node, and the
# checkout's own stays as it is. Usage: scripts/on-node24.sh npm test
set -euo pipefail
cd "$(dirname "$0")/.."

node24=$(node scripts/node24.js)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
tar --create --anchored --exclude=./.git --exclude=./build --exclude=./node_modules . | tar --extract -C "$copy"
cp -a node_modules/. "$copy/node_modules"

cd "$copy"
export PATH="$node24/bin:$PATH" npm_config_nodedir="$node24"
[[ $(node --version) == v24.* ]]
npm rebuild better-sqlite3
"$@"
