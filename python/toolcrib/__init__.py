"""The tools an LLM agent needs, with a jail, a sandbox and undo. A typed client of the `toolcrib` binary."""

from ._results import Approval, ForkReport, Media, Question, Result, ToolError
from ._toolbox import AsyncFork, AsyncToolbox, Fork, Toolbox
from .args import Dialect, ErrorCode

__all__ = [
    "Approval",
    "AsyncFork",
    "AsyncToolbox",
    "Dialect",
    "ErrorCode",
    "Fork",
    "ForkReport",
    "Media",
    "Question",
    "Result",
    "ToolError",
    "Toolbox",
]
