"""A sandbox backend for Deep Agents, and LangChain tools. It needs the extra `toolcrib[deepagents]`."""

from __future__ import annotations

import base64
import posixpath
import re
from typing import Any

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import MAX_BINARY_BYTES
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from ._results import Result, ToolError
from ._toolbox import AsyncToolbox, Toolbox, both_ways

__all__ = ["ToolcribBackend", "langchain_tools"]

# Deep Agents' own words for these failures, which its prompts and tests know.
_EDIT_FAILURES = {"ambiguous": "Multiple occurrences. ", "edit_failed": "String not found. "}
_TRANSFER_FAILURES = {"not_found": "file_not_found", "path_denied": "permission_denied", "bad_path": "invalid_path"}


def langchain_tools(tools: Toolbox | AsyncToolbox) -> list[BaseTool]:
    """The tools that a toolbox offers now. Each message's `artifact` holds the result's `data` and `change`."""
    blocking, awaited = both_ways(tools)

    def tool(listed: dict[str, Any]) -> BaseTool:
        def call(**arguments: Any) -> tuple[object, object]:
            try:
                return _content(blocking.call(listed["name"], arguments))
            except ToolError as error:
                raise ToolException(str(error)) from error

        async def call_async(**arguments: Any) -> tuple[object, object]:
            try:
                return _content(await awaited.call(listed["name"], arguments))
            except ToolError as error:
                raise ToolException(str(error)) from error

        return StructuredTool(
            name=listed["name"],
            description=listed["description"],
            args_schema=listed["inputSchema"],
            func=call,
            coroutine=call_async,
            response_format="content_and_artifact",
            handle_tool_error=True,
        )

    return [tool(listed) for listed in blocking.definitions("mcp")]


def _content(result: Result[Any]) -> tuple[object, object]:
    media = [
        {
            "type": each.mime_type.split("/")[0],
            "base64": base64.b64encode(each.data).decode(),
            "mime_type": each.mime_type,
        }
        for each in result.media
    ]
    content = [{"type": "text", "text": result.text}, *media] if media else result.text
    return content, {"data": result.data, "change": result.change}


class ToolcribBackend(SandboxBackendProtocol):
    """An agent's `backend`: files inside the jail, commands in the toolbox's shell, and changes that `undo` takes.

    Paths are the real, absolute ones that commands see too. `/` stands for the workspace's root in `ls`, `glob` and
    `grep`, since models start there.
    """

    def __init__(self, tools: Toolbox | AsyncToolbox) -> None:
        self._tools, self._awaited = both_ways(tools)
        self._root: str = self._tools.raw("stat", path=".").data["path"]

    @property
    def id(self) -> str:
        return f"toolcrib:{self._root}"

    def _start(self, path: str | None) -> str:
        return self._root if not path or path == "/" else posixpath.join(self._root, path)

    def _info(self, entry: dict[str, Any]) -> FileInfo:
        info = FileInfo(path=posixpath.join(self._root, entry["path"]), is_dir=entry["kind"] == "directory")
        if entry["size"] is not None:
            info["size"] = entry["size"]
        return info

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            return _executed(self._tools.raw("run", command=command, timeout=timeout))
        except ToolError as error:
            return ExecuteResponse(output=str(error), exit_code=126)

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            return _executed(await self._awaited.raw("run", command=command, timeout=timeout))
        except ToolError as error:
            return ExecuteResponse(output=str(error), exit_code=126)

    def ls(self, path: str) -> LsResult:
        try:
            listed = self._tools.raw("list", path=self._start(path)).data
        except ToolError as error:
            return LsResult(error=str(error))
        if listed["total"] > len(listed["entries"]):
            return LsResult(error=f"{path} has {listed['total']} entries, which is too many to list; use glob")
        return LsResult(entries=[self._info(entry) for entry in listed["entries"]])

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        try:
            listed = self._tools.raw("list", path=self._start(path), glob=pattern).data
        except ToolError as error:
            return GlobResult(error=str(error))
        wants_hidden = posixpath.basename(pattern).startswith(".")
        shown = [
            each for each in listed["entries"] if wants_hidden or not posixpath.basename(each["path"]).startswith(".")
        ]
        result = GlobResult(matches=[self._info(entry) for entry in shown])
        if listed["total"] > len(listed["entries"]) or listed["unreadable"]:
            result.truncated, result.truncation_reason = True, "unreadable" if listed["unreadable"] else "budget"
        return result

    def grep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        try:
            found = self._tools.raw("search", path=self._start(path), text=pattern, glob=glob, count=max_count)
        except ToolError as error:
            return GrepResult(error=str(error))
        matches = [
            GrepMatch(path=posixpath.join(self._root, match["path"]), line=match["line"], text=match["text"])
            for match in found.data["matches"]
        ]
        return GrepResult(matches=matches, truncated=found.data_truncated or not found.data["complete"])

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        if limit <= 0:
            return ReadResult(file_data={"content": "", "encoding": "utf-8"}, no_lines_requested=True)
        offset = max(offset, 0)
        try:
            window = self._tools.raw("read_lines", path=file_path, start_line=offset + 1, count=limit).data
        except ToolError as error:
            return self._read_binary(file_path) if error.code == "binary_file" else ReadResult(error=str(error))
        lines, total = window["lines"], window["total_lines"]
        if total and not lines:
            return ReadResult(error=f"The offset is {offset}, but {file_path} has only {total} lines")
        if not lines:
            return ReadResult(file_data={"content": "", "encoding": "utf-8"})
        end = offset + len(lines)
        return ReadResult(
            file_data={"content": "\n".join(lines), "encoding": "utf-8"},
            total_lines=total,
            start_line=offset + 1,
            end_line=end,
            next_offset=None if end == total else end,
        )

    def _read_binary(self, path: str) -> ReadResult:
        try:
            if (self._tools.raw("stat", path=path).data["size"] or 0) > MAX_BINARY_BYTES:
                return ReadResult(
                    error=f"File '{path}': Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes"
                )
            content = self._tools.raw("read_bytes", path=path).media[0].data
        except ToolError as error:
            return ReadResult(error=str(error))
        return ReadResult(file_data={"content": base64.b64encode(content).decode(), "encoding": "base64"})

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            self._tools.raw("write_bytes", path=file_path, content=content.encode())
        except (ToolError, UnicodeEncodeError) as error:
            return WriteResult(error=str(error))
        return WriteResult(path=file_path)

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            edited = self._tools.raw(
                "edit", path=file_path, old_string=old_string, new_string=new_string, replace_all=replace_all
            )
        except ToolError as error:
            return EditResult(error=_EDIT_FAILURES.get(error.code, "") + str(error))
        count = re.search(r"^\[replaced (\d+)", edited.text, re.MULTILINE)
        return EditResult(path=file_path, occurrences=int(count[1]) if count else 1)

    def delete(self, file_path: str) -> DeleteResult:
        try:
            self._tools.raw("remove", path=file_path, recursive=True)
        except ToolError as error:
            return DeleteResult(error=str(error))
        return DeleteResult(path=file_path)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        def upload(path: str, content: bytes) -> FileUploadResponse:
            try:
                self._tools.raw("write_bytes", path=_absolute(path), content=content)
            except ToolError as error:
                return FileUploadResponse(path, _transfer_failure(error))
            return FileUploadResponse(path)

        return [upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        def download(path: str) -> FileDownloadResponse:
            try:
                return FileDownloadResponse(path, self._tools.raw("read_bytes", path=_absolute(path)).media[0].data)
            except ToolError as error:
                return FileDownloadResponse(path, error=_transfer_failure(error))

        return [download(path) for path in paths]


def _absolute(path: str) -> str:
    if not posixpath.isabs(path):
        raise ToolError("bad_path", f"{path} must be absolute")
    return path


def _transfer_failure(error: ToolError) -> str:
    if "(os error 13)" in error.message:
        return "permission_denied"
    return _TRANSFER_FAILURES.get(error.code, str(error))


def _executed(result: Result[Any]) -> ExecuteResponse:
    run = result.data
    # The remarks after the first line say why a command failed, such as a grant that the sandbox lacks.
    remarks = result.text.splitlines()[1:] if run["exit_code"] else []
    if run["timed_out"]:
        remarks.append(f"[stopped at the time limit of {run['timed_out']:g} s]")
    output = ""
    for part in filter(None, [run["stdout"], run["stderr"], *remarks]):
        output += part if not output or output.endswith("\n") else "\n" + part
    return ExecuteResponse(
        output, 124 if run["timed_out"] else run["exit_code"], result.truncated or result.data_truncated
    )
