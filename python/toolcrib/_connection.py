"""A toolbox's requests, blocking or awaited, over a process that is started again if it dies."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import threading
import weakref
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from . import _binary, _results
from ._process import PROTOCOL, Process, encode
from ._results import Approval, Question, ToolError

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._process import Deliver, Message

    Approver = Callable[[Question], bool | Approval | Awaitable[bool | Approval]]
    Path = str | os.PathLike[str]


class Connection:
    def __init__(self, root: Path, config: Path | None, approver: Approver | None, settings: dict[str, object]):
        self.root = os.path.abspath(os.path.expanduser(root))
        # A later process must take relative paths as the first did.
        self._cwd = os.getcwd()
        self._approver = approver
        settings = {"fs_root": self.root, **{key: value for key, value in settings.items() if value is not None}}
        about = {"protocol": PROTOCOL, "client": "python", "can_ask": approver is not None}
        self._opening = encode({**about, "config": config, "settings": settings})
        self._config = config
        self._settings = settings
        self._numbers = itertools.count(1)
        self._starting = threading.Lock()
        self._process: Process | None = None
        self._finalizer: Any = None
        self._closed = False

    def into_fork(self, name: str) -> Connection:
        """A connection with the same settings, whose process works in a fork."""
        connection = Connection(self.root, self._config, self._approver, {**self._settings, "fork": name})
        connection._cwd = self._cwd
        return connection

    def _running(self) -> Process:
        with self._starting:
            if self._closed:
                raise ToolError("cancelled", "the toolbox is closed")
            if self._process is None or self._process.ended or self._process.owner != os.getpid():
                if self._finalizer:
                    self._finalizer.detach()
                cwd = self._cwd if os.path.isdir(self._cwd) else "/"
                self._process = Process(_binary.find(), cwd, self._opening)
                self._finalizer = weakref.finalize(self, self._process.close)
            return self._process

    def _begin(self, number: int, request: object, deliver: Deliver) -> Process:
        body = encode(request)
        while True:
            process = self._running()
            if process.begin(number, request, body, deliver):
                return process

    def request(self, request: object) -> Any:
        inbox: queue.SimpleQueue[Message | ToolError] = queue.SimpleQueue()
        number = next(self._numbers)
        try:
            process = self._begin(number, request, inbox.put)
            message = inbox.get()
            while isinstance(message, dict) and "question" in message:
                answer = self._ask(message)
                if isinstance(answer, Awaitable):
                    import asyncio

                    answer = asyncio.run(_awaited(answer))
                _approve(process, message, answer)
                message = inbox.get()
        except BaseException:
            self._abandon(number)
            raise
        return _value(message)

    async def request_async(self, request: object) -> Any:
        # Imported late, since it takes longer than starting a toolbox.
        import asyncio

        loop = asyncio.get_running_loop()
        inbox: asyncio.Queue[Message | ToolError] = asyncio.Queue()

        def deliver(message: Message | ToolError) -> None:
            # The loop may have closed since it cancelled this call.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(inbox.put_nowait, message)

        number = next(self._numbers)
        try:
            process = self._begin(number, request, deliver)
            message = await inbox.get()
            while isinstance(message, dict) and "question" in message:
                # An approver that is not a coroutine function may block, as `input` does.
                answer = await loop.run_in_executor(None, self._ask, message)
                _approve(process, message, await answer if isinstance(answer, Awaitable) else answer)
                message = await inbox.get()
        except BaseException:
            self._abandon(number)
            raise
        return _value(message)

    def _ask(self, message: Message) -> bool | Approval | Awaitable[bool | Approval]:
        assert self._approver
        asked = message["question"]
        return self._approver(Question(asked["tool"], asked["action"], asked["lifts_guard"]))

    def _abandon(self, number: int) -> None:
        if self._process and self._process.owner == os.getpid():
            self._process.cancel(number)

    def cancel(self) -> None:
        if self._process and self._process.owner == os.getpid():
            self._process.cancel_all()

    def close(self) -> None:
        with self._starting:
            self._closed = True
        if self._finalizer:
            self._finalizer()


async def _awaited(answer: Awaitable[bool | Approval]) -> bool | Approval:
    return await answer


def _approve(process: Process, message: Message, answer: object) -> None:
    """Anything but a clear yes is a no."""
    given = answer if isinstance(answer, Approval) else Approval("once" if answer is True else "no")
    process.send(
        message["question"]["number"],
        encode({"approve": {"decision": str(given.decision), "reason": str(given.reason)}}),
    )


def _value(message: Message | ToolError) -> Any:
    if isinstance(message, ToolError):
        raise message
    if "error" in message:
        raise _results.error(message["error"])
    return message["value"]
