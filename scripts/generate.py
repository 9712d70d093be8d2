"""Writes the methods and types of the Python and TypeScript packages from the binary's definitions.

Usage: generate.py [--check]. `--check` changes nothing, and fails if a file is out of date.
"""

from __future__ import annotations

import json
import keyword
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("TOOLCRIB_BIN", str(ROOT / "target/debug/toolcrib"))
NOTICE = "Written by scripts/generate.py from the tools' definitions."
WIDTH = 120
# The arguments that take a result's `change`. Leaving one out means the newest change, so an explicit `None`, `null`
# or `undefined` must not be dropped as it is elsewhere. It is sent as the id that undoes nothing.
CHANGE_IDS = {"undo": ("id", "since")}
NO_CHANGE = '"none"'

Schema = dict[str, Any]


def catalogue() -> Schema:
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"fs_root": scratch, "state_dir": f"{scratch}/state", "allow_unsafe": True}
        opening = {"protocol": 1, "client": "generate", "can_ask": False, "settings": settings}
        requests = f'0 {json.dumps(opening)}\n1 "catalogue"\n'
        replies = subprocess.run([BINARY, "connect"], input=requests, stdout=subprocess.PIPE, text=True, check=True)
    return dict(json.loads(replies.stdout.splitlines()[1].partition(" ")[2])["value"])


def pascal(name: str) -> str:
    return name.title().replace("_", "")


def camel(name: str) -> str:
    return name[0] + pascal(name)[1:]


def fields(schema: Schema) -> Iterator[tuple[str, Schema, bool]]:
    for name, inner in schema.get("properties", {}).items():
        yield name, inner if isinstance(inner, dict) else {}, name in schema.get("required", ())


@dataclass
class Language:
    scalars: dict[str, str]
    anything: str
    choice: str
    array: str
    pair: str
    table: str
    records: dict[str, Schema] = field(default_factory=dict)
    """The objects that `spell` has met, by the names that it gave them."""

    def spell(self, schema: Any, name: str, prefix: str = "") -> str:
        if not isinstance(schema, dict):
            return self.anything
        kind = schema.get("type")
        if "$ref" in schema:
            return str(schema["$ref"].rpartition("/")[2])
        if "anyOf" in schema or isinstance(kind, list):
            options = schema.get("anyOf") or [{**schema, "type": each} for each in kind or ()]
            return " | ".join(self.spell(option, name, prefix) for option in options)
        if "enum" in schema:
            return self.choices(schema["enum"])
        if "prefixItems" in schema:
            return self.pair.format(*(self.spell(item, name, prefix) for item in schema["prefixItems"]))
        if kind == "array":
            return self.array.format(self.spell(schema.get("items"), f"{name}Item", prefix))
        if "properties" in schema:
            self.records[name] = schema
            return prefix + name
        if kind == "object":
            return self.table.format(self.spell(schema.get("additionalProperties"), f"{name}Value", prefix))
        return self.scalars.get(str(kind), self.anything)

    def choices(self, values: list[str]) -> str:
        separator = ", " if "Literal" in self.choice else " | "
        return self.choice.format(separator.join(map(json.dumps, values)))


def python(array: str, table: str) -> Language:
    scalars = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
    return Language(scalars, "Any", "Literal[{}]", array, "list[{}]", table)


def typescript(array: str) -> Language:
    scalars = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
    return Language(scalars, "unknown", "{}", array, "[{}, {}]", "Record<string, {}>")


def data_types(tools: list[Schema]) -> dict[str, Schema]:
    found: dict[str, Schema] = {}
    for tool in tools:
        found.update({tool["data"]["title"]: tool["data"], **tool["data"].get("$defs", {})})
    return dict(sorted(found.items()))


def wrapped(text: str, indent: str) -> list[str]:
    lines = (
        textwrap.wrap(line, WIDTH - 6, initial_indent=indent, subsequent_indent=indent) for line in text.split("\n")
    )
    return [line for paragraph in lines for line in paragraph or [""]]


def docstring(text: str, indent: str) -> list[str]:
    lines = wrapped(text.replace("\\", "\\\\").replace('"', "'"), indent)
    lines[0] = f'{indent}"""{lines[0].lstrip()}'
    return [] if not text else [lines[0] + '"""'] if len(lines) == 1 else [*lines, f'{indent}"""']


def comment(text: str, indent: str) -> list[str]:
    lines = wrapped(text.replace("*/", "*\\/"), f"{indent} * ")
    if len(lines) > 1:
        return [f"{indent}/**", *(line or f"{indent} *" for line in lines), f"{indent} */"]
    return [f"{indent}/** {lines[0][len(indent) + 3 :]} */"] if text else []


def python_record(language: Language, name: str, schema: Schema, always_whole: bool) -> list[str]:
    """Python 3.8 has no `NotRequired`, so the required keys of a record that has others go in a base class."""
    parts: dict[bool, list[str]] = {True: [], False: []}
    for key, inner, required in fields(schema):
        line = f"    {key}: {language.spell(inner, name + pascal(key))}"
        parts[required or always_whole] += [line, *docstring(inner.get("description", ""), "    ")]
    about = docstring(schema.get("description", ""), "    ")
    if not parts[False]:
        return [f"class {name}(TypedDict):", *about, *parts[True]]
    base = [f"class _{name}(TypedDict):", *parts[True]] if parts[True] else []
    return [*base, f"class {name}({'_' + name if base else 'TypedDict'}, total=False):", *about, *parts[False]]


def python_method(language: Language, tool: Schema, is_async: bool) -> list[str]:
    parameters, given, described = [], [], []
    for key, inner, required in fields(tool["arguments"]):
        name = key + "_" * keyword.iskeyword(key)
        kind = language.spell(inner, pascal(tool["name"]) + pascal(key), "_args.")
        if key in CHANGE_IDS.get(tool["name"], ()):
            parameters.append(f"{name}: {kind} | None = _LEFT_OUT")
            given.append(f'"{key}": _change_id({name})')
        else:
            parameters.append(f"{name}: {kind}{'' if required else ' | None = None'}")
            given.append(f'"{key}": {name}')
        described += [f"{name}: {inner['description']}"] if inner.get("description") else []
    signature = ", ".join(["self", *(["*", *parameters] if parameters else [])])
    return [
        f"    {'async ' * is_async}def {tool['name']}({signature}) -> Result[_data.{tool['data']['title']}]:",
        *docstring("\n\n".join(filter(None, [tool["description"], "\n".join(described)])), " " * 8),
        f'        return {"await " * is_async}self.call("{tool["name"]}", _given({{{", ".join(given)}}}))',
    ]


def python_files(found: Schema) -> dict[str, list[str]]:
    def head(about: str) -> list[str]:
        imports = ["from collections.abc import Mapping, Sequence", "from typing import Any, Literal, TypedDict"]
        return [f'"""{about} {NOTICE}"""', "from __future__ import annotations", *imports]

    taken, returned = python("Sequence[{}]", "Mapping[str, {}]"), python("list[{}]", "dict[str, {}]")
    methods = [*head("A method for each tool."), "from abc import ABC, abstractmethod"]
    methods += ["from . import args as _args", "from . import data as _data", "from ._results import Result"]
    methods += ["_LEFT_OUT: Any = ...", "def _change_id(given: str | None) -> str | None:"]
    methods += docstring("`None` is the `change` of a call that changed nothing, so it must undo nothing.", "    ")
    methods += [f"    return None if given is _LEFT_OUT else given or {NO_CHANGE}"]
    methods += ["def _given(arguments: dict[str, object]) -> dict[str, object]:"]
    methods += ["    return {name: value for name, value in arguments.items() if value is not None}"]
    for name, is_async in [("Methods", False), ("AsyncMethods", True)]:
        call = "def call(self, name: str, arguments: Mapping[str, object]) -> Result[Any]: ..."
        methods += [f"class {name}(ABC):", "    @abstractmethod", f"    {'async ' * is_async}{call}"]
        methods += [line for tool in found["tools"] for line in python_method(taken, tool, is_async)]
    args = head("The types of arguments.")
    args += [f"{name} = {taken.choices(values)}" for name, values in vocabularies(found)]
    while taken.records:
        args += python_record(taken, *taken.records.popitem(), always_whole=False)
    data = head("The types of `Result.data`.")
    for name, schema in data_types(found["tools"]).items():
        data += python_record(returned, name, schema, always_whole=True)
    return {"_methods.py": methods, "args.py": args, "data.py": data}


def vocabularies(found: Schema) -> list[tuple[str, list[str]]]:
    return [("Dialect", found["dialects"]), ("ErrorCode", found["codes"]), ("RawOperation", found["raw"])]


def typescript_record(language: Language, name: str, schema: Schema, always_whole: bool) -> list[str]:
    lines = ["", *comment(schema.get("description", ""), ""), f"export interface {name} {{"]
    for key, inner, required in fields(schema):
        kind = language.spell(inner, name + pascal(key))
        if key in CHANGE_IDS.get(name.lower(), ()):
            kind += " | null"
        line = f"  {key}: {kind};" if required or always_whole else f"  {key}?: {kind} | undefined;"
        lines += [*comment(inner.get("description", ""), "  "), line]
    return [*lines, "}"]


def typescript_files(found: Schema) -> dict[str, list[str]]:
    taken, returned = typescript("ReadonlyArray<{}>"), typescript("Array<{}>")
    methods = [f"// A method for each tool. {NOTICE}", ""]
    methods += [f'import type * as {module} from "./{module}.js";' for module in ("args", "data")]
    methods += ['import type { CallOptions, Result } from "./results.js";', ""]
    methods += comment(
        "An id that is given but empty is from a call that changed nothing, so it must undo nothing.", ""
    )
    methods += ["function withChangeIds(given: object | undefined, keys: string[]): object {"]
    methods += ["  const empty = Object.entries(given ?? {}).filter(([key, id]) => keys.includes(key) && !id);"]
    methods += [f"  return {{ ...given, ...Object.fromEntries(empty.map(([key]) => [key, {NO_CHANGE}])) }};", "}"]
    methods += ["", "export abstract class Methods {"]
    methods += ["  abstract call<Data>(name: string, given?: object, options?: CallOptions): Promise<Result<Data>>;"]
    args = [f"// The types of arguments. {NOTICE}"]
    for name, values in vocabularies(found):
        args += ["", f"export type {name} =", *(f'  | "{value}"' for value in values)]
        args[-1] += ";"
    for tool in found["tools"]:
        name, schema = pascal(tool["name"]), tool["arguments"]
        kind = f"args.{name}" if schema.get("properties") else "Record<string, never>"
        given = f"given{'' if schema.get('required') else '?'}: {kind}"
        result = f"Promise<Result<data.{tool['data']['title']}>>"
        methods += ["", *comment(tool["description"], "  ")]
        methods += [f"  {camel(tool['name'])}({given}, options?: CallOptions): {result} {{"]
        ids = CHANGE_IDS.get(tool["name"])
        sent = f"withChangeIds(given, {json.dumps(ids)})" if ids else "given"
        methods += [f'    return this.call("{tool["name"]}", {sent}, options);', "  }"]
        taken.records.update({name: schema} if schema.get("properties") else {})
        while taken.records:
            args += typescript_record(taken, *taken.records.popitem(), always_whole=False)
    data = [f"// The types of `Result.data`. {NOTICE}"]
    for name, schema in data_types(found["tools"]).items():
        data += typescript_record(returned, name, schema, always_whole=True)
    return {"methods.ts": [*methods, "}"], "args.ts": args, "data.ts": data}


def tidied(path: Path, source: str) -> str:
    for command in (["check", "--quiet", "--fix-only", "--select", "F401,I"], ["format"]):
        ruff = ["ruff", *command, "--stdin-filename", str(path)]
        source = subprocess.run(ruff, input=source, stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT).stdout
    return source


def main() -> int:
    found, stale = catalogue(), []
    files = {ROOT / "python/toolcrib" / name: lines for name, lines in python_files(found).items()}
    files |= {ROOT / "typescript/src" / name: lines for name, lines in typescript_files(found).items()}
    for path, lines in files.items():
        source = "\n".join(lines) + "\n"
        source = tidied(path, source) if path.suffix == ".py" else source
        if "--check" not in sys.argv:
            path.write_text(source)
        elif path.read_text() != source:
            stale.append(str(path.relative_to(ROOT)))
    if stale:
        print(f"out of date: {', '.join(stale)}. Run scripts/generate.py", file=sys.stderr)
    return len(stale)


if __name__ == "__main__":
    sys.exit(main())
