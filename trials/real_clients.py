"""Runs Claude Code, Codex, Gemini CLI and opencode against a scripted model, with `setup --write` and under `wrap`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

import client_setup
from client_rig import CLIENTS, Client, Scene, is_installed, isolate, scene
from support import Fault, options, skip

Check = Callable[[Scene, Client], None]

# Each check, with the names of the clients that it is for.
EVERY_CLIENT = [client.name for client in CLIENTS]
CHECKS: list[tuple[Check, list[str]]] = [
    (client_setup.works_after_one_write, EVERY_CLIENT),
    (client_setup.hooks_cover_its_own_tools, EVERY_CLIENT),
]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("words", nargs="*", help="only the checks whose name and client hold all of these")
    words = parser.parse_args().words
    isolate()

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
