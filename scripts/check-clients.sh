#!/usr/bin/env bash
# Checks the Python and TypeScript packages against target/debug/toolcrib, then packs and installs both.
# It needs Node 22 or later, and on the PATH the programs of .ci/requirements.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
export TOOLCRIB_BIN=$PWD/target/debug/toolcrib

python3 scripts/generate.py --check
(cd typescript && npm ci --silent && npm run --silent build && npm run --silent lint && npm test)
# The suites expect a file's permissions to bind, which for root they do only without these capabilities.
bound=(env)
[ "$(id -u)" != 0 ] || bound=(setpriv --bounding-set "-dac_override,-dac_read_search")
"${bound[@]}" pytest -q -rsx

packed=$(mktemp -d)
trap 'rm -rf "$packed"' EXIT
maturin build --quiet --profile dev --out "$packed"
node typescript/pack.js "$packed" "$(node -p 'process.platform + "-" + process.arch')=$TOOLCRIB_BIN"
scripts/check-installed.sh "$packed"
