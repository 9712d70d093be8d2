"""Limits between programs: mounted servers, remote workspaces and the HTTP server."""

from __future__ import annotations

import http.client
import json
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

from support import BINARY, PATIENCE, Reply, require

from .attempt import GIB, MIB, Attempt, Pace, case, eventually
from .peers import Door, Page, site


def mount(t: Attempt, **pages: int) -> None:
    script = str(Path(__file__).with_name("mounted.py"))
    # Isolated, so that the files beside the script hide no standard module.
    servers = {name: {"command": sys.executable, "args": ["-I", script, str(count)]} for name, count in pages.items()}
    t.settings["mcp_servers"] = servers


@case("A mounted server's message", memory=2 * GIB)
def mounted_message(t: Attempt) -> None:
    mount(t, a=1)
    t.settings["max_media_bytes"] = 3 * MIB
    size = t.value() + 4 * MIB
    if not t.short:
        t.ok("a__letters", size=size - 200)
    t.past([f"over {size // MIB} MiB", "ask for less"], "a__letters", size=size)
    t.ok("a__letters", size=1)


@case("Pages of a mounted server's tools")
def mounted_pages(t: Attempt) -> None:
    mount(t, at=t.value(), past=t.value() + 1)
    t.ok("at__letters", size=1)
    t.past([str(t.value()), "mcp_servers.past"], "past__letters", size=1)


def far_end(t: Attempt, before: str = "true", *flags: str) -> None:
    """A remote workspace on this machine, started after the shell command `before`."""
    places = [f"{name}={t.workspace.env[name]}" for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME")]
    backend = ["env", *places, BINARY, "backend", "--root", str(t.root), "--exec", *flags]
    t.settings["backend_command"] = ["sh", "-c", f'{before}; exec "$@"', "sh", *backend]
    t.write("a", "text")


@case("A message to or from a remote workspace", Pace.SPENDS, long_only=True, memory=6 * GIB)
def remote_message(t: Attempt) -> None:
    far_end(t, "true", "--set", f"max_file_bytes={t.value()}")
    t.settings["max_file_bytes"] = t.value()
    # Contents travel as base64.
    t.write("a.json", size=t.value() // 4 * 3)
    t.past([t.row.written, "fewer files"], "json_query", path="a.json")
    t.ok("read_file", path="a")


@case("Output before the far end's greeting")
def noise(t: Attempt) -> None:
    far_end(t, f"yes {'x' * 1023} | head -c $(cat {t.root}/noise)")
    # The greeting counts if it comes in the same read as the last of the noise.
    t.write("noise", str(t.value() + MIB // 2))
    t.past([t.row.written, "backend_command"], "read_file", path="a")
    t.write("noise", str(t.value() - 1024))
    eventually("the far end was reached", lambda: t.call("read_file", path="a").code is None)


@case("The wait for the far end's greeting", Pace.WAITS, long_only=True)
def greeting(t: Attempt) -> None:
    far_end(t, "sleep 1000")
    with t.lasting(t.value()):
        t.past([t.row.written, "backend_command"], "read_file", path="a")


@case("Silence of the far end", Pace.WAITS, long_only=True)
def silence(t: Attempt) -> None:
    far_end(t, f"echo $$ > {t.root}/pid")
    t.ok("read_file", path="a")
    with t.lasting(t.value()):
        os.kill(int((t.root / "pid").read_text()), signal.SIGSTOP)
        t.past([t.row.written, "again"], "read_file", path="a")
    t.ok("read_file", path="a")


class Http:
    """The server on a loopback port, and a client of the revision with sessions."""

    def __init__(self, t: Attempt) -> None:
        self.t = t
        given = [name for name in t.settings if name.startswith("--")]
        flags = [f"{name}={t.settings.pop(name)}" for name in given]
        command = [BINARY, "serve", "--http", "0", "--no-auth", "--config", t.configuration(), *flags]
        process = subprocess.Popen([*t.launcher, *command], cwd=t.root, env=t.workspace.env, stderr=subprocess.PIPE)
        self.process = t.enter_context(process)
        t.callback(process.kill)
        assert process.stderr
        self.port = int(re.findall(rb"127\.0\.0\.1:(\d+)", process.stderr.readline())[0])
        self.last_id = 0

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        self.t.callback(connection.close)
        return connection

    def post(
        self, session: str, method: str, params: object, size: int = 0, over: http.client.HTTPConnection | None = None
    ) -> http.client.HTTPConnection:
        """Sends a request, padded to `size`, without waiting."""
        self.last_id += 1
        body = json.dumps({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).ljust(size)
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection = over or self.connect()
        connection.request("POST", "/mcp", body, headers | ({"Mcp-Session-Id": session} if session else {}))
        return connection

    def session(self, over: http.client.HTTPConnection | None = None) -> str:
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "trial", "version": "0"}}
        response = self.post("", "initialize", hello, over=over).getresponse()
        response.read()
        return response.headers["Mcp-Session-Id"]

    def fetch(self, session: str, url: str) -> http.client.HTTPConnection:
        return self.post(session, "tools/call", {"name": "web_fetch", "arguments": {"url": url}})

    def ping(self, session: str, size: int = 0) -> int:
        return self.post(session, "ping", {}, size).getresponse().status

    def probe(self) -> http.client.HTTPConnection:
        connection = self.connect()
        connection.request("GET", "/health")
        return connection


def text_of(connection: http.client.HTTPConnection) -> str:
    return connection.getresponse().read().decode()


@case("A request body")
def request_body(t: Attempt) -> None:
    server = Http(t)
    session = server.session()
    require(server.ping(session, t.value()) == 200, "a body at the limit was refused")
    with t.watching(server.process.pid):
        # The refusal comes before the body is sent.
        connection = server.connect()
        connection.request("POST", "/mcp", headers={"Content-Length": str(t.value() + 1)})
        response = connection.getresponse()
    t.expect(Reply(response.read().decode(), str(response.status)), "413", [str(t.value()), "send less"])
    require(server.ping(session) == 200, "the next request failed")


@case("The wait for each 64 KiB of a request body", Pace.WAITS)
def stalled_body(t: Attempt) -> None:
    seconds = t.value(short=1)
    server = Http(t)
    with t.watching(server.process.pid), t.lasting(seconds):
        connection = server.connect()
        connection.request("POST", "/mcp", "{", {"Content-Length": "100"})
        response = connection.getresponse()
    t.expect(Reply(response.read().decode(), str(response.status)), "408", [str(t.row.setting), "send it again"])
    require(text_of(server.probe()) == "ok\n", "the next request failed")


@case("Calls at once over HTTP")
def http_calls(t: Attempt) -> None:
    door = Door(t)
    url = site(t, lambda *_: door.hold(Page(b"fetched")))
    server = Http(t)
    session = server.session()
    with t.watching(server.process.pid):
        calls = [server.fetch(session, url) for _ in range(t.value() + 1)]
        require(text_of(server.probe()) == "ok\n", "a probe failed")
        door.open_after(t.value())
        require(all("fetched" in text_of(call) for call in calls), "a call that waited failed")


@case("Connections")
def connections(t: Attempt) -> None:
    count = t.value(short=16)
    server = Http(t)
    with t.watching(server.process.pid):
        held = [server.probe() for _ in range(count)]
        require(all(text_of(probe) == "ok\n" for probe in held), "a connection within the limit failed")
        waiting = server.probe()
        answers = select.poll()
        answers.register(waiting.sock, select.POLLIN)
        require(not answers.poll(300), "a connection past the limit was answered")
        held[0].close()
        require(text_of(waiting) == "ok\n", "the connection that waited failed")


@case("An idle connection", Pace.WAITS, long_only=True)
def idle(t: Attempt) -> None:
    server = Http(t)
    with t.watching(server.process.pid), t.lasting(t.value()):
        connection = server.probe()
        text_of(connection)
        connection.sock.recv(1)
    require(text_of(server.probe()) == "ok\n", "the next request failed")


@case("Sessions of the revisions with `initialize`")
def sessions(t: Attempt) -> None:
    t.settings["tools"] = ["calculator"]
    server = Http(t)
    connection = server.connect()
    first, second, *_ = (server.session(connection) for _ in range(t.value()))
    require(server.ping(first) == 200, "a session within the limit was ended")
    with t.watching(server.process.pid):
        newest = server.session()
    statuses = [server.ping(session) for session in (first, second, newest)]
    require(statuses == [200, 404, 200], f"the used, the idle and the new session gave {statuses}")


@case("Running calls at a shutdown", Pace.WAITS)
def shutdown(t: Attempt) -> None:
    seconds, door = t.value(short=1), Door(t)
    url = site(t, lambda *_: door.hold(Page()))
    server = Http(t)
    call = server.fetch(server.session(), url)
    with t.watching(server.process.pid):
        door.wait_for(1)
    with t.lasting(seconds):
        server.process.terminate()
        t.expect(Reply(text_of(call)), None, [f"error.{t.row.code}", "shut down", "check its effect"])
    require(server.process.wait(PATIENCE) == 0, "the server did not end cleanly")
