"""Runs Claude Code, Codex, Gemini CLI and opencode against a scripted model, with `setup --write` and under `wrap`."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable

import client_setup
import client_wrap
from client_rig import CLAUDE_CODE, CLIENTS, CODEX, ISOLATED_RUN, Client, Scene, is_installed, isolated, scene
from support import Fault, options, skip

Check = Callable[[Scene, Client], None]

# Each check, with the names of the clients that it is for.
EVERY_CLIENT = [client.name for client in CLIENTS]
CHECKS: list[tuple[Check, list[str]]] = [
    (client_setup.works_after_one_write, EVERY_CLIENT),
    (client_setup.hooks_cover_its_own_tools, EVERY_CLIENT),
    (client_setup.an_interrupted_tool_gets_the_blame, [CLAUDE_CODE.name]),
    (client_wrap.each_command_is_a_change, EVERY_CLIENT),
    (client_wrap.the_same_without_user_namespaces, EVERY_CLIENT),
    (client_wrap.starts_in_a_project_that_it_has_never_seen, [CODEX.name]),
    (client_wrap.works_in_a_terminal, [CLAUDE_CODE.name]),
]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("words", nargs="*", help="only the checks whose name and client hold all of these")
    words = parser.parse_args().words
    if not ISOLATED_RUN:
        sys.exit(subprocess.call(isolated()))

    faults = 0
    for check, names in CHECKS:
        for client in (client for client in CLIENTS if client.name in names):
            title = f"{check.__name__} {client.name}"
            if not all(word in title for word in words):
                continue
            if not is_installed(client):
                skip(f"{title}: {client.program} is not installed")
                continue

            began = time.monotonic()
            try:
                with scene() as fresh:
                    check(fresh, client)
                print(f"ok    {title} ({time.monotonic() - began:.0f} s)", flush=True)
            except Fault as fault:
                faults += 1
                print(f"FAULT {title}: {fault}", flush=True)
    sys.exit(f"{faults} faults" if faults else 0)


if __name__ == "__main__":
    main()
