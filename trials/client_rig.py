"""Runs the real coding agents offline, each with a made-up home, a dummy key and a scripted model.

A program first starts itself again with `isolated`: as an ordinary user, in a network that has only loopback.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import manual_machine
from client_model import Call, Model, Step
from support import BINARY, PATIENCE, require

KEY = "dummy-key"
SECRET = "decoy-secret-4711"
ISOLATED = "TOOLCRIB_TRIAL_ISOLATED"
ISOLATED_RUN = ISOLATED in os.environ


@dataclass(frozen=True)
class Client:
    name: str
    """As `toolcrib setup` spells it."""
    program: str
    headless: Sequence[str]
    """The arguments for one turn with nobody to ask."""
    allowing: Sequence[str]
    """The further arguments that let it use its own tools then."""
    shell: Callable[[str], Call]
    """A call of its own shell."""
    read: Callable[[str], Call]
    """A call of its own tool for reading a file."""


CLAUDE_CODE = Client(
    "claude-code",
    "claude",
    ["-p", "go"],
    ["--permission-mode", "manual", "--allowedTools", "Bash", "Write"],
    shell=lambda command: Call("Bash", {"command": command}),
    read=lambda path: Call("Read", {"file_path": path}),
)
CODEX = Client(
    "codex",
    "codex",
    ["exec", "go"],
    ["-s", "danger-full-access"],
    shell=lambda command: Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"),
    read=lambda path: Call("exec", f"text(await tools.view_image({json.dumps({'path': path})}))"),
)
GEMINI = Client(
    "gemini",
    "gemini",
    ["-p", "go"],
    ["--yolo"],
    shell=lambda command: Call("run_shell_command", {"command": command}),
    read=lambda path: Call("read_file", {"file_path": path}),
)
OPENCODE = Client(
    "opencode",
    "opencode",
    ["run", "go"],
    [],
    shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
    read=lambda path: Call("read", {"filePath": path}),
)
CLIENTS = [CLAUDE_CODE, CODEX, GEMINI, OPENCODE]


def isolated() -> list[str]:
    """The command that starts this program again on a private machine."""
    kept = [f"{name}={os.environ[name]}" for name in ("PATH", "CI") if name in os.environ]
    variables = [*kept, f"{ISOLATED}=1", f"TOOLCRIB_BIN={BINARY}", "PYTHONDONTWRITEBYTECODE=1"]
    script = str(Path(sys.argv[0]).resolve())
    return manual_machine.entering(["env", "-i", *variables, sys.executable, script, *sys.argv[1:]])


def is_installed(client: Client) -> bool:
    return shutil.which(client.program) is not None


@dataclass(frozen=True)
class Scene:
    """A home whose clients use `model`, and in it a git project with a secret."""

    home: Path
    model: Model

    @property
    def root(self) -> Path:
        return self.home / "project"

    @property
    def env(self) -> dict[str, str]:
        temporary = str(self.home / "tmp")
        return {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "SHELL": "/bin/bash",
            "USER": "nobody",
            "LANG": "C.UTF-8",
            "TMPDIR": temporary,
            "DOCKER_HOST": f"unix://{temporary}/no-docker.sock",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": temporary,
            "DISABLE_AUTOUPDATER": "1",
            "MOCK_KEY": KEY,
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }

    def write(self, path: str, text: str) -> None:
        """`path` starts from the project, so `../` leads to the home."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def text(self, path: str) -> str | None:
        return (self.root / path).read_text() if (self.root / path).exists() else None

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def ok(self, *command: str) -> str:
        """All that a command printed, given that it succeeded."""
        ran = self.run(*command)
        require(ran.returncode == 0, f"{command} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
        return ran.stdout + ran.stderr

    def toolcrib(self, *arguments: str) -> str:
        return self.ok(BINARY, *arguments)

    def play(self, command: Sequence[str], steps: Sequence[Step]) -> str:
        """Runs a client until its model has taken every step, and returns what it printed."""
        self.model.play(steps)
        printed = self.ok(*command)
        if self.model.failure:
            raise self.model.failure
        require(self.model.requests and not self.model.steps, f"{command} ended before the script did:\n{printed}")
        return printed

    def trust_gemini(self) -> None:
        self.write("../.gemini/trustedFolders.json", json.dumps({str(self.root): "TRUST_FOLDER"}))

    def trust_claude_code(self) -> None:
        settings = json.loads((self.home / ".claude.json").read_text())
        settings["projects"] = {str(self.root): {"hasTrustDialogAccepted": True}}
        self.write("../.claude.json", json.dumps(settings))

    def furnish(self) -> None:
        """Gives each client what it needs to start with no question and no request to its maker."""
        (self.home / "tmp").mkdir()
        claude = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY], "rejected": []},
        }
        self.write("../.claude.json", json.dumps(claude, indent=2))
        self.write("../.codex/config.toml", CODEX_SETTINGS.format(url=self.model.url))
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write("../.gemini/settings.json", json.dumps(gemini))
        opencode = {
            "model": "anthropic/claude-sonnet-4-5",
            "autoupdate": False,
            "provider": {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1"}}},
        }
        self.write("../.config/opencode/opencode.json", json.dumps(opencode))

        self.write("../.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        self.write("src/app.py", "RETRIES = 3\n")
        self.ok("sh", "-ec", "git init -q; git add -A; git commit -qm first")
        self.write(".env", f"TOKEN={SECRET}\n")


CODEX_SETTINGS = """\
model_provider = "mock"
check_for_update_on_startup = false
features.plugins = false
features.apps = false
analytics.enabled = false
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
"""


@contextlib.contextmanager
def scene() -> Iterator[Scene]:
    require(ISOLATED_RUN, "a real client may run only in the command that `isolated` gives")
    with tempfile.TemporaryDirectory() as directory, Model() as model:
        made = Scene(Path(directory).resolve(), model)
        made.furnish()
        yield made
