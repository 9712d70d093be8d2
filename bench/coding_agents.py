"""What toolcrib costs Claude Code, Codex, Gemini CLI and opencode: tokens in the first request, and time to start.

The clients must be on the PATH. They run offline against a scripted model, as in `trials/real_clients.py`.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "trials"))

from client_rig import CLIENTS, ISOLATED_RUN, Client, Scene, isolated, scene  # noqa: E402
from client_wrap import WRAP  # noqa: E402
from harness import report  # noqa: E402
from tokens import compact, tokens  # noqa: E402

# The flags of `toolcrib setup CLIENT --profile coding`, by the name of their column.
SETUPS = {"alone": None, "--write": ["--write"], "--keep-tools": ["--write", "--keep-tools"]}


def first_request(client: Client, flags: Sequence[str] | None) -> str:
    """The client may use its own tools, since some leave out those that they would have to ask about."""
    with scene() as fresh:
        fresh.trust_gemini()
        if flags:
            fresh.toolcrib("setup", client.name, "--profile", "coding", *flags)
        allowing = [] if flags == SETUPS["--write"] else client.allowing
        fresh.play([client.program, *client.headless, *allowing], [])
        return compact(fresh.model.requests[0])


def seconds_to_start(fresh: Scene, command: Sequence[str]) -> float:
    """From the command to the model's first request."""
    began = time.perf_counter()
    fresh.play(command, [])
    assert fresh.model.first_request_at
    return fresh.model.first_request_at - began


def time_starts(client: Client, rounds: int) -> None:
    own = [client.program, *client.headless]
    samples: dict[str, list[float]] = {"wrapped": [], "alone": []}
    with scene() as fresh:
        fresh.trust_gemini()
        # They take turns, after one unmeasured round.
        for _ in range(rounds + 1):
            samples["alone"].append(seconds_to_start(fresh, own))
            samples["wrapped"].append(seconds_to_start(fresh, [*WRAP, *own]))
    medians = {name: statistics.median(times[1:]) for name, times in samples.items()}
    report(f"{client.name} to its first request (aim 1.2)", medians, "wrapped", "alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tokens", "start"])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    if not ISOLATED_RUN:
        # The tokenizer is fetched from its registry, so the counting is done out here.
        printed = subprocess.check_output(isolated(), text=True)
        if options.part == "start":
            print(printed, end="")
            return
        for name, requests in json.loads(printed).items():
            print(f"{name}: " + ", ".join(f"{column} {tokens([text]):,}" for column, text in requests.items()))
    elif options.part == "start":
        for client in CLIENTS:
            time_starts(client, options.rounds)
    else:
        requests = {it.name: {name: first_request(it, flags) for name, flags in SETUPS.items()} for it in CLIENTS}
        print(json.dumps(requests))


if __name__ == "__main__":
    main()
