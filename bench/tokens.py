"""Counts the tokens that jobs on real projects cost through `--profile coding` and through a shell.

Usage: python3 bench/tokens.py [--show] [WORD...]

`--show` prints every call and its result. Words pick the jobs whose names hold one of them.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import toolcrib
from token_jobs import JOBS, Job
from token_projects import pristine, sh

COUNT = """
const { encode } = require("gpt-tokenizer/encoding/o200k_base");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(texts.reduce((sum, text) => sum + encode(text).length, 0));
"""


def tokens(texts: list[str]) -> int:
    """By o200k, and not by toolcrib's own implementation of it."""
    counted = subprocess.check_output(
        ["node", "-e", COUNT], input=json.dumps(texts).encode(), cwd=pristine("tokenizer")
    )
    return int(counted)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass
class Transcript:
    turns: int
    calls: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)

    def add(self, tool: str, arguments: dict[str, Any], result: str) -> None:
        self.calls.append(f"{tool} {compact(arguments)}")
        self.results.append(result)
        if "--show" in sys.argv:
            print(f"> {self.calls[-1]}\n{result}")


def run(line: str, root: Path) -> subprocess.CompletedProcess[str]:
    """In a shell that has the project's environment active, and prints no colours or backtraces."""
    path = f"{root}/.venv/bin:{root}/node_modules/.bin:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", "RUST_BACKTRACE": "0"}
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", line], cwd=root, env=env, text=True, **streams)


def by_shell(job: Job, root: Path) -> Transcript:
    transcript = Transcript(len(job.shell))
    for line in job.shell:
        done = run(line, root)
        status = f"\nexit code {done.returncode}" if done.returncode else ""
        transcript.add("shell", {"command": line}, done.stdout.rstrip() + status)
    return transcript


def by_toolcrib(job: Job, root: Path) -> Transcript:
    transcript = Transcript(len(job.toolcrib))
    with toolcrib(root, "--profile", "coding") as client:
        for tool, arguments in (call for turn in job.toolcrib for call in turn):
            transcript.add(tool, arguments, client.call(tool, **arguments))
    return transcript


def prepared(job: Job) -> Path:
    root = pristine(job.project)
    if job.bug:
        path, old, new = job.bug
        text = (root / path).read_text()
        assert text.count(old) == 1, f"{job.name}: the place of the bug is not unique"
        (root / path).write_text(text.replace(old, new))
        sh("git commit -qam Break", root)
    return root


def measure(job: Job) -> list[Transcript]:
    """toolcrib's transcript and the shell's. It fails unless both show the facts and leave the same, checked, files."""
    assert not job.check or run(job.check, prepared(job)).returncode, f"{job.name}: the check passes before the job"
    transcripts, outcomes = [], set()
    for side in (by_toolcrib, by_shell):
        root = prepared(job)
        transcripts.append(side(job, root))
        missing = [fact for fact in job.facts if fact not in "\n".join(transcripts[-1].results)]
        assert not missing, f"{job.name}: {side.__name__} did not show {missing}"
        assert not job.check or not run(job.check, root).returncode, f"{job.name}: {side.__name__} fails the check"
        outcomes.add(run("git log --format=%s; git status --porcelain; git diff published", root).stdout)
    assert len(outcomes) == 1, f"{job.name}: the two sides left different files"
    return transcripts


def row(name: str, project: str, figures: list[int]) -> str:
    sent, got, turns, calls, shell_sent, shell_got, shell_turns, _ = figures
    ratio = (sent + got) / (shell_sent + shell_got)
    costs = f"{sent:,} + {got:,} | {shell_sent:,} + {shell_got:,}"
    return f"| {name} | {project} | {costs} | {ratio:.2f} | {turns} ({calls}) | {shell_turns} |"


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--show"]
    print("| Job | Project | toolcrib | Shell | Ratio | Turns (calls) | Shell's turns |\n" + "| --- " * 7 + "|")
    rows = []
    for job in (job for job in JOBS if not words or any(word in job.name for word in words)):
        sides = [[tokens(side.calls), tokens(side.results), side.turns, len(side.calls)] for side in measure(job)]
        rows.append(sides[0] + sides[1])
        print(row(job.name, job.project, rows[-1]), flush=True)
    print(row("All", "", [sum(column) for column in zip(*rows)]))
    with toolcrib(pristine("tokenizer"), "--profile", "coding") as client:
        tools = client.request("tools/list", {})["tools"]
    shown = [{"name": it["name"], "description": it["description"], "input_schema": it["inputSchema"]} for it in tools]
    print(f"\nThe {len(tools)} definitions: {tokens([compact(tool) for tool in shown]):,} tokens")


if __name__ == "__main__":
    main()
