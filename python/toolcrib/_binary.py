"""Finds the binary that the wheel installed beside this module."""

from __future__ import annotations

import os
from pathlib import Path

from ._results import ToolError


def find() -> str:
    named = os.environ.get("TOOLCRIB_BIN")
    if named:
        return os.path.abspath(named)
    site = Path(__file__).resolve().parents[1]
    records = (record.read_text(encoding="utf-8") for record in site.glob("toolcrib-*.dist-info/RECORD"))
    installed = [line.rsplit(",", 2)[0].strip('"') for record in records for line in record.splitlines()]
    # `pip install --target` moves the binary after it has recorded the place.
    for place in ["bin/toolcrib", *(path for path in installed if path.endswith("/toolcrib"))]:
        if (site / place).is_file():
            return os.path.normpath(site / place)
    raise ToolError("unavailable", "the toolcrib binary is missing; install the wheel again, or set TOOLCRIB_BIN")
