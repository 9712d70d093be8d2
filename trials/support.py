"""What the trials share: their options, a scratch workspace, and an MCP client that can overlap and cancel calls."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[1]
BINARY = str(Path(os.environ.get("TOOLCRIB_BIN", REPOSITORY / "target/tuned/toolcrib")).resolve())
# Only keeps a fault from hanging the trial.
PATIENCE = 300


class Fault(Exception):
    """The product broke a promise."""


class ServerEnded(Fault):
    """The server ended with a request unanswered."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


def skip(reason: str) -> None:
    """Says that a part is skipped, and why. With `CI=true` that is a fault."""
    require(os.environ.get("CI") != "true", f"cannot skip in CI: {reason}")
    print(f"SKIPPED: {reason}", flush=True)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--short", action="store_true", help="the form that CI runs")
    parser.add_argument("--seed", type=int, default=1)
    return parser


@dataclass(frozen=True)
class Reply:
    text: str
    code: str | None = None
    """The error code of a call that failed."""


class Server:
    """An MCP server on stdio."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], stderr: int | None = None) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env)
        self._last_id = 0
        self._ended = False
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "trial", "version": "0"}}
        self.request("initialize", hello)[1].result(PATIENCE)
        self._write({"method": "notifications/initialized"})

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            # A killed server may leave half a line.
            for message in (json.loads(line) for line in lines if line.endswith(b"\n")):
                with self._lock:
                    waiter = None if "method" in message else self._waiting.pop(message.get("id"), None)
                if waiter:
                    waiter.set_result(message)
        with self._lock:
            self._ended = True
            while self._waiting:
                self._waiting.popitem()[1].set_exception(ServerEnded("the server ended during a request"))

    def _write(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        # If the server is gone, the reader fails the request.
        with self._writing, contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def request(self, method: str, params: Mapping[str, Any]) -> tuple[int, Future[dict[str, Any]]]:
        """Sends a request without waiting, and returns its id and its future message."""
        answer: Future[dict[str, Any]] = Future()
        with self._lock:
            if self._ended:
                raise ServerEnded("the server has ended")
            self._last_id = number = self._last_id + 1
            self._waiting[number] = answer
        self._write({"id": number, "method": method, "params": params})
        return number, answer

    def send(self, tool: str, /, **arguments: Any) -> tuple[int, Future[dict[str, Any]]]:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def cancel(self, number: int) -> None:
        with self._lock:
            self._waiting.pop(number, None)
        self._write({"method": "notifications/cancelled", "params": {"requestId": number}})

    def call(self, tool: str, /, **arguments: Any) -> Reply:
        return reply(self.send(tool, **arguments)[1])

    def ok(self, tool: str, /, **arguments: Any) -> str:
        """The text of a call that must succeed."""
        got = self.call(tool, **arguments)
        require(got.code is None, f"{tool}: {got.text}")
        return got.text

    def status(self, field: str) -> int:
        """A number from the process's status, such as `Threads`, or `VmHWM` in KiB."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()


def reply(answer: Future[dict[str, Any]]) -> Reply:
    """Waits for a call that `Server.send` began."""
    message = answer.result(PATIENCE)
    if "error" in message:
        return Reply(message["error"]["message"], f"protocol {message['error']['code']}")
    result = message["result"]
    text = "".join(block.get("text", "") for block in result["content"])
    return Reply(text, result["_meta"]["toolcrib/code"] if result.get("isError") else None)


@dataclass(frozen=True)
class Workspace:
    """A directory that holds `root`, `state` and `home`. Decoys go beside them."""

    base: Path

    @property
    def root(self) -> Path:
        return self.base / "root"

    @property
    def state(self) -> Path:
        return self.base / "state"

    @property
    def env(self) -> dict[str, str]:
        """Without the user's configuration file or providers' keys."""
        kept = {name: value for name, value in os.environ.items() if not name.endswith(("_API_KEY", "SEARXNG_URL"))}
        return {**kept, "XDG_STATE_HOME": str(self.state), "XDG_CONFIG_HOME": str(self.base / "home")}

    def serve(self, *flags: str, launcher: Sequence[str] = (), stderr: int | None = None) -> Server:
        return Server([*launcher, BINARY, "serve", "--root", str(self.root), *flags], self.env, stderr)

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """The command line, in the root."""
        command = [BINARY, *arguments]
        return subprocess.run(
            command, cwd=self.root, env=self.env, input="", capture_output=True, text=True, timeout=PATIENCE
        )


@contextlib.contextmanager
def scratch() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory).resolve())
        for part in ("root", "state", "home"):
            (workspace.base / part).mkdir()
        yield workspace
