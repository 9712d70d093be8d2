"""Prints as JSON whether pytest is installed, and which of the project's packages Python would take from elsewhere.

It runs in the project's directory under the project's Python, which may be old. It imports none of the project's code.
"""

from __future__ import annotations

import importlib.util
import json
from pathlib import Path

SOURCE_ROOTS = ["src", "lib", "python", "*/src", "*/*/src"]


def imported_from(name: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    places = [*(spec.submodule_search_locations or []), spec.origin] if spec else []
    return Path(places[0]).resolve() if places and places[0] else None


def is_stale_copy(own: Path, installed: Path) -> bool:
    """Whether `installed` was copied from a directory by `pip install`, and now differs from `own`."""
    records = [url.with_name("RECORD") for url in installed.parent.glob("*.dist-info/direct_url.json")]
    listed = [line for record in records if record.is_file() for line in record.read_bytes().splitlines()]
    if not any(line.startswith(installed.name.encode()) for line in listed):
        return False
    pairs = [(it, installed / it.relative_to(own)) for it in own.rglob("*.py")] or [(own, installed)]
    return any(copy.is_file() and copy.read_bytes() != source.read_bytes() for source, copy in pairs)


def main() -> None:
    here = Path()
    roots = [root for pattern in SOURCE_ROOTS for root in here.glob(pattern)]
    roots += [manifest.parent for pattern in ["*", "*/*"] for manifest in here.glob(pattern + "/pyproject.toml")]
    own_roots = [root for root in roots if not any(part[0] == "." or part == "node_modules" for part in root.parts)]

    shadowed_roots = set()
    stale = set()
    for own in [entry for root in own_roots for entry in root.glob("*")]:
        found = imported_from(own.stem) if own.stem.isidentifier() and own.suffix in ["", ".py"] else None
        if found is None or found == own.resolve():
            continue
        if found.parts[-len(own.parts) :] == own.parts:
            shadowed_roots.add(str(own.parent.resolve()))
        elif is_stale_copy(own, found):
            stale.add(own.stem)

    has_pytest = importlib.util.find_spec("pytest") is not None
    print(json.dumps({"has_pytest": has_pytest, "shadowed_roots": sorted(shadowed_roots), "stale": sorted(stale)}))


main()
