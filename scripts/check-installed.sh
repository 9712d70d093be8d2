#!/usr/bin/env bash
# Installs the wheel and the npm package as a user would, outside the checkout and with no Rust on the PATH. Each must
# search, edit, run a confined command and undo it.
#
# Usage: check-installed.sh DIRECTORY      which holds this machine's wheel and the .tgz files of typescript/pack.js
set -euo pipefail
packages=$(cd "$1" && pwd)
python=$(python3 -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir bin home project app
ln -s "$(command -v node)" "$(command -v npm)" "$(command -v npx)" bin/
echo outside >decoy
echo 'retries = 3  # TODO' >project/app.py

user() { env -i HOME="$scratch/home" PATH="$scratch/bin:/usr/bin:/bin" "$@"; }
if user sh -c 'command -v cargo || command -v toolcrib'; then exit 1; fi

user "$python" -m venv venv
user venv/bin/pip install --quiet --no-index --disable-pip-version-check --find-links "$packages" toolcrib
user venv/bin/toolcrib --version
user venv/bin/python - <<'PYTHON'
from pathlib import Path

import toolcrib

assert Path(toolcrib.__file__).with_name("py.typed").exists()
with toolcrib.Toolbox("project", profile="coding") as tools:
    assert tools.grep_files(pattern="TODO").data["files"] == ["app.py"]
    edited = tools.edit_file(path="app.py", old_string="3", new_string="5")
    ran = tools.shell(command="cat app.py ../decoy; rm app.py")
    assert ran.data["stdout"] == "retries = 5  # TODO\n" and not Path("project/app.py").exists(), ran
    tools.undo(id=ran.change)
    tools.undo(id=edited.change)
PYTHON
grep -qx 'retries = 3  # TODO' project/app.py
echo "ok: the wheel"

cd app
echo '{"private": true}' >package.json
platform=$(node -p 'process.platform + "-" + process.arch')
user npm install --silent --offline "$packages"/toolcrib-[0-9]*.tgz "$packages/toolcrib-$platform"-*.tgz
hello='{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"check","version":"0"}}'
echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":'"$hello}" | user npx --offline toolcrib serve | grep -q serverInfo
user node --input-type=module - <<'NODE'
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { Toolbox } from "toolcrib";

const tools = new Toolbox("../project", { profile: "coding" });
assert.deepEqual((await tools.grepFiles({ pattern: "TODO" })).data.files, ["app.py"]);
const edited = await tools.editFile({ path: "app.py", old_string: "3", new_string: "7" });
const ran = await tools.shell({ command: "cat app.py ../decoy; rm app.py" });
assert.deepEqual([ran.data.stdout, existsSync("../project/app.py")], ["retries = 7  # TODO\n", false]);
await tools.undo({ id: ran.change });
await tools.undo({ id: edited.change });
await tools.close();
NODE
grep -qx 'retries = 3  # TODO' ../project/app.py
echo "ok: the npm package"
