"""What the trial of forks in pods works with: the cluster's `kubectl`, and a project whose forks go there."""

from __future__ import annotations

import contextlib
import json
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import BINARY, PATIENCE, Server, Workspace, require, scratch

# A static BusyBox, with no C library and no toolcrib.
BARE = "localhost/bare:1"
# The same with bash, git and Python.
WORK = "localhost/work:1"


def kubectl(*arguments: str, given: Any = None) -> str:
    text = "" if given is None else json.dumps(given)
    ran = subprocess.run(["kubectl", *arguments], input=text, capture_output=True, text=True, timeout=PATIENCE)
    require(ran.returncode == 0, f"kubectl {arguments}: {ran.stdout}{ran.stderr}")
    return ran.stdout


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        require(time.monotonic() < deadline, f"it never happened that {what}")
        time.sleep(0.2)


def expect(text: str, *parts: str) -> None:
    for part in parts:
        require(part in text, f"expected {part!r} in:\n{text}")


@dataclass(frozen=True)
class Project:
    """A workspace, and a namespace of its own that enforces the `restricted` Pod Security level."""

    workspace: Workspace
    namespace: str

    def path(self, name: str) -> Path:
        return self.workspace.root / name

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            self.path(name).write_text(text)

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.workspace.root, text=True)

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[str]:
        """The command line, with stderr among its output."""
        return subprocess.Popen(
            [BINARY, *arguments],
            cwd=self.workspace.root,
            env={**self.workspace.env, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments: str, code: int = 0, **variables: str) -> str:
        process = self.start(*arguments, **variables)
        output = process.communicate(timeout=PATIENCE)[0]
        require(process.returncode == code, f"{arguments} exited with {process.returncode}:\n{output}")
        return output

    def fork(self, name: str, *flags: str, image: str = BARE, code: int = 0, **variables: str) -> str:
        arguments = ["fork", "new", name, "--pod", image, "--namespace", self.namespace, *flags]
        return self.run(*arguments, code=code, **variables)

    def shell(self, fork: str, command: str, *flags: str) -> str:
        """A confined command that must succeed, from a process of its own."""
        return self.run("call", "shell", "--fork", fork, "--profile=coding", "--check", f"command={command}", *flags)

    def serve(self, fork: str) -> Server:
        return self.workspace.serve("--fork", fork, "--profile=coding")

    def kubectl(self, *arguments: str, given: Any = None) -> str:
        return kubectl(f"--namespace={self.namespace}", *arguments, given=given)

    def pods(self) -> list[dict[str, Any]]:
        return list(json.loads(self.kubectl("get", "pods", "--output=json"))["items"])

    def pod(self) -> str:
        """The name of the only pod."""
        (only,) = self.pods()
        return str(only["metadata"]["name"])

    def in_pod(self, command: str) -> str:
        """A command in the only pod, outside any sandbox."""
        return self.kubectl("exec", self.pod(), "--container=toolcrib", "--", "sh", "-c", command)


@contextlib.contextmanager
def project(files: Mapping[str, str]) -> Iterator[Project]:
    """Whatever is done with it must leave no pod behind."""
    namespace = f"trial-{uuid.uuid4().hex[:8]}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kubectl(
        "create",
        "-f-",
        given={"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}},
    )
    with scratch() as workspace:
        made = Project(workspace, namespace)
        made.write(files)
        eventually("the namespace is ready", lambda: made.kubectl("get", "serviceaccounts", "--output=name"))
        yield made
        require(not made.pods(), f"pods are left in {namespace}")
