#!/usr/bin/env bash
# Installs capmesh into an empty folder as a user would, and uses the command, each export and their types there.
# Usage: scripts/check-package.sh [tarball] [git]. The default is both; `git` installs the last commit.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Usage: prints TEXT COMMAND...
prints() {
  local output
  output=$("${@:2}")
  [[ $output == *"$1"* ]] || { echo "FAIL: \`${*:2}\` printed \"$output\", without \"$1\"" >&2 && exit 1; }
}

fails() {
  ! "$@" 2>&1
}

compile() {
  "$root/node_modules/.bin/tsc" --strict --module nodenext --target es2023 --resolveJsonModule \
    --types node --typeRoots "$root/node_modules/@types" "$@"
}

check_install() {
  cd "$(mktemp -d "$scratch/user-XXXX")"
  echo '{ "type": "module", "private": true }' >package.json
  npm install --engine-strict "$1"
  cp "$root"/test/fixtures/consumer/* .

  prints "Hello, command" node_modules/.bin/capmesh call hello_greet --args '{"name": "command"}'
  compile library.ts
  prints "Hello, library" node library.js
  prints "npm install @langchain/core" fails node --input-type=module --eval 'import "capmesh/langgraph"'

  npm install @langchain/core@1
  # LangChain's own declarations are not ours to check.
  compile --skipLibCheck agent.ts
  prints "Hello, agent" node agent.js
}

(($# > 0)) || set -- tarball git
for source in "$@"; do
  cd "$root"
  case $source in
    tarball) check_install "$scratch/$(npm pack --silent --pack-destination "$scratch")" ;;
    git) check_install "git+file://$root#$(git rev-parse HEAD)" ;;
    *) echo "Usage: $0 [tarball] [git]" >&2 && exit 2 ;;
  esac
  echo "The install from $source works on Node $(node --version)."
done
