"""Serves authored tools inside the sandbox: one line of JSON in, one line of JSON out.

It needs Python 3.9 or later and the standard library alone.
"""

from __future__ import annotations

import contextlib
import errno
import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any, TextIO

from runner_signatures import Signature, Unsupported, functions_of

HERE = os.path.dirname(os.path.abspath(__file__))
TOOLS = os.path.join(HERE, "tools")
HOME = os.path.expanduser("~")
MAX_FRAMES = 5
MAX_MESSAGE_CHARS = 20_000

modules: dict[str, ModuleType] = {}
signatures: dict[tuple[str, str], Signature] = {}


def load(file: str) -> ModuleType:
    if file not in modules:
        name, path = file[: -len(".py")], os.path.join(TOOLS, file)
        if is_importable_as(name, path):
            modules[file] = importlib.import_module(name)
        else:
            modules[file] = import_as("authored_" + name.replace(".", "_"), path)
    return modules[file]


def is_importable_as(name: str, path: str) -> bool:
    """False for a file such as calendar.py, which must not replace the module of that name."""
    try:
        found = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return found is not None and found.origin == path


def import_as(name: str, path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot import {path}")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe(request: dict[str, Any]) -> dict[str, Any]:
    functions, tests = [], []
    for name, function in functions_of(load(request["file"])):
        if name.startswith("test_"):
            tests.append(name)
            continue
        line = inspect.unwrap(function).__code__.co_firstlineno
        try:
            signature = Signature(function)
            about = {"description": signature.description, "schema": signature.schema, "warnings": signature.warnings}
            functions.append({"name": name, "line": line, **about})
        except Unsupported as unsupported:
            functions.append({"name": name, "line": line, "problems": list(unsupported.args)})
    return {"functions": functions, "tests": tests}


def call(request: dict[str, Any]) -> str:
    file, name = key = request["file"], request["function"]
    function = getattr(load(file), name)
    if key not in signatures:
        signatures[key] = Signature(function)
    positional, named = signatures[key].bind(request["arguments"])
    value = finish(function(*positional, **named))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain)


def test(request: dict[str, Any]) -> None:
    if finish(getattr(load(request["file"]), request["function"])()) is False:
        raise AssertionError("the test returned False")


def finish(value: object) -> object:
    """Runs what an async function or a generator has only promised."""
    if inspect.iscoroutine(value):
        import asyncio

        return asyncio.run(value)
    return list(value) if inspect.isgenerator(value) else value


def plain(value: object) -> object:
    """The JSON form of the everyday values that lack one."""
    import dataclasses
    import datetime
    import decimal
    import enum
    import uuid

    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=lambda item: (0, item) if isinstance(item, (int, float)) else (1, str(item)))
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (os.PathLike, decimal.Decimal, uuid.UUID)):
        return str(value)
    raise TypeError(f"a tool must return text or JSON data, not {type(value).__name__}")


def explain(error: BaseException) -> str:
    """The exception in Python's words, then the lines of authored code that led to it, innermost first."""
    words = traceback.format_exception_only(type(error), error)
    if isinstance(error, SyntaxError):
        words = words[-1:] + words[:-1]
    lines = ["".join(words).rstrip()[:MAX_MESSAGE_CHARS]]
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(TOOLS)]
    for frame in own[::-1][:MAX_FRAMES]:
        lines.append(f"  {frame.filename}, line {frame.lineno}, in {frame.name}: {(frame.line or '')[:200]}")
    if isinstance(error, MemoryError):
        lines.append("The sandbox caps memory (`sandbox_memory`).")
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        lines.append("The disk is full. The tools' home is in `state_dir`, where the operator can free space.")
    elif isinstance(error, OSError) and not is_at_home(error.filename):
        lines.append(
            "A tool has its home directory, and neither the workspace nor a network unless the operator's "
            "`grants.authored` give them."
        )
    return "\n".join(lines).replace(TOOLS + os.sep, "")


def is_at_home(path: object) -> bool:
    return isinstance(path, str) and path.startswith(HOME + os.sep)


OPERATIONS: dict[str, Callable[[dict[str, Any]], object]] = {
    "ready": lambda _: None,
    "describe": describe,
    "call": call,
    "test": test,
}


def main() -> None:
    # The protocol moves to descriptors that no child inherits. Whatever is printed goes to stderr.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # Last on the path, so that no authored file hides a library module from the others.
    sys.path[:] = [*(entry for entry in sys.path if entry != HERE), TOOLS]
    pid, output = os.getpid(), open_output()
    for line in requests:
        request = json.loads(line)
        # An earlier call may have closed or replaced the streams.
        if output.closed:
            output = open_output()
        sys.stdout = sys.stderr = output
        try:
            os.chdir(os.environ.get("TOOLCRIB_WORKSPACE", HOME))
            reply = {"value": OPERATIONS[request["operation"]](request)}
        except BaseException as error:
            reply = {"error": explain(error)}
        with contextlib.suppress(OSError, ValueError):
            output.flush()
        if os.getpid() != pid:
            # A tool forked, and its child came back here.
            os._exit(0)
        replies.write(json.dumps(reply, ensure_ascii=False).encode("utf-8", "replace") + b"\n")
        replies.flush()


def open_output() -> TextIO:
    return open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


if __name__ == "__main__":
    main()
