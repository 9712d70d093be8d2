"""Follows the manual as a new user would: runs each command and example in the READMEs and docs/, and checks links.

Each page gets a fresh home and project, and its blocks run in order, as an ordinary user with no network but loopback.

| Block | Check |
| --- | --- |
| `sh` | Each command exits 0 with no warning. A server must list its tools |
| `console` | The same, and the output is as shown, where `…` stands for anything. One that shows an error must fail |
| `toml`, `json` | It becomes the user's configuration file, and must load |
| `python`, `ts` | It runs, with the packages of this checkout |
| A tool's example in the reference | The call succeeds |

The tables below list the exceptions. Any other block is a fault. The short form is the same as the long one.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import manual_machine
import manual_project
import manual_services
from manual_pages import Block, Page, check_output, commands
from support import BINARY, PATIENCE, REPOSITORY, Fault, Server, options, require, skip

READMES = ["README.md", "CHANGELOG.md", "python/README.md", "typescript/README.md", "crates/toolcrib-cli/README.md"]

# Commands that do not run here, and why. The files and toolcrib flags that they name are still checked.
COMMANDS_NOT_RUN = {
    r"(\w+=\S+ )*cargo ": "a build: .ci/run and scripts/check-packages.sh run these",
    r"pip install |maturin ": "a build: scripts/check-packages.sh makes and installs the wheel",
    r"(\w+=\S+ )*(python3? )?(bench|trials|scripts|fuzz|\.ci)/": "a benchmark, a trial or a check of its own",
    r"npm install /path": "a build: scripts/check-clients.sh packs and installs it",
    r"toolcrib .*\bfaraway\b": "it needs a cluster: trials/pods.py runs these in one",
    r"claude mcp ": "another program's command line",
    r"toolcrib call list_directory +# .* on box": "ssh to a named host: the remote tests run OpenSSH",
}

# Blocks that do not run here, by page and the start of their text, and why.
BLOCKS_NOT_RUN = {
    ("docs/approval.md", "Allow this "): "it needs a terminal: the dispatch::approval tests answer on one",
    ("docs/internals/authored-tools.md", '{"format":1'): "a stored format: the authoring::history tests open it",
    ("docs/install.md", "[dependencies]"): "a Cargo manifest: scripts/check-packages.sh builds with it",
    ("docs/pods.md", "spec:"): "a pod's template: trials/pods.py starts pods from templates",
    ("docs/reference/agents.md", '{"action":"merge"'): "it needs a task's fork: the forks::programs tests merge one",
    ("docs/reference/files.md", '{"id":"out_'): "its id is random: the dispatch::budget tests page real results",
    ("docs/reference/sandbox.md", '{"code":"fn main'): "it needs the user's own Rust: the sandbox tests run it",
    ("docs/reference/toolchain.md", '{"subcommand":"add"'): "it needs a gem server: the toolchain tests run Bundler",
}

# Blocks that the page tells the reader to save, and where.
SAVED_AS = {
    ("docs/extending.md", "from pathlib"): ".toolcrib/tools/notes.py",
    ("docs/extending.md", "offer = "): ".toolcrib/tools/tools.toml",
    ("docs/extending.md", "---"): ".agents/skills/review/SKILL.md",
}

# Each section of these must work by itself.
STANDALONE_SECTIONS = {"docs/extending.md", "docs/recipes.md"}

# Examples of calls run with everything switched on.
EVERYTHING = f"""toolcrib serve --exec --allow-command git --allow-command npm --set shell=confined \\
    --set authored_tools=true --set tavily_api_key=stand-in --set model.provider=openai --set model.name=stand-in \\
    --set model.base_url=http://localhost:{manual_services.OLLAMA}"""
CALL_AND_RESULT = re.compile(r"(\w+) +(\{.*\}) {2,}(.*)")
CALCULATION = re.compile(r"^\| `([^`]+)` \| `([^`]+)`", re.MULTILINE)

tally: Counter[str] = Counter()
faults: list[str] = []


class Reader:
    """Someone at a shell, in a fresh project."""

    def __init__(self, page: Page, cleanup: contextlib.ExitStack, env: dict[str, str]) -> None:
        self.cleanup = cleanup
        self.home = Path(cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.project = self.home / "project"
        self.env = {**env, "HOME": str(self.home)}
        self.calls: Server | None = None
        for name, text in {**manual_project.FILES, **manual_project.PAGE_FILES.get(page.name, {})}.items():
            self.save(name, text.encode("latin-1"))
        self.save("../.shell", b"cd ~/project")
        self.configure("")
        self.run(manual_project.PREPARATION + manual_project.PAGE_PREPARATION.get(page.name, ""))

    def save(self, name: str, content: bytes) -> None:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def configure(self, text: str) -> None:
        """Writes the user's configuration file, with every service's address pointed at its stand-in."""
        stand_ins = manual_services.SETTINGS
        if text.startswith("{"):
            text = json.dumps({**stand_ins, **json.loads(text)})
        else:
            unnamed = [key for key in stand_ins if not re.search(f"(?m)^{key} *=", text)]
            text = "".join(f"{key} = {json.dumps(stand_ins[key])}\n" for key in unnamed) + text
        self.save("../.config/toolcrib/config.toml", text.encode())

    def shell(self, command: str) -> list[str]:
        """Runs with the variables, functions and directory that the last command left."""
        keep = """{ declare -px; declare -f; printf 'cd %q' "$PWD"; } > ~/.shell"""
        return ["bash", "-e", "-o", "pipefail", "-c", f". ~/.shell\n{command}\nstatus=$?\n{keep}\nexit $status"]

    def run(self, command: str, shown: str = "") -> str:
        ran = subprocess.run(
            self.shell(command),
            env=self.env,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        fails = shown.startswith(("error[", '{"ok":false')) or (shown.startswith("FAILED") and "--check" in command)
        require((ran.returncode != 0) == fails, f"`{command}` exited {ran.returncode}:\n{ran.stdout}")
        if shown:
            check_output(shown, ran.stdout)
            tally["outputs compared"] += 1
        else:
            require(not re.search("(?m)^warning:", ran.stdout), f"`{command}` warned:\n{ran.stdout}")
        return ran.stdout

    def serve(self, command: str) -> Server:
        server = self.cleanup.enter_context(Server(self.shell(command), self.env))
        require(server.request("tools/list", {})[1].result(PATIENCE)["result"]["tools"], f"`{command}` has no tools")
        return server

    def listen(self, command: str, shown: str) -> None:
        """Starts an HTTP server, which runs for the rest of the page."""
        server = subprocess.Popen(self.shell(f"exec {command}"), env=self.env, stderr=subprocess.PIPE, text=True)
        self.cleanup.enter_context(server)
        self.cleanup.callback(server.terminate)
        assert server.stderr
        said = server.stderr.readline()
        check_output(shown or "listening on …", said)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(said.split()[-1].replace("/mcp", "/health"), timeout=PATIENCE) as health:
            require(health.read().strip() == b"ok", f"`{command}` is not healthy")

    def type(self, command: str, shown: str) -> None:
        command = re.sub(r"^cargo run (--\w+ )*-- ", "toolcrib ", command)
        reason = next((why for start, why in COMMANDS_NOT_RUN.items() if re.match(start, command)), None)
        if reason:
            check_mentions(command)
        elif command.startswith("toolcrib serve") and "--http" in command:
            self.listen(command, shown)
        elif command.startswith("toolcrib serve"):
            self.serve(command)
        else:
            self.run(command, shown)
        tally[f"not run: {reason}" if reason else "commands run"] += 1

    def call(self, tool: str, arguments: str, shown: str = "…") -> None:
        self.calls = self.calls or self.serve(EVERYTHING)
        check_output(shown, self.calls.ok(tool, **json.loads(arguments)))
        tally["calls made"] += 1

    def follow(self, page: Page, block: Block) -> None:
        reason, path = listed(BLOCKS_NOT_RUN, page, block), listed(SAVED_AS, page, block)
        calls = [CALL_AND_RESULT.fullmatch(line) for line in block.text.splitlines()]
        if reason or block.language == "rust":
            tally[f"not run: {reason or 'Rust: the rust_blocks tests run it'}"] += 1
        elif path:
            self.save(path, block.text.encode())
        elif block.language in ("sh", "console"):
            for command, shown in commands(block):
                self.type(command, shown)
        elif page.name == "docs/reference/command-line.md":
            check_mentions(block.text)
            tally["not run: the examples of --help: the frontends tests parse them"] += 1
        elif block.language == "json" and page.path.parent.name == "reference":
            self.call(block.heading, block.text)
        elif block.language in ("toml", "json"):
            self.configure(block.text)
            self.run("toolcrib config")
            check_mentions(re.sub(r'[",]', "", block.text))
            tally["configurations loaded"] += 1
        elif block.language == "python":
            self.save("../example.py", block.text.encode())
            self.run("python ~/example.py")
            tally["Python examples run"] += 1
        elif block.language == "ts":
            self.save("../example.mjs", block.text.encode())
            self.run(f"mkdir -p ~/node_modules; ln -sfn '{REPOSITORY}/typescript' ~/node_modules/toolcrib")
            self.run("node ~/example.mjs")
            tally["TypeScript examples run"] += 1
        else:
            require(all(calls), f"nothing checks this `{block.language}` block: make it runnable, or list it")
            for call in filter(None, calls):
                self.call(*call.groups())


def listed(table: dict[tuple[str, str], str], page: Page, block: Block) -> str | None:
    return next((value for key, value in table.items() if key[0] == page.name and block.text.startswith(key[1])), None)


@functools.cache
def help_of(subcommand: str) -> str:
    ran = subprocess.run([BINARY, "help", subcommand], capture_output=True, text=True)
    require(ran.returncode == 0, f"toolcrib has no command `{subcommand}`")
    return ran.stdout


def check_mentions(text: str) -> None:
    """For a command that is not run: its toolcrib flags, and the project's scripts and examples that it names."""
    text = re.sub(r"(?m) #.*|^#.*", "", text.replace("\\\n", " "))
    for subcommand, rest in re.findall(r"(?<![\w-])(?<!-p )toolcrib ([a-z]+)(.*)", text):
        known = re.findall(r"--[\w-]+", help_of(subcommand))
        for flag in re.findall(r" (--[\w-]+)", rest):
            require(flag in known, f"toolcrib {subcommand} has no flag {flag}")
    for name, rest in re.findall(r"(?<![\w/])((?:bench|trials|scripts|examples|crates|\.ci)/[\w./-]+)(.*)", text):
        require(re.search("[A-Z]{3}", name) or (REPOSITORY / name).exists(), f"there is no {name}")
        if name.endswith(".py") and (REPOSITORY / name).exists():
            source = (REPOSITORY / name).read_text() + (REPOSITORY / "trials/support.py").read_text()
            for flag in re.findall(r" (--[\w-]+)", rest):
                require(flag == "--help" or flag in source, f"{name} has no flag {flag}")
    for name in re.findall(r"--example (\w+)", text):
        require(any(REPOSITORY.glob(f"crates/*/examples/{name}.rs")), f"there is no example {name}")


@contextlib.contextmanager
def at(page: Page, line: int) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        faults.append(f"{page.name}:{line}: {fault}")
        print(f"FAULT {faults[-1]}\n", flush=True)


def read(page: Page, env: dict[str, str]) -> None:
    for line, link in page.links():
        with at(page, line):
            page.check_link(link)
            tally["links followed"] += 1
    for line, span in page.spans():
        with at(page, line):
            check_mentions(span)

    missing = [
        name for name in manual_project.PAGE_PROGRAMS.get(page.name, []) if not shutil.which(name, path=env["PATH"])
    ]
    if missing:
        skip(f"{page.name} needs {', '.join(missing)}")
        return
    sections: dict[str, list[Block]] = {}
    for block in page.blocks():
        sections.setdefault(block.heading if page.name in STANDALONE_SECTIONS else "", []).append(block)
    for blocks in sections.values():
        with at(page, blocks[0].line), contextlib.ExitStack() as cleanup:
            reader = Reader(page, cleanup, env)
            for block in blocks:
                with at(page, block.line):
                    reader.follow(page, block)
            follow_prose(page, reader)


def follow_prose(page: Page, reader: Reader) -> None:
    """The examples that stand outside blocks."""
    if page.name == "docs/reference/behaviour/utilities.md":
        sums = CALCULATION.findall(page.prose.partition("| Expression | Answer |")[2].partition("\n\n")[0])
        require(sums, "the table of calculations is gone")
        for expression, answer in sums:
            reader.calls = reader.calls or reader.serve(EVERYTHING)
            check_output(answer, reader.calls.ok("calculator", expression=expression).splitlines()[0])
            tally["calls made"] += 1
    if page.name == "docs/reference/tools.md":
        groups: dict[str, list[str]] = {}
        for name, group, rest in (line.split(None, 2) for line in reader.run("toolcrib list --all").splitlines()):
            groups.setdefault(group, []).append(f"**{name}**" if rest.startswith("exec_disabled") else name)
        for group, names in groups.items():
            row = f"| [`{group}`]({group}.md) | {', '.join(names)} |"
            require(row in page.prose, f"the table of tools lacks the row {row}")
    for _, span in page.spans():
        if span.startswith("python examples/"):
            reader.run(span.replace("examples/", f"'{REPOSITORY}'/examples/"))
            tally["Python examples run"] += 1


def environment(scratch: Path) -> dict[str, str]:
    """The system's programs, toolcrib, Node, and as `python` the interpreter that has the examples' packages."""
    (scratch / "toolcrib").symlink_to(BINARY)
    others = {name: Path(found).parent for name in ("node", "mcp") if (found := shutil.which(name))}
    (scratch / "python").write_text(f"#!/bin/sh\nexec '{others.get('mcp', '/usr/bin')}/python3' \"$@\"\n")
    (scratch / "python").chmod(0o755)
    path = ":".join(map(str, [scratch, "/usr/bin", "/bin", *others.values()]))
    packages = {"PYTHONPATH": str(REPOSITORY / "python"), "TOOLCRIB_BIN": BINARY}
    return {"PATH": path, "LANG": "C.UTF-8", "SSL_CERT_FILE": str(manual_services.start(scratch)), **packages}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("pages", nargs="*", help="only these, such as docs/undo.md")
    chosen = parser.parse_args().pages
    if os.environ.get("TOOLCRIB_MANUAL_MACHINE") != "entered":
        os.environ.update(TOOLCRIB_MANUAL_MACHINE="entered", TOOLCRIB_BIN=BINARY)
        manual_machine.enter([sys.executable, str(Path(__file__).resolve()), *sys.argv[1:]])
    require(os.getuid() != 0, "the examples must run as an ordinary user")

    everything = [*(REPOSITORY / name for name in READMES), *sorted((REPOSITORY / "docs").rglob("*.md"))]
    pages = [Page(path) for path in [REPOSITORY / name for name in chosen] or everything]
    with tempfile.TemporaryDirectory() as scratch:
        env = environment(Path(scratch))
        for page in pages:
            read(page, env)
    print(f"{len(pages):4} pages")
    for what, count in sorted(tally.items(), key=lambda item: (item[0].startswith("not run"), item[0])):
        print(f"{count:4} {what}")
    sys.exit(f"{len(faults)} faults" if faults else 0)


if __name__ == "__main__":
    main()
