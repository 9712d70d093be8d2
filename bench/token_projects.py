"""The published projects that the token benchmark works on, each made a git repository with its tools installed."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

HOME = Path(os.environ.get("TOOLCRIB_BENCH_DIR", Path(tempfile.gettempdir()) / "toolcrib-token-bench"))

PYTEST = "pytest==8.4.2"
IGNORED = ".venv node_modules target Cargo.lock dist __pycache__ *.egg-info .*_cache"
SUPERJSON_TOOLS = "jest@29.7.0 ts-jest@29.1.5 typescript@4.9.5 mongodb@3.7.4 decimal.js@10.6.0"
TSCONFIG = {
    "compilerOptions": {"strict": True, "target": "es2020", "moduleResolution": "node", "types": []},
    "include": ["src"],
    "exclude": ["src/*.test.ts", "src/*.spec.ts"],
}


def sh(line: str, cwd: Path) -> None:
    subprocess.run(["bash", "-ec", line], cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def from_pypi(into: Path, name: str, version: str, *tools: str) -> None:
    pip = f"{sys.executable} -m pip -q --disable-pip-version-check"
    sh(f"{pip} download --no-deps --no-binary {name} {name}=={version}; tar xf *.gz --strip 1; rm *.gz", into)
    if tools:
        sh(f"{sys.executable} -m venv --without-pip .venv; {pip} --python .venv install -e . {' '.join(tools)}", into)


def from_npm(into: Path, name: str, version: str) -> None:
    sh(f"npm pack --silent {name}@{version}; tar xf *.tgz --strip 1; rm *.tgz", into)


def from_crates(into: Path, name: str, version: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sh(f"cargo init -q --name fetch; cargo add -q {name}@={version}; cargo vendor -q", Path(scratch))
        shutil.copytree(Path(scratch, "vendor", name), into, dirs_exist_ok=True)
    sh("cargo test -q --no-run 2>/dev/null", into)


def superjson(into: Path) -> None:
    """The package has its tests but not their settings, and its own wrapper of Jest is left out."""
    from_npm(into, "superjson", "1.13.3")
    manifest = json.loads((into / "package.json").read_text())
    manifest["scripts"] = {"test": "jest"}
    manifest["devDependencies"] = dict(package.rsplit("@", 1) for package in SUPERJSON_TOOLS.split())
    manifest["jest"] = {
        "transform": {r"\.ts$": ["ts-jest", {"isolatedModules": True, "diagnostics": False}]},
        "snapshotFormat": {"printBasicPrototype": True, "escapeString": True},
    }
    (into / "package.json").write_text(json.dumps(manifest, indent=2))
    (into / "tsconfig.json").write_text(json.dumps(TSCONFIG, indent=2))
    sh("rm -r dist; npm install --silent --ignore-scripts", into)


FETCH: dict[str, Callable[[Path], None]] = {
    "click": lambda into: from_pypi(into, "click", "8.1.8"),
    "nbconvert": lambda into: from_pypi(into, "nbconvert", "7.16.6"),
    "cachetools": lambda into: from_pypi(into, "cachetools", "5.5.2", PYTEST),
    "itsdangerous": lambda into: from_pypi(
        into, "itsdangerous", "2.2.0", PYTEST, "freezegun==1.5.5", "mypy==1.9.0", "ruff==0.3.7"
    ),
    "zod": lambda into: from_npm(into, "zod", "3.25.76"),
    "superjson": superjson,
    "semver": lambda into: from_crates(into, "semver", "1.0.26"),
    "strsim": lambda into: from_crates(into, "strsim", "0.11.1"),
    "tokenizer": lambda into: sh("echo {} > package.json; npm install --silent gpt-tokenizer@3", into),
}


def pristine(name: str) -> Path:
    """The project as it was published. It is fetched once."""
    root = HOME / name
    if not (root / ".git/refs/tags/published").exists():
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        FETCH[name](root)
        (root / ".gitignore").write_text("\n".join(IGNORED.split()) + "\n")
        sh("git init -qb main; git config user.name bench; git config user.email bench@example.com", root)
        sh("git add -A; git commit -qm Published; git tag published", root)
    sh("git reset -q --hard published; git clean -qfd", root)
    return root
