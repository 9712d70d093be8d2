"""The soak's workspace and settings, and the loopback server that is its web site, search provider and model."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support import BINARY, REPOSITORY, Workspace, require

FIXTURES = REPOSITORY / "crates/toolcrib-testing/fixtures"
SCRIPTED_SERVER = REPOSITORY / "crates/toolcrib-cli/tests/it/mount/fixtures/scripted.py"
# Enough for the search index to start.
TREE_FILES = 2100
TREE_DIRECTORIES = 40
PAGE = (FIXTURES / "report.html").read_bytes()
AUTHORED = '''
import os
import time


def echo(text: str, seconds: float = 0, crash: bool = False) -> str:
    """Give the text back, after a pause."""
    time.sleep(seconds)
    if crash:
        os._exit(3)
    return text
'''


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A cancelled call hangs up.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, kind: str, body: bytes, status: int = 200, withheld: int = 0) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body) + withheld))
        self.send_header("Location", "/page")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        path = self.path.split("?")[0]
        if path in ("/stalls", "/breaks"):
            self.answer("text/plain", b"the start\n", withheld=100)
            self.close_connection = True
            if path == "/stalls":
                self.rfile.read(1)
        elif path == "/search":
            hit = {"url": f"http://{self.headers['Host']}/page", "title": "A page", "content": self.path}
            self.answer("application/json", json.dumps({"results": [hit]}).encode())
        else:
            self.answer("text/html", PAGE, {"/moved": 302, "/gone": 404}.get(path, 200))

    def do_POST(self) -> None:
        """The model makes the calls that its prompt lists, and then ends."""
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):
            raise ConnectionError
        messages = json.loads(body)["messages"]
        wanted = [] if messages[-1]["role"] == "tool" else json.loads(messages[1]["content"])
        calls = [
            {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for number, (name, arguments) in enumerate(wanted)
        ]
        message = {"role": "assistant", "content": None if calls else "Done.", "tool_calls": calls}
        self.answer("application/json", json.dumps({"choices": [{"message": message}]}).encode())


class SiteServer(ThreadingHTTPServer):
    request_queue_size = 128


def tree_file(number: int) -> str:
    return f"tree/d{number % TREE_DIRECTORIES}/f{number}.py"


def lay_out(workspace: Workspace) -> None:
    files = {tree_file(number): f"def function_{number}(x):\n    return x\n" for number in range(TREE_FILES)}
    files["long.txt"] = "".join(f"line {number} of a long file\n" for number in range(3000))
    files["data.json"] = json.dumps({"items": [{"name": f"n{number}", "size": number} for number in range(50)]})
    files["data.csv"] = "name,size\n" + "".join(f"n{number},{number}\n" for number in range(50))
    files["repo/notes.txt"] = "first\n"
    files[".agents/skills/review/SKILL.md"] = "---\nname: review\ndescription: Review a change.\n---\nRead it.\n"
    files[".toolcrib/tools/own.py"] = AUTHORED
    files[".toolcrib/tools/tools.toml"] = 'offer = ["own.py"]\n'
    schema = {"type": "object", "properties": {"text": {"type": "string"}, "do": {"type": "string"}}}
    files["../mounted.json"] = json.dumps({"tools": [{"name": "echo", "inputSchema": schema}]})
    for name, text in files.items():
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).write_text(text)
    (workspace.root / "report.pdf").write_bytes((FIXTURES / "report.pdf").read_bytes())
    (workspace.base / "tmp").mkdir()
    identity = ["config user.name trial", "config user.email trial@example.com", "config commit.gpgSign false"]
    for command in ["init -q", *identity, "add .", "commit -q --no-verify -m First"]:
        subprocess.run(["git", *command.split()], cwd=workspace.root / "repo", check=True)
    # Git would make these one by one, and each is watched.
    for number in range(256):
        (workspace.root / f"repo/.git/objects/{number:02x}").mkdir(exist_ok=True)


def configure(workspace: Workspace, generation: int) -> None:
    """Replaces the configuration file in one step."""
    settings = json.loads((workspace.base / "config.json").read_text())
    settings["mcp_servers"]["mounted"]["env"] = {"GENERATION": str(generation)}
    (workspace.base / "config.new").write_text(json.dumps(settings))
    (workspace.base / "config.new").replace(workspace.base / "config.json")


@contextlib.contextmanager
def staged(workspace: Workspace, remote: bool) -> Iterator[str]:
    """Writes the workspace and `config.json` beside it, and gives the site's URL."""
    lay_out(workspace)
    # The tree is more than one command may have saved under the small limit below, so it is saved beforehand.
    first = workspace.run("checkpoint", f"--set=state_dir={workspace.state}")
    require(first.returncode == 0, f"the first checkpoint failed: {first.stderr}")
    with SiteServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        site = f"http://{address}"
        settings: dict[str, Any] = {
            "fs_root": str(workspace.root),
            "state_dir": str(workspace.state),
            "enable_exec_tools": True,
            # Small, so that the journal is full from the start.
            "max_undo_bytes": "256k",
            "max_output_tokens": 500,
            "allowed_commands": ["echo", "seq", "cat", "sleep"],
            "max_processes": 16,
            "shell": "confined",
            "command_timeout": 120,
            "authored_tools": True,
            "skill_dirs": [str(workspace.root / ".agents/skills")],
        }
        if remote:
            far = workspace.base / "far.json"
            far.write_text(json.dumps(settings))
            settings["backend_command"] = [BINARY, "backend", "--config", str(far)]
        mounted = [str(SCRIPTED_SERVER), str(workspace.base / "mounted.json")]
        settings |= {
            "audit_log": str(workspace.base / "audit.jsonl"),
            "mcp_servers": {"mounted": {"command": sys.executable, "args": mounted}},
            "web_allowlist": [address],
            "allow_private_hosts": [address],
            "http_timeout": 120,
            "search_adapter": "searxng",
            "searxng_url": site,
            "rubygems_url": site,
            "model": {"provider": "openai", "name": "scripted", "base_url": site},
        }
        (workspace.base / "config.json").write_text(json.dumps(settings))
        try:
            yield site
        finally:
            server.shutdown()
