"""What a real client must do under `toolcrib wrap`."""

from __future__ import annotations

import json
from collections.abc import Sequence

from client_model import LAST_WORDS, Call, Step
from client_rig import CLAUDE_CODE, CODEX, GEMINI, OPENCODE, SECRET, Client, Scene
from client_terminal import Terminal
from support import BINARY, require

WRAP = [BINARY, "wrap", "--set=docker_program=/absent", "--"]
# The limit is that of a namespace of the trial's own.
NO_USER_NAMESPACES = ["unshare", "-r", "sh", "-c", 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', "sh"]

# Where each keeps a conversation, from the home directory.
TRANSCRIPTS = {
    CLAUDE_CODE.name: ".claude/projects/*/*.jsonl",
    CODEX.name: ".codex/sessions/**/*.jsonl",
    GEMINI.name: ".gemini/tmp/*/chats/*",
    OPENCODE.name: ".local/share/opencode/opencode.db",
}


def each_command_is_a_change(scene: Scene, client: Client, launcher: Sequence[str] = ()) -> None:
    """One undo takes back the second of two commands alone, and the secret stays unread."""
    scene.trust_gemini()
    first = "echo 'RETRIES = 4' > src/app.py; cat .env"
    second = "rm -r src && echo gone"
    # `wrap` itself must tell Codex not to start its own sandbox.
    allowing = [] if client is CODEX else client.allowing
    command = [*launcher, *WRAP, client.program, *client.headless, *allowing]
    printed = scene.play(command, [client.shell(first), client.shell(second)])
    require(scene.text("src/app.py") is None, f"the commands did not run: {scene.model.results()}\n{printed}")
    require(SECRET not in json.dumps(scene.model.requests), f"the model saw the secret: {scene.model.results()}")
    require("To take it all back: toolcrib undo --since chg_1" in printed, f"there is no summary:\n{printed}")
    require(any(scene.home.glob(TRANSCRIPTS[client.name])), "it kept no transcript in its real directory")

    changes = scene.toolcrib("changes")
    for line in first, second:
        require(f"wrap: src/app.py [`{line}`, by {client.name}]" in changes, f"the changes are:\n{changes}")
    scene.toolcrib("undo")
    require(scene.text("src/app.py") == "RETRIES = 4\n", f"undo took the wrong one of:\n{changes}")


def the_same_without_user_namespaces(scene: Scene, client: Client) -> None:
    each_command_is_a_change(scene, client, NO_USER_NAMESPACES)


def starts_in_a_project_that_it_has_never_seen(scene: Scene, client: Client) -> None:
    """Codex would ask whether to trust the project, and go no further when it cannot save the answer."""
    scene.model.play([client.shell("touch made")])
    with Terminal(scene, [*WRAP, client.program], columns=100) as terminal:
        terminal.sees("default ·")
        terminal.enters("make it")
        terminal.sees(LAST_WORDS)
        require("wrap: made [`touch made`" in scene.toolcrib("changes"), "its command is no change")


def works_in_a_terminal(scene: Scene, client: Client) -> None:
    """Typing, resizing and Ctrl-C reach Claude Code, and the person undoes its edit while it runs."""
    scene.trust_claude_code()
    steps: list[Step] = [Call("Write", {"file_path": str(scene.root / "note.txt"), "content": "by its own tool\n"})]
    scene.model.play(steps)

    with Terminal(scene, [*WRAP, client.program, *client.allowing], columns=70) as terminal:
        terminal.sees("─" * 70)
        terminal.enters("write a note")
        terminal.sees(LAST_WORDS)
        require("write a note" in json.dumps(scene.model.requests[0]), "the model did not get what was typed")
        require("(wrap): note.txt [by claude-code" in scene.toolcrib("undo"), "its own edit is no change")

        terminal.resize(columns=110)
        terminal.sees("─" * 110)

        scene.model.play([client.shell("rm -r src; sleep 600")])
        terminal.enters("remove it")
        terminal.waits_until("the command runs", lambda: not (scene.root / "src").exists())
        terminal.types("\x03")
        terminal.sees("Interrupted")

        terminal.enters("/exit")
        terminal.sees("To take it all back: toolcrib undo --since chg_3")
        require(terminal.exit_code() == 0, "the exit code is not the client's")

    scene.toolcrib("undo")
    require(scene.text("src/app.py") and not scene.text("note.txt"), f"undo failed:\n{scene.toolcrib('changes')}")
