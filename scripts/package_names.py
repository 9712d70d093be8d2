"""Holds the Python and TypeScript packages to released/packages.txt: every public name there must still exist.

Usage: package_names.py [--update]. It reads TypeScript's declarations, so run `npm run build` in typescript/ first.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASED = ROOT / "released/packages.txt"


def members(owner: str, node: ast.stmt, definitions: dict[str, ast.stmt]) -> Iterator[str]:
    yield owner
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        placed = [each.arg for each in node.args.args if each.arg != "self"]
        yield from (f"{owner} takes {name} at {place}" for place, name in enumerate(placed))
        yield from (f"{owner} takes {each.arg}" for each in node.args.kwonlyargs)
    elif isinstance(node, ast.ClassDef):
        # The generated methods' arguments are the tools', which released/interface.txt holds.
        for base in filter(None, (definitions.get(ast.unparse(base)) for base in node.bases)):
            yield from (fact for fact in members(owner, base, definitions) if " takes " not in fact)
        for name, inner in named(node.body).items():
            if name == "__init__" or not name.startswith("_"):
                yield from members(f"{owner}.{name}", inner, definitions)


def named(body: list[ast.stmt]) -> dict[str, ast.stmt]:
    found: dict[str, ast.stmt] = {}
    for node in body:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            found[node.name] = node
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            found[ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)] = node
    return found


def python() -> Iterator[str]:
    modules = {path.stem: named(ast.parse(path.read_text()).body) for path in (ROOT / "python/toolcrib").glob("*.py")}
    for module in (name for name in modules if name == "__init__" or not name.startswith("_")):
        own, listed = modules[module], modules[module].get("__all__")
        reachable = {**modules["args"], **modules["_results"], **modules["_methods"], **modules["_toolbox"], **own}
        public = ast.literal_eval(listed.value) if isinstance(listed, ast.Assign) else own
        for name in (name for name in public if not name.startswith("_")):
            yield from members(f"python toolcrib.{module}.{name}".replace(".__init__", ""), reachable[name], reachable)


def declarations(module: str) -> Iterator[tuple[str, list[str]]]:
    """Each export of a module, with its members."""
    text = (ROOT / f"typescript/dist/{module}.d.ts").read_text()
    for name, body in re.findall(
        r"(?ms)^export [a-z ]*?(?:class|interface|type|function) (\w+)(.*?)(?=^export|\Z)", text
    ):
        yield name, re.findall(r"(?m)^    (?:readonly )?(\w+)[?(<:]", body)


def typescript() -> Iterator[str]:
    index = (ROOT / "typescript/dist/index.d.ts").read_text()
    known = {name: inner for module in ("results", "toolbox", "methods") for name, inner in declarations(module)}
    known["Toolbox"] += known["Methods"]
    exported = [name for names in re.findall(r"\{ (.*) \}", index) for name in names.split(", ")]
    found = [(f"toolcrib {name}", known.get(name, [])) for name in exported]
    found += [(f"toolcrib/ai {name}", inner) for name, inner in declarations("ai")]
    for module in re.findall(r"\* as (\w+)", index):
        found += [(f"toolcrib {module}.{name}", inner * (module == "data")) for name, inner in declarations(module)]
    for name, inner in found:
        yield from (f"typescript {name}{member}" for member in ["", *(f".{each}" for each in inner)])


def main() -> str | None:
    present, released = {*python(), *typescript()}, set(RELEASED.read_text().splitlines())
    if released - present:
        return "this would break programs that use the packages. Gone:\n" + "\n".join(sorted(released - present))
    if "--update" in sys.argv:
        RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(present)))
    elif present - released:
        return "to promise these for good, run scripts/package_names.py --update:\n" + "\n".join(
            sorted(present - released)
        )
    return None


if __name__ == "__main__":
    sys.exit(main())
