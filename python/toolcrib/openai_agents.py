"""Tools for the OpenAI Agents SDK. It needs the extra `toolcrib[openai-agents]`."""

from __future__ import annotations

import base64
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    FunctionTool,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    Tool,
    ToolOutputImage,
    ToolOutputText,
)

from ._results import ToolError
from ._toolbox import AsyncToolbox, Toolbox, both_ways

__all__ = ["agent_tools"]


def agent_tools(tools: Toolbox | AsyncToolbox, *, native: bool = False) -> list[Tool]:
    """The tools that a toolbox offers now, as function tools. A failed call is a result for the model.

    With `native`, `shell` and `apply_patch` are OpenAI's own tools, which need the Responses API.
    """
    blocking, awaited = both_ways(tools)
    executor = _Native(awaited)

    def tool(listed: dict[str, Any]) -> Tool:
        if listed["type"] == "shell":
            return ShellTool(executor=executor.shell)
        return ApplyPatchTool(editor=executor) if listed["type"] == "apply_patch" else _function(awaited, listed)

    return [
        tool(listed) for listed in blocking.definitions("openai-responses-native" if native else "openai-responses")
    ]


def _function(tools: AsyncToolbox, listed: dict[str, Any]) -> FunctionTool:
    async def invoke(_context: object, arguments: str) -> object:
        try:
            result = await tools.call(listed["name"], arguments)
        except ToolError as error:
            return str(error)
        images = [each for each in result.media if each.mime_type.startswith("image/")]
        text = result.text + "\n[sound and video are left out]" * (len(images) < len(result.media))
        urls = [f"data:{each.mime_type};base64,{base64.b64encode(each.data).decode()}" for each in images]
        return [ToolOutputText(text=text), *(ToolOutputImage(image_url=url) for url in urls)] if urls else text

    return FunctionTool(listed["name"], listed["description"], listed["parameters"], invoke, strict_json_schema=False)


class _Native:
    """Puts the SDK's requests back into the API's items, which the binary answers."""

    def __init__(self, tools: AsyncToolbox) -> None:
        self._tools = tools

    async def _answer(self, item: dict[str, object]) -> Any:
        return (await self._tools.answer("openai-responses-native", [item]))[0]

    async def shell(self, request: ShellCommandRequest) -> ShellResult:
        action = request.data.action
        item = await self._answer(
            {"type": "shell_call", "action": {"commands": action.commands, "timeout_ms": action.timeout_ms}}
        )
        outputs = [
            ShellCommandOutput(each["stdout"], each["stderr"], ShellCallOutcome(**each["outcome"]), command)
            for command, each in zip(action.commands, item["output"])
        ]
        return ShellResult(outputs, max_output_length=action.max_output_length)

    async def update_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        fields = {name: getattr(operation, name) for name in ("type", "path", "diff", "move_to")}
        item = await self._answer({"type": "apply_patch_call", "operation": fields})
        return ApplyPatchResult(status=item["status"], output=item["output"])

    create_file = delete_file = update_file
