"""Reads the table in docs/reference/limits.md."""

from __future__ import annotations

import re
from dataclasses import dataclass

from support import REPOSITORY

UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


@dataclass(frozen=True)
class Row:
    limit: str
    written: str
    figures: list[float]
    setting: str
    code: str | None
    """The error code that "Past it" names, if the call fails."""


def figures(text: str) -> list[float]:
    found = re.findall(r"\b(\d+(?:,\d{3})*(?:\.\d+)?)(?: ([KMG]iB))?", text)
    return [float(number.replace(",", "")) * UNITS[unit] for number, unit in found]


def read_table() -> list[Row]:
    codes = re.findall(r"^\| `(\w+)`", (REPOSITORY / "docs/reference/errors.md").read_text(), re.MULTILINE)
    page = (REPOSITORY / "docs/reference/limits.md").read_text().partition("## Secondary limits")[0]
    lines = [line for line in page.splitlines() if line.startswith("|")]
    rows = []
    for line in lines[2:]:
        limit, value, setting, outcome = (cell.strip() for cell in line.split("|")[1:-1])
        if not limit.startswith("**"):
            code = next((word for word in re.findall(r"`(\w+)`", outcome) if word in codes), None)
            rows.append(Row(limit, value, figures(value), setting.strip("`"), code))
    return rows
