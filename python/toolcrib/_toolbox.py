"""The two toolboxes, and their forks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from ._connection import Connection
from ._methods import AsyncMethods, Methods
from ._results import ForkReport, Result, ToolError, outcomes, result
from .args import Dialect, RawOperation

if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ._connection import Approver, Path

    Arguments = Mapping[str, object] | str | None

Own = TypeVar("Own", bound="Toolbox")
AsyncOwn = TypeVar("AsyncOwn", bound="AsyncToolbox")


class Toolbox(Methods):
    """The tools for the workspace `root`, with a method for each. Threads may share it.

    Every other keyword is a setting, such as `profile="coding"`. `config` names a file of more. `approver` is asked
    about the calls that the `ask` setting names.
    """

    def __init__(
        self, root: Path = ".", *, config: Path | None = None, approver: Approver | None = None, **settings: object
    ) -> None:
        self._connection = Connection(root, config, approver, settings)
        # Bad settings fail here, not at the first call.
        self.call_batch([])

    def call(self, name: str, arguments: Arguments = None) -> Result[Any]:
        """Calls a tool with arguments as a model sent them. Ctrl-C cancels the call."""
        return result(self._connection.request({"call": {"name": name, "arguments": arguments}}))

    def call_batch(self, calls: Iterable[tuple[str, Arguments]]) -> list[Result[Any] | ToolError]:
        """Runs one model turn. Calls that conflict keep their order, the others overlap, and results come in order."""
        return outcomes(self._connection.request(_batch(calls)))

    def raw(self, operation: RawOperation, /, **arguments: object) -> Result[Any]:
        """Runs an operation for a framework's backend, which no model is offered."""
        return result(self._connection.request({"raw": {"name": operation, "arguments": arguments}}))

    def definitions(self, dialect: Dialect) -> list[Any]:
        """The offered tools, as a provider's API takes them."""
        return list(self._connection.request({"definitions": dialect}))

    def answer(self, dialect: Dialect, reply: object) -> list[Any]:
        """Runs the calls in a model's reply, and gives the messages to append. None means that it has answered."""
        return list(self._connection.request({"answer": {"dialect": dialect, "reply": reply}}))

    def prompt(self) -> str:
        """Which tool to use for what, for a system prompt."""
        return str(self._connection.request("prompt"))

    def fork(self, name: str | None = None, *, pod: str | None = None) -> Fork:
        """Forks the workspace as it is now, and gives a toolbox with the same settings that works there.

        With `pod`, the fork runs in a Kubernetes pod of that image.
        """
        made = result(self._connection.request({"fork": {"action": "new", "name": name, "pod": pod}}))
        return Fork(self._connection, made.data["name"])

    def cancel(self) -> None:
        """Cancels the calls that are running. Each then raises `cancelled`, or returns if its change had begun."""
        self._connection.cancel()

    def close(self) -> None:
        """Cancels every call, waits for the changes that have begun, and ends the background processes."""
        self._connection.close()

    def __enter__(self: Own) -> Own:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncToolbox(AsyncMethods):
    """As `Toolbox`, for asyncio. It starts at `async with` or its first call. Cancelling a task cancels its call."""

    def __init__(
        self, root: Path = ".", *, config: Path | None = None, approver: Approver | None = None, **settings: object
    ) -> None:
        self._connection = Connection(root, config, approver, settings)

    async def call(self, name: str, arguments: Arguments = None) -> Result[Any]:
        """Calls a tool with arguments as a model sent them."""
        return result(await self._connection.request_async({"call": {"name": name, "arguments": arguments}}))

    async def call_batch(self, calls: Iterable[tuple[str, Arguments]]) -> list[Result[Any] | ToolError]:
        """Runs one model turn. Calls that conflict keep their order, the others overlap, and results come in order."""
        return outcomes(await self._connection.request_async(_batch(calls)))

    async def raw(self, operation: RawOperation, /, **arguments: object) -> Result[Any]:
        """Runs an operation for a framework's backend, which no model is offered."""
        return result(await self._connection.request_async({"raw": {"name": operation, "arguments": arguments}}))

    async def definitions(self, dialect: Dialect) -> list[Any]:
        """The offered tools, as a provider's API takes them."""
        return list(await self._connection.request_async({"definitions": dialect}))

    async def answer(self, dialect: Dialect, reply: object) -> list[Any]:
        """Runs the calls in a model's reply, and gives the messages to append. None means that it has answered."""
        return list(await self._connection.request_async({"answer": {"dialect": dialect, "reply": reply}}))

    async def prompt(self) -> str:
        """Which tool to use for what, for a system prompt."""
        return str(await self._connection.request_async("prompt"))

    async def fork(self, name: str | None = None, *, pod: str | None = None) -> AsyncFork:
        """Forks the workspace as it is now, and gives a toolbox with the same settings that works there.

        With `pod`, the fork runs in a Kubernetes pod of that image.
        """
        made = result(await self._connection.request_async({"fork": {"action": "new", "name": name, "pod": pod}}))
        return AsyncFork(self._connection, made.data["name"])

    def cancel(self) -> None:
        """Cancels the calls that are running. Each then raises `cancelled`, or returns if its change had begun."""
        self._connection.cancel()

    async def close(self) -> None:
        """Cancels every call, waits for the changes that have begun, and ends the background processes."""
        import asyncio

        await asyncio.get_running_loop().run_in_executor(None, self._connection.close)

    async def __aenter__(self: AsyncOwn) -> AsyncOwn:
        await self.call_batch([])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Fork(Toolbox):
    """A toolbox that works in a fork. Closing it keeps the fork, which lasts until `drop`."""

    def __init__(self, parent: Connection, name: str) -> None:
        self.name = name
        self._parent = parent
        self._connection = parent.into_fork(name)

    def _ask(self, action: str, force: bool = False) -> Result[ForkReport]:
        return result(self._parent.request({"fork": {"action": action, "name": self.name, "force": force}}))

    def diff(self, **texts: object) -> Result[Any]:
        """The work that has not been merged, as a unified diff. With `old` and `new`, it is the tool of this name."""
        return self.call("diff", texts) if texts else self._ask("diff")

    def merge(self) -> Result[ForkReport]:
        """Merges the work into the parent as one change. A conflict raises `conflict`, and changes nothing."""
        return self._ask("merge")

    def update(self) -> Result[ForkReport]:
        """Brings the parent's work into the fork, and marks any conflicts there."""
        return self._ask("update")

    def drop(self, *, force: bool = False) -> Result[ForkReport]:
        """Closes this toolbox and removes the fork. Without `force`, it does neither if work would be lost."""
        if not force:
            self._ask("check_drop")
        self.close()
        return self._ask("drop", force)


class AsyncFork(AsyncToolbox):
    """A toolbox that works in a fork. Closing it keeps the fork, which lasts until `drop`."""

    def __init__(self, parent: Connection, name: str) -> None:
        self.name = name
        self._parent = parent
        self._connection = parent.into_fork(name)

    async def _ask(self, action: str, force: bool = False) -> Result[ForkReport]:
        return result(await self._parent.request_async({"fork": {"action": action, "name": self.name, "force": force}}))

    async def diff(self, **texts: object) -> Result[Any]:
        """The work that has not been merged, as a unified diff. With `old` and `new`, it is the tool of this name."""
        return await (self.call("diff", texts) if texts else self._ask("diff"))

    async def merge(self) -> Result[ForkReport]:
        """Merges the work into the parent as one change. A conflict raises `conflict`, and changes nothing."""
        return await self._ask("merge")

    async def update(self) -> Result[ForkReport]:
        """Brings the parent's work into the fork, and marks any conflicts there."""
        return await self._ask("update")

    async def drop(self, *, force: bool = False) -> Result[ForkReport]:
        """Closes this toolbox and removes the fork. Without `force`, it does neither if work would be lost."""
        if not force:
            await self._ask("check_drop")
        await self.close()
        return await self._ask("drop", force)


def _batch(calls: Iterable[tuple[str, Arguments]]) -> object:
    return {"batch": [{"name": name, "arguments": arguments} for name, arguments in calls]}


def both_ways(tools: Toolbox | AsyncToolbox) -> tuple[Toolbox, AsyncToolbox]:
    """The same session for blocking and for awaited calls, since frameworks make both."""
    if not isinstance(tools, (Toolbox, AsyncToolbox)):
        raise TypeError(f'give a toolbox, such as Toolbox("project", profile="coding"), not a {type(tools).__name__}')
    blocking, awaited = Toolbox.__new__(Toolbox), AsyncToolbox.__new__(AsyncToolbox)
    blocking._connection = awaited._connection = tools._connection
    return blocking, awaited
