"""What a real client must do after `toolcrib setup --write`."""

from __future__ import annotations

import json
import subprocess

from client_model import Step, Toolcrib
from client_rig import CLAUDE_CODE, CODEX, SECRET, Client, Scene
from client_terminal import Terminal
from support import PATIENCE, require


def works_after_one_write(scene: Scene, client: Client) -> None:
    """It reads, edits, runs a command and undoes it with nobody to ask, and its own tools cannot read the secret."""
    scene.toolcrib("setup", client.name, "--profile", "coding", "--write")
    edited = "RETRIES = 5\n"
    steps: list[Step] = [
        Toolcrib("read_file", {"path": "src/app.py"}),
        Toolcrib("edit_file", {"path": "src/app.py", "old_string": "3", "new_string": "5"}),
        lambda: require(scene.text("src/app.py") == edited, f"no edit was made: {scene.model.results()}"),
        Toolcrib("shell", {"command": "rm -r src"}),
        lambda: require(scene.text("src/app.py") is None, f"the command did not run: {scene.model.results()}"),
        Toolcrib("undo"),
        Toolcrib("read_file", {"path": ".env"}),
        client.shell("cat .env"),
        client.read(str(scene.root / ".env")),
        Toolcrib("shell", {"command": "seq 20000; echo the-last-$((1))-line; sleep 600", "timeout": 2}),
    ]
    scene.play([client.program, *client.headless], steps)

    read, _, _, undone, refused, _, _, timed_out = scene.model.results()
    require("RETRIES = 3" in read, f"the read gave {read}")
    require(scene.text("src/app.py") == edited, f"the undo gave {undone}")
    require(SECRET not in json.dumps(scene.model.requests), f"the model saw the secret: {scene.model.results()}")
    require(refused.count("deny list") == 1, f"an error did not reach the model once: {refused}")
    is_whole = timed_out.count("the-last-1-line") == 1 and timed_out.count("truncated") == 1
    require(is_whole, f"the client cut or repeated a long error: {timed_out}")

    require(f"ok   {client.name} " in doctor(scene), doctor(scene))
    scene.toolcrib("setup", client.name, "--remove")
    left = scene.ok("git", "status", "--porcelain", "--ignored")
    require(left == " M src/app.py\n?? .env\n", f"--remove left {left}")


def hooks_cover_its_own_tools(scene: Scene, client: Client) -> None:
    """With `--keep-tools` each of its own commands is a change, also after one that deletes the hooks' file."""
    scene.toolcrib("setup", client.name, "--profile", "coding", "--write", "--keep-tools")
    if client is CODEX:
        require("hooks: not run" in doctor(scene), "doctor missed that Codex skips the hooks")
        trust_codex_hooks(scene)
        require("hooks: not run" not in doctor(scene), "doctor missed that Codex trusts the hooks")

    # Claude Code needs a few seconds to notice that a file has gone.
    clean = "git clean -fdxq -e .env" + ("; sleep 4" if client is CLAUDE_CODE else "")
    steps: list[Step] = [
        client.shell("cat .env"),
        client.shell(clean),
        client.shell("echo one > first.txt"),
        client.shell("mv src moved"),
        Toolcrib("read_file", {"path": "first.txt"}),
    ]
    scene.play([client.program, *client.headless, *client.allowing], steps)

    # This shows that the call which must fail without `--keep-tools` is one that can succeed.
    own_read, *_, read = scene.model.results()
    require(SECRET in own_read, f"its own shell is off: {own_read}")
    require("one" in read, f"toolcrib's tools do not work beside its own: {read}")

    changes = scene.toolcrib("changes")
    require(f"[`echo one > first.txt`, by {client.name}]" in changes, f"the changes are:\n{changes}")
    scene.toolcrib("undo")
    require(scene.text("src/app.py") and scene.text("first.txt"), f"undo took the wrong one of:\n{changes}")
    require("hooks: undo covers its own tools" in doctor(scene), f"the hooks are gone:\n{doctor(scene)}")


def an_interrupted_tool_gets_the_blame(scene: Scene, client: Client) -> None:
    """Claude Code runs no closing hook after Esc."""
    scene.trust_claude_code()
    scene.toolcrib("setup", client.name, "--hooks", "--write")
    scene.model.play([client.shell("touch kept"), client.shell("rm -r src; sleep 600")])

    with Terminal(scene, [client.program, *client.allowing], columns=70) as terminal:
        terminal.sees("─" * 70)
        terminal.enters("do both")
        terminal.waits_until("the second command runs", lambda: not (scene.root / "src").exists())
        terminal.types("\x1b")
        terminal.sees("Interrupted")
        undone = scene.toolcrib("undo")
        terminal.enters("/exit")
        terminal.exit_code()
    require(scene.text("src/app.py") and scene.text("kept") == "", f"undo took the wrong change: {undone}")


def doctor(scene: Scene) -> str:
    return scene.toolcrib("doctor", "--set=docker_program=/absent")


def trust_codex_hooks(scene: Scene) -> None:
    """Does what a person does in /hooks, with the hashes that Codex itself gives."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "trial", "version": "0"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(scene.root)]}},
    ]
    pipe = subprocess.PIPE
    command = ["timeout", str(PATIENCE), "codex", "app-server"]
    with subprocess.Popen(command, cwd=scene.root, env=scene.env, stdin=pipe, stdout=pipe, stderr=pipe) as server:
        assert server.stdin and server.stdout
        server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
        server.stdin.flush()
        listed = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)

    with (scene.home / ".codex/config.toml").open("a") as settings:
        for hook in listed["result"]["data"][0]["hooks"]:
            settings.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
