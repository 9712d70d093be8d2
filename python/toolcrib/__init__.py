"""The tools an LLM agent needs, with a jail, a sandbox and undo. A typed client of the `toolcrib` binary."""

from ._results import Approval, Media, Question, Result, ToolError
from ._toolbox import AsyncToolbox, Toolbox
from .args import Dialect, ErrorCode

__all__ = ["Approval", "AsyncToolbox", "Dialect", "ErrorCode", "Media", "Question", "Result", "ToolError", "Toolbox"]
