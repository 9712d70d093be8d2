"""A deep agent fixes a typo and runs the script, and then its work is undone. Its model is scripted.

It needs the extra `toolcrib[deepagents]`.
"""

import tempfile
from pathlib import Path
from typing import Any

from deepagents import create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from toolcrib import Toolbox
from toolcrib.deepagents import ToolcribBackend


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> "Scripted":
        return self


def call(name: str, **arguments: str) -> AIMessage:
    return AIMessage("", tool_calls=[{"id": name, "name": name, "args": arguments}])


with tempfile.TemporaryDirectory() as root, Toolbox(root, profile="coding") as tools:
    Path(root, "greet.sh").write_text("echo Helo\n")
    script = [
        call("edit_file", file_path=f"{root}/greet.sh", old_string="Helo", new_string="Hello"),
        call("execute", command="sh greet.sh"),
        AIMessage("Done."),
    ]
    agent = create_deep_agent(Scripted(messages=iter(script)), backend=ToolcribBackend(tools))
    messages = agent.invoke({"messages": [{"role": "user", "content": "Fix the greeting."}]})["messages"]
    print("The last result:", messages[-2].content)
    tools.undo()
    print("After undo:", Path(root, "greet.sh").read_text())
