"""A Pydantic AI agent fixes a typo and runs the script, and then its work is undone. Its model is scripted.

It needs the extra `toolcrib[pydantic-ai]`.
"""

import tempfile
from pathlib import Path

from pydantic_ai import Agent, ModelMessage, ModelResponse, RunContext, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from toolcrib import Toolbox
from toolcrib.pydantic_ai import ToolcribBackend, ToolcribToolset

CALLS = [
    ToolCallPart("edit_file", {"path": "greet.sh", "old_string": "Helo", "new_string": "Hello"}),
    ToolCallPart("greet", {}),
]


def script(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    results = [part.content for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
    return ModelResponse([CALLS.pop(0) if CALLS else TextPart(f"The last result: {results}")])


async def greet(context: RunContext[None]) -> str:
    """A tool of your own, whose commands and files the workspace confines."""
    return (await context.workspace.run(["sh", "greet.sh"])).stdout


with tempfile.TemporaryDirectory() as root, Toolbox(root, profile="coding") as tools:
    Path(root, "greet.sh").write_text("echo Helo\n")
    agent = Agent(FunctionModel(script), tools=[greet], toolsets=[ToolcribToolset(tools)])
    print(agent.run_sync("Fix the greeting.", workspace=ToolcribBackend(tools)).output)
    tools.undo()
    print("After undo:", Path(root, "greet.sh").read_text())
