"""Runs the official MCP conformance suite's scenarios for a tools server, over HTTP, in each protocol generation.

It needs `conformance` (npm: @modelcontextprotocol/conformance 0.2) and Node 22 on the PATH, and
`cargo build --workspace --examples`. docs/internals/conformance.md says why the other scenarios do not apply.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parents[1] / "target"))

TOOL_RESULTS = ["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"]
SHARED = [
    "tools-list",
    *(f"tools-call-{result}" for result in TOOL_RESULTS),
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "server-session-lifecycle", "ping", "server-sse-polling", *SHARED],
    "2026-07-28": ["server-stateless", "caching", "http-header-validation", *SHARED],
}
NOT_APPLICABLE = {
    # These need a tool that demands a capability of the client, and no toolcrib tool can.
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    # These list prompts and resources, though the server declares neither.
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}


def run(url: str, revision: str, scenario: str) -> bool:
    with tempfile.TemporaryDirectory() as results:
        command = ["conformance", "server", "--url", url, "--spec-version", revision, "--scenario", scenario]
        ran = subprocess.run([*command, "--output-dir", results], capture_output=True, text=True)
        checks = [check for file in Path(results).rglob("checks.json") for check in json.loads(file.read_text())]
    counts = Counter("NOT APPLICABLE" if check["id"] in NOT_APPLICABLE else check["status"] for check in checks)
    print(revision, scenario, dict(counts), flush=True)
    for check in checks:
        if check["status"] in ("FAILURE", "WARNING") and check["id"] not in NOT_APPLICABLE:
            print("   ", check["id"], check.get("errorMessage", check["description"]))
    if not checks:
        print(ran.stdout, ran.stderr)
    return counts["SUCCESS"] > 0 and counts["FAILURE"] + counts["WARNING"] == 0


def main() -> int:
    fixture = TARGET / "debug/examples/conformance_server"
    with tempfile.TemporaryDirectory() as root, subprocess.Popen(fixture, cwd=root, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            url = server.stdout.readline().decode().strip()
            passed = [run(url, revision, name) for revision, names in SCENARIOS.items() for name in names]
        finally:
            server.kill()
    print(f"{sum(passed)} of {len(passed)} scenarios passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
