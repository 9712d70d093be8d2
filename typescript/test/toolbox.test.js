import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Toolbox, ToolError } from "toolcrib";
import { aiTools } from "toolcrib/ai";

const PACKAGE = join(import.meta.dirname, "..");
const WAITS = "touch began; sleep 600";
process.env.TOOLCRIB_BIN ??= join(PACKAGE, "../target/debug/toolcrib");

function open(t, options) {
  const scratch = mkdtempSync(join(tmpdir(), "toolcrib-"));
  const at = (name) => join(scratch, "project", name);
  process.env.XDG_STATE_HOME = join(scratch, "state");
  mkdirSync(at(""));
  writeFileSync(at("app.js"), "retries = 3 // TODO\n");
  writeFileSync(at("../decoy"), "outside\n");
  const tools = new Toolbox(at(""), { enable_exec_tools: true, shell: "confined", ...options });
  t.after(async () => {
    await tools.close();
    rmSync(scratch, { recursive: true });
  });
  const began = async () => {
    while (!existsSync(at("began"))) await sleep(10, undefined, { signal: t.signal });
  };
  return { tools, at, began };
}

const binaries = () => spawnSync("pgrep", ["-P", `${process.pid}`], { encoding: "utf8" }).stdout.match(/\d+/g) ?? [];
const node = (args) => execFileSync(process.execPath, args, { cwd: PACKAGE, encoding: "utf8", timeout: 60_000 });

test("it searches, edits, runs a confined command and undoes", async (t) => {
  const { tools, at } = open(t);
  assert.deepEqual((await tools.grepFiles({ pattern: "TODO" })).data.files, ["app.js"]);
  const { change } = await tools.editFile({ path: "app.js", old_string: "3", new_string: "5\u2028é" });
  const ran = await tools.shell({ command: "cat app.js ../decoy" });
  assert.deepEqual([ran.exitCode, ran.data.stdout], [1, "retries = 5\u2028é // TODO\n"]);
  await tools.undo({ id: change });
  assert.equal(readFileSync(at("app.js"), "utf8"), "retries = 3 // TODO\n");
});

test("the coding profile undoes what a command removed", async (t) => {
  const { tools, at } = open(t, { profile: "coding", enable_exec_tools: undefined, shell: undefined });
  mkdirSync(at("src"));
  writeFileSync(at("src/a.js"), "kept");
  assert.equal((await tools.shell({ command: "cat ../decoy" })).exitCode, 1);
  const { change } = await tools.shell({ command: "rm -r src" });
  assert.ok(!existsSync(at("src")));
  await tools.undo({ id: change });
  assert.equal(readFileSync(at("src/a.js"), "utf8"), "kept");
});

test("undoing a command that changed nothing undoes nothing", async (t) => {
  const { tools, at } = open(t);
  await tools.writeFile({ path: "kept", content: "kept" });
  const { change } = await tools.shell({ command: "true" });
  for (const given of [{ id: change }, { id: null }, { since: change }]) {
    assert.match((await tools.undo(given)).text, /^Nothing was undone/);
  }
  assert.ok(existsSync(at("kept")));
  await tools.undo();
  assert.ok(!existsSync(at("kept")));
});

test("errors have codes, and what cannot be sent fails that call alone", async (t) => {
  const { tools } = open(t);
  await assert.rejects(tools.readFile({ path: "../decoy" }), { name: "ToolError", code: "path_denied" });
  for (const thought of ["\udc80", 1n]) await assert.rejects(tools.call("think", { thought }), { code: "bad_arguments" });
  const [sum, missing] = await tools.callBatch([["calculator", '{"expression": "6*7"}'], ["nothing"]]);
  assert.deepEqual([sum.text, missing instanceof ToolError && missing.code], ["42", "unknown_tool"]);
  await assert.rejects(open(t, { max_line: 1 }).tools.prompt(), /Did you mean/);
});

test("a binary that is missing or not ours is unavailable", async (t) => {
  const ours = process.env.TOOLCRIB_BIN;
  t.after(() => (process.env.TOOLCRIB_BIN = ours));
  for (process.env.TOOLCRIB_BIN of ["missing", "/bin/echo", ""]) {
    await assert.rejects(open(t).tools.listChanges(), { code: "unavailable", mayHaveChanged: false });
  }
});

test("bytes pass whole, and replies are answered", async (t) => {
  const { tools } = open(t);
  const content = Buffer.alloc(3 << 20, "00ff0a", "hex");
  await tools.raw("write_bytes", { path: "blob", content });
  assert.ok(content.equals((await tools.raw("read_bytes", { path: "blob" })).media[0].data));
  const call = { type: "function_call", call_id: "1", name: "calculator", arguments: '{"expression": "6*7"}' };
  const answer = await tools.answer("openai-responses", { output: [call] });
  assert.deepEqual(answer, [{ type: "function_call_output", call_id: "1", output: "42" }]);
});

test("only a clear yes approves", async (t) => {
  const answers = [false, "yes", { decision: "no", reason: "not today" }, new RangeError(), { decision: "session" }];
  const approver = async ({ action }) => {
    assert.match(action, /\+new/);
    const answer = answers.shift();
    if (answer instanceof Error) throw answer;
    return answer;
  };
  const { tools, at } = open(t, { ask: ["edit"], approver });
  const write = (path) => tools.writeFile({ path, content: "new\n" });
  for (const expected of [/refused/, /refused/, /not today/, RangeError]) await assert.rejects(write("a"), expected);
  await write("b");
  await write("c");
  assert.deepEqual(["a", "b", "c"].map(at).map(existsSync), [false, true, true]);
});

test("a signal cancels its own call, and closing cancels the rest", { timeout: 60_000 }, async (t) => {
  const { tools, began } = open(t);
  const [stop, other] = [new AbortController(), tools.shell({ command: "sleep 600" }).catch((error) => error.code)];
  const running = tools.shell({ command: WAITS }, { signal: stop.signal });
  await began();
  stop.abort();
  await assert.rejects(running, { code: "cancelled" });
  await assert.rejects(tools.deleteFile({ path: "app.js" }, { signal: stop.signal }), { code: "cancelled" });
  assert.equal(await Promise.race([other, sleep(100, "running")]), "running");
  await tools.close();
  assert.equal(await other, "cancelled");
  assert.deepEqual(binaries(), []);
});

test("after a death, calls say what is in doubt and the next one works", { timeout: 60_000 }, async (t) => {
  const { tools, began } = open(t, { ask: ["read_file"], approver: () => new Promise(() => {}) });
  const calls = Promise.allSettled([tools.readFile({ path: "app.js" }), tools.shell({ command: WAITS })]);
  await began();
  process.kill(Number(binaries()[0]), "SIGKILL");
  const told = (await calls).map(({ reason }) => `${reason.code} ${reason.mayHaveChanged}`);
  assert.deepEqual(told, ["unavailable false", "unavailable true"]);
  assert.equal((await tools.calculator({ expression: "1+1" })).text, "2");
});

test("a toolbox that was never closed lets Node exit", (t) => {
  const program = `const { Toolbox } = await import("toolcrib");
    console.log((await new Toolbox(process.argv[1]).glob({ pattern: "*.js" })).text);`;
  assert.equal(node(["--input-type=module", "-e", program, open(t).at("")]), "app.js\n");
});

test("the command passes on arguments and the exit code", (t) => {
  const call = (path) => node(["dist/cli.js", "call", "read_file", `path=${path}`, "--root", open(t).at("")]);
  assert.equal(call("app.js"), "1│retries = 3 // TODO\n");
  assert.throws(() => call("missing"), { status: 1 });
});

test("the AI SDK's model gets text and pictures", async (t) => {
  assert.match(node(["--experimental-strip-types", "examples/ai-sdk.ts"]), /stdout:\\nHello.*\nAfter undo: echo Helo/);
  const { tools, at } = open(t);
  const data = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
  writeFileSync(at("dot.gif"), data, "base64");
  const { execute, toModelOutput } = (await aiTools(tools)).read_media_file;
  const { value } = toModelOutput({ output: await execute({ path: "dot.gif" }, {}) });
  assert.deepEqual(value[1], { type: "file", mediaType: "image/gif", data: { type: "data", data } });
});

test("a fork is worked in, merged and dropped", async (t) => {
  const { tools, at } = open(t);
  const fork = await tools.fork();
  await fork.call("shell", { command: "echo 'retries = 5' > app.js" });
  assert.match(readFileSync(at("app.js"), "utf8"), /retries = 3/);
  assert.match((await fork.diff()).text, /\+retries = 5/);
  await assert.rejects(fork.drop(), { code: "conflict" });
  await fork.call("read_file", { path: "app.js" });

  assert.deepEqual((await fork.merge()).data.paths, ["app.js"]);
  assert.equal(readFileSync(at("app.js"), "utf8"), "retries = 5\n");
  assert.equal((await fork.drop()).text, `Dropped the fork ${fork.name}.`);
});
