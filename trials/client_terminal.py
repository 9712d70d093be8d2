"""Plays the person at a real terminal."""

from __future__ import annotations

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Sequence

from client_rig import Scene
from support import require

# Only keeps a fault from hanging the trial.
PATIENCE = 90
ROWS = 40
CONTROL_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class Terminal:
    def __init__(self, scene: Scene, command: Sequence[str], columns: int) -> None:
        self._controller, device = pty.openpty()
        self._printed = b""
        self.resize(columns)
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            cwd=scene.root,
            env={**scene.env, "TERM": "xterm-256color"},
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._controller)

    def resize(self, columns: int) -> None:
        fcntl.ioctl(self._controller, termios.TIOCSWINSZ, struct.pack("4H", ROWS, columns, 0, 0))

    def types(self, keys: str) -> None:
        os.write(self._controller, keys.encode())

    def enters(self, text: str) -> None:
        """Marks the text as a paste. Otherwise a client guesses from the timing, and may count Enter as part of it."""
        self.types(f"\x1b[200~{text}\x1b[201~")
        self.sees(text)
        self.types("\r")

    def sees(self, text: str) -> None:
        """Waits for `text`, and then forgets all that was printed. A program may draw a space by moving the cursor."""
        self.waits_until(f"the terminal shows {text!r}", lambda: text.replace(" ", "") in self._text().replace(" ", ""))
        self._printed = b""

    def waits_until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            require(time.monotonic() < deadline, f"gave up waiting until {what}:\n{self._text()[-3000:]}")
            if select.select([self._controller], [], [], 0.05)[0]:
                # A terminal signals its end with an error.
                with contextlib.suppress(OSError):
                    self._printed += os.read(self._controller, 1 << 16)

    def exit_code(self) -> int:
        self.waits_until("the program ends", lambda: self._process.poll() is not None)
        return self._process.returncode

    def _text(self) -> str:
        return CONTROL_SEQUENCE.sub("", self._printed.decode(errors="replace"))
