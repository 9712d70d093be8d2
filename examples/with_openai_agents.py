"""An agent of OpenAI's SDK fixes a typo and runs the script, and then its work is undone. Its model is scripted.

It needs the extra `toolcrib[openai-agents]`.
"""

import tempfile
from pathlib import Path

from agents import Agent, RunConfig, Runner, ToolCallOutputItem
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseApplyPatchToolCall, ResponseFunctionShellToolCall

from toolcrib import Toolbox
from toolcrib.openai_agents import agent_tools

PATCH = {
    "type": "apply_patch_call",
    "operation": {"type": "update_file", "path": "greet.sh", "diff": "@@\n-echo Helo\n+echo Hello\n"},
}
SHELL = {"type": "shell_call", "action": {"commands": ["sh greet.sh"]}}
model = ScriptedModel(
    [
        [function_call("grep_files", {"pattern": "Helo"}, call_id="1")],
        [ResponseApplyPatchToolCall.model_validate({**PATCH, "id": "2", "call_id": "2", "status": "completed"})],
        [ResponseFunctionShellToolCall.model_validate({**SHELL, "id": "3", "call_id": "3", "status": "completed"})],
        [assistant_message("Done.")],
    ]
)

with tempfile.TemporaryDirectory() as root, Toolbox(root, profile="coding") as tools:
    Path(root, "greet.sh").write_text("echo Helo\n")
    agent = Agent(name="editor", model=model, tools=agent_tools(tools, native=True))
    result = Runner.run_sync(agent, "Fix the greeting.", run_config=RunConfig(tracing_disabled=True))
    print(*(item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)), sep="\n")
    tools.undo()
    print("After undo:", Path(root, "greet.sh").read_text())
