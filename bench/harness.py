"""What the benchmarks share: a bare MCP client, interleaved timing and peak memory."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BINARY = os.environ.get("TOOLCRIB_BIN", str(Path(__file__).resolve().parents[1] / "target/tuned/toolcrib"))


class Client:
    """Speaks just enough MCP over stdio that the client's own cost stays out of the figures."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.next_id = 0
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "0"}}
        self.request("initialize", hello)
        self._send({"method": "notifications/initialized"})

    def _send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdout
        self.next_id += 1
        self._send({"id": self.next_id, "method": method, "params": params})
        for line in self.process.stdout:
            reply = json.loads(line)
            if reply.get("id") == self.next_id and "method" not in reply:
                if "error" in reply:
                    raise RuntimeError(f"{method}: {reply['error']}")
                return dict(reply["result"])
        raise RuntimeError(f"the server ended during {method}")

    def call(self, tool: str, /, **arguments: Any) -> str:
        """The text of a call that must succeed."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise RuntimeError(f"{tool}: {text}")
        return text

    def memory_mib(self, field: str = "VmHWM") -> float:
        """The server's peak resident memory so far, or with `VmRSS` its present one."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return next(int(line.split()[1]) for line in status.splitlines() if line.startswith(field)) / 1024

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()


@contextmanager
def toolcrib(root: Path | str, *flags: str) -> Iterator[Client]:
    """A server on `root` with a throw-away state directory and no configuration file."""
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "XDG_STATE_HOME": scratch, "XDG_CONFIG_HOME": scratch}
        client = Client([BINARY, "serve", "--root", str(root), *flags], env)
        try:
            yield client
        finally:
            client.close()


def interleave(contestants: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contestant's median seconds. They take turns, after one unmeasured round."""
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + 1):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            samples[name].append(time.perf_counter() - began)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def report(work: str, medians: Mapping[str, float], ours: str, peer: str) -> None:
    ratio = medians[ours] / medians[peer]
    print(f"{work}: {ours} {medians[ours] * 1e3:.2f} ms, {peer} {medians[peer] * 1e3:.2f} ms, ratio {ratio:.3f}")


@dataclass
class Row:
    """One figure beside its peer's, and the ratio that it should stay under."""

    work: str
    ours: float
    peer: str
    theirs: float
    unit: str
    target: float | None

    @classmethod
    def timed(cls, work: str, ours: float, peer: str, theirs: float, target: float | None) -> Row:
        return cls(work, ours * 1e3, peer, theirs * 1e3, "ms", target)

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs
