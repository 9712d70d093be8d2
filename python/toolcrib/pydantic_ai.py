"""A workspace backend and a toolset for Pydantic AI. It needs the extra `toolcrib[pydantic-ai]`."""

from __future__ import annotations

import errno
import math
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_ai import BinaryContent, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceError,
    WorkspaceOutputLimitError,
    WorkspaceReadOnlyError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_core import SchemaValidator, core_schema

from ._results import Result, ToolError
from ._toolbox import AsyncToolbox, Toolbox, both_ways
from .args import RawOperation

__all__ = ["ToolcribBackend", "ToolcribToolset"]

# The binary checks the arguments, and forgives more than the schema does.
_ANY_ARGUMENTS = SchemaValidator(core_schema.dict_schema(core_schema.str_schema()))
_ERRORS: dict[str, type[Exception]] = {
    "not_found": FileNotFoundError,
    "already_exists": FileExistsError,
    "path_denied": PermissionError,
    "refused": PermissionError,
    "command_denied": PermissionError,
    "tool_disabled": PermissionError,
    "exec_disabled": WorkspaceReadOnlyError,
    "sandbox_unavailable": WorkspaceUnavailableError,
    "unavailable": WorkspaceUnavailableError,
    "bad_arguments": ValueError,
    "bad_path": OSError,
    "io_error": OSError,
    "too_large": OSError,
}


class ToolcribToolset(AbstractToolset[Any]):
    """The tools that a toolbox offers, with its guidance as instructions. A failed call is a result for the model."""

    def __init__(self, tools: Toolbox | AsyncToolbox, *, id: str = "toolcrib") -> None:
        self._tools = both_ways(tools)[1]
        self._id = id

    @property
    def id(self) -> str:
        return self._id

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return await self._tools.prompt()

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        def tool(listed: dict[str, Any]) -> ToolsetTool[Any]:
            definition = ToolDefinition(
                name=listed["name"],
                description=listed["description"],
                parameters_json_schema=listed["inputSchema"],
                strict=False,
                # A turn's calls would otherwise run at once, and a test run could overtake the edit before it.
                sequential=not listed["annotations"]["readOnlyHint"],
            )
            return ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_ARGUMENTS)

        return {listed["name"]: tool(listed) for listed in await self._tools.definitions("mcp")}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            result = await self._tools.call(name, tool_args)
        except ToolError as error:
            return str(error)
        media = [BinaryContent(each.data, media_type=each.mime_type) for each in result.media]
        return ToolReturn(result.text, content=media or None, metadata={"change": result.change})


class ToolcribBackend:
    """A run's `workspace`: files inside the jail, commands in the toolbox's shell, and changes that `undo` takes."""

    def __init__(self, tools: Toolbox | AsyncToolbox) -> None:
        self._tools = both_ways(tools)[1]
        self._ref = WorkspaceRef(provider="toolcrib", id=tools._connection.root)

    @property
    def ref(self) -> WorkspaceRef:
        return self._ref

    async def _raw(self, operation: RawOperation, **arguments: Any) -> Result[Any]:
        try:
            return await self._tools.raw(operation, **arguments)
        except ToolError as error:
            raise await self._translated(error, operation, arguments.get("path")) from error

    async def _translated(self, error: ToolError, operation: RawOperation, path: str | None) -> Exception:
        if error.code == "bad_path" and "`fs_root`" in error.message:
            return WorkspaceUnavailableError(str(error))
        number = re.search(r"\(os error (\d+)\)", error.message)
        if error.code == "io_error" and number:
            return OSError(int(number[1]), str(error))
        # `bad_path` stands for any thing of the wrong kind.
        if error.code in ("bad_path", "already_exists") and path and operation != "stat":
            kind = (await self._raw("stat", path=path)).data["kind"]
            if kind == "directory":
                return OSError(errno.EISDIR, str(error))
            if kind and operation == "make_directory":
                return OSError(errno.EEXIST, str(error))
            if not kind or operation == "list":
                return OSError(errno.ENOTDIR, str(error))
        return _ERRORS.get(error.code, WorkspaceError)(str(error))

    async def working_dir(self) -> str:
        return str((await self._raw("stat", path=".")).data["path"])

    async def _holds_working_dir(self, path: str) -> bool:
        return (await self.working_dir() + "/").startswith(posixpath.normpath(path).rstrip("/") + "/")

    async def realpath(self, path: str) -> str:
        # These are outside the jail, and known to be free of links.
        if ".." not in path and await self._holds_working_dir(path):
            return posixpath.normpath(path)
        return str((await self._raw("stat", path=path)).data["path"])

    async def stat(self, path: str) -> FileEntry:
        found = (await self._raw("stat", path=path)).data
        if not found["kind"]:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return _entry(path, found)

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except OSError:
            return False
        return True

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        listed = await self._raw("list", path=path)
        if listed.data_truncated or listed.data["total"] > len(listed.data["entries"]):
            raise OSError(f"{path} has {listed.data['total']} entries, which is too many to list")
        entries = []
        for found in listed.data["entries"]:
            entry = _entry(posixpath.join(path, posixpath.basename(found["path"])), found)
            if found["kind"] == "link" and await self.exists(entry.path):
                entry = await self.stat(entry.path)
            entries.append(entry)
        return entries

    async def read_bytes(self, path: str) -> bytes:
        return (await self._raw("read_bytes", path=path)).media[0].data

    async def write_bytes(self, path: str, data: bytes) -> None:
        await self._raw("write_bytes", path=path, content=data)

    async def make_dir(self, path: str) -> None:
        await self._raw("make_directory", path=path)

    async def remove(self, path: str) -> None:
        if await self._holds_working_dir(path):
            raise ValueError("cannot remove the working directory or one of its ancestors")
        await self._raw("remove", path=path, recursive=True)

    async def move(self, src: str, dst: str) -> None:
        await self._raw("move", source=src, destination=dst, overwrite=True)

    async def copy(self, src: str, dst: str) -> None:
        await self._raw("copy", source=src, destination=dst)

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        return await self.run_in_directory(command, cwd=".", shell=shell, env=env, timeout=timeout)

    async def run_in_directory(
        self,
        command: WorkspaceCommand,
        *,
        cwd: str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a string needs shell=True, and a list of arguments shell=False")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds, or None")
        what = {"command": command} if shell else {"argv": list(command)}
        result = await self._raw("run", **what, cwd=cwd, env=env, timeout=timeout)
        # This raises if the workspace was removed meanwhile.
        await self.working_dir()
        streams = {name: result.data[name] for name in ("stdout", "stderr")}
        if result.data["timed_out"]:
            raise WorkspaceTimeoutError(f"stopped at the time limit of {result.data['timed_out']:g} s", **streams)
        if result.truncated or result.data_truncated:
            kept = max(map(len, streams.values()))
            raise WorkspaceOutputLimitError("the output was too long to keep; send it to a file", limit=kept, **streams)
        return CommandResult(exit_code=result.data["exit_code"], **streams)


def _entry(path: str, found: Mapping[str, Any]) -> FileEntry:
    return FileEntry(name=posixpath.basename(path), path=path, is_dir=found["kind"] == "directory", size=found["size"])
