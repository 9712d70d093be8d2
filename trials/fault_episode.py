"""One workspace and its server, with what its files and its journal must hold."""

from __future__ import annotations

import contextlib
import re
import select
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import fault_means as means
from fault_model import VOLUME, Change, Inventor, Tree, ancestors, differences, snapshot
from support import BINARY, PATIENCE, Reply, Server, ServerEnded, Workspace, reply, require, scratch

# How long a commit takes for each path, by tool. It follows the machine, so that most timed kills land inside one.
seconds_a_path: dict[str, float] = {}


class Episode:
    def __init__(self, workspace: Workspace, random: Random, figures: Counter[str], launcher: Sequence[str]) -> None:
        self.workspace, self.random, self.figures, self.launcher = workspace, random, figures, launcher
        self.inventor = Inventor(random)
        self.inventor.plant(workspace.root)
        self.tree = self.files()
        self.standing: list[Change] = []
        self.just_undone: Change | None = None
        self.newest = 0
        self.start()

    @property
    def journal(self) -> Path:
        return next(self.workspace.state.glob("toolcrib/roots/*/journal"))

    @property
    def is_pending(self) -> bool:
        return any(self.workspace.state.glob("toolcrib/roots/*/journal/pending"))

    def files(self) -> Tree:
        return snapshot(self.workspace.root)

    def start(self) -> str:
        """Starts the server, and returns its warnings."""
        with tempfile.NamedTemporaryFile() as log:
            self.server: Server = self.workspace.serve("--exec", launcher=self.launcher, stderr=log.fileno())
            warnings = Path(log.name).read_text()
        if "interrupted" in warnings and not self.is_pending:
            undone = self.server.call("undo")
            require("did nothing else" in undone.text, f"the first undo after a recovery went ahead: {undone.text}")
        return warnings

    def stop(self) -> None:
        self.server.__exit__()

    def newest_listed(self) -> int:
        found = re.match(r"chg_(\d+) ", self.server.ok("list_changes", limit=1))
        return int(found[1]) if found else 0

    def next_change(self) -> Change:
        """A new change, an undo, or the undo of an undo."""
        luck, undone = self.random.random(), self.just_undone
        if undone and luck < 0.25:
            return Change("undo", {"id": f"chg_{self.newest}"}, self.tree, undone.after, undone.paths)
        return self.next_undo() if self.standing and luck > 0.6 else self.inventor.change(self.tree)

    def next_undo(self) -> Change:
        return Change("undo", {}, self.tree, self.standing[-1].before, self.standing[-1].paths)

    def call(self, change: Change) -> Reply:
        return self.server.call(change.tool, **change.arguments)

    def make(self, change: Change) -> None:
        self.server.ok(change.tool, **change.arguments)
        self.require_whole(change)

    def require_files(self, expected: Tree, what: str) -> None:
        wrong = differences(self.files(), expected)
        require(not wrong, f"{what}, but these differ: {wrong[:10]}")

    def require_whole(self, change: Change) -> None:
        """Checks that `change` is in the files and in the journal, and takes it into the model."""
        self.require_files(change.after, f"{change.tool} should be whole")
        self.tree, self.newest = change.after, self.newest + 1
        require(self.newest_listed() == self.newest, f"{change.tool} is whole, but is not listed as chg_{self.newest}")
        undone, self.just_undone = self.just_undone, None
        if change.tool != "undo":
            self.standing.append(change)
        elif undone and change.arguments:
            self.standing.append(undone)
        else:
            self.just_undone = self.standing.pop()

    def settle(self, change: Change) -> bool:
        """Checks that `change` is either whole or absent, in the files and in the journal alike, and says which."""
        require(not self.is_pending, f"{change.tool} is still pending")
        if self.newest_listed() != self.newest:
            self.require_whole(change)
            return True
        self.require_files(change.before, f"{change.tool} should be absent")
        return False

    def start_afresh(self) -> None:
        """Takes the files as they are, after something that undo is not meant to go back through."""
        self.tree, self.newest, self.standing, self.just_undone = self.files(), self.newest_listed(), [], None

    def unwind(self) -> None:
        while self.standing:
            self.make(self.next_undo())
            self.figures["changes undone to exact bytes at the end"] += 1

    def aim(self, paths: Sequence[str]) -> tuple[Path, int]:
        """A file operation at or near one of `paths`."""
        root, path = self.workspace.root, self.random.choice(paths)
        present = self.files()
        if path in present and self.random.random() < 0.7:
            return root / path, means.DELETE_SELF | means.MOVE_SELF | means.ATTRIB
        directory = next((above for above in ancestors(path) if above in present), "")
        early = self.random.choice([0, means.CREATE, means.MODIFY, means.ATTRIB])
        return root / directory, means.MOVED_TO | means.DELETE | early

    def kill_during(self, change: Change) -> bool:
        """Asks for `change`, kills the server, and returns whether it had reported the change done."""
        process, luck = self.server.process, self.random.random()
        with contextlib.ExitStack() as armed:
            if luck < 0.4 and self.newest:
                pending = armed.enter_context(means.watch(self.journal, means.MOVED_TO))
                answer = self.server.send(change.tool, **change.arguments)[1]
                while not answer.done() and not select.select([pending], [], [], 0.05)[0]:
                    pass
                pace = seconds_a_path.get(change.tool, 0.001)
                time.sleep(self.random.random() * pace * len(change.paths))
                process.kill()
                process.wait()
                seconds_a_path[change.tool] = min(0.02, pace * (1.1 if self.is_pending else 0.7))
            else:
                in_the_journal = [means.CREATE, means.MODIFY, means.MOVED_TO]
                at_start = luck < 0.5 and self.newest
                wire = (self.journal, self.random.choice(in_the_journal)) if at_start else self.aim(change.paths)
                armed.enter_context(means.tripwire(process.pid, *wire))
                answer = self.server.send(change.tool, **change.arguments)[1]
            try:
                got = reply(answer)
            except ServerEnded:
                got = None
        process.kill()
        self.stop()
        require(got is None or got.code is None, f"{change.tool}: {got}")
        return got is not None

    def kill_recovery(self, change: Change) -> None:
        """Starts toolcrib, and kills it at a file operation that its recovery is likely to make."""
        wire = self.aim(differences(self.files(), change.before) or change.paths)
        # The shell holds the process id while the wire is laid.
        held = ["sh", "-c", 'read -r _; exec "$@"', "sh", *self.launcher, BINARY, "call", "list_changes", "--exec"]
        root, env, pipe = self.workspace.root, self.workspace.env, subprocess.PIPE
        process = subprocess.Popen(held, cwd=root, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        with means.tripwire(process.pid, *wire):
            process.communicate(b"\n", PATIENCE)
        self.figures["kills inside a recovery"] += process.returncode < 0 and self.is_pending


@contextlib.contextmanager
def episode(
    random: Random, figures: Counter[str], small: Sequence[str] = (), launcher: Sequence[str] = ()
) -> Iterator[Episode]:
    """`small` names the directories that get a small disk: `.`, `root`, `state` or the volume in the root."""
    with scratch() as workspace, contextlib.ExitStack() as disks:
        for name in small:
            disks.enter_context(means.small_disk(workspace.base / (f"root/{name}" if name == VOLUME else name)))
            workspace.root.mkdir(exist_ok=True)
        started = Episode(workspace, random, figures, launcher)
        try:
            yield started
        finally:
            started.server.process.kill()
            started.stop()
