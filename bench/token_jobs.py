"""The jobs of the token benchmark, each scripted for a shell and for `--profile coding`.

A script uses only what the task or an earlier turn told it, with one favour to the shell: where it cannot know how long
a definition is, it guesses right, and reads the smallest multiple of ten lines that holds it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

Call = tuple[str, dict[str, Any]]


def call(tool: str, /, **arguments: Any) -> Call:
    return tool, arguments


@dataclass
class Job:
    name: str
    project: str
    task: str
    shell: list[str]
    """One command for each turn."""
    toolcrib: list[list[Call]]
    """The calls of each turn."""
    facts: list[str]
    """Text that each side must have been shown."""
    bug: tuple[str, str, str] | None = None
    """A path, a text in it and its replacement, committed before the job starts."""
    check: str | None = None
    """A command that must fail before the job and pass after it."""


COMMITTED = 'test -z "$(git status --porcelain)"'
END_OF_LRU = "\n        except KeyError:\n            self.__order[key] = None\n\n\nclass MRUCache"
NOTEBOOK = "tests/files/notebook2.ipynb"
HEX_ENCODE = "def hex_encode(string: str | bytes) -> bytes: return want_bytes(string).hex().encode('ascii')"

JOBS = [
    Job(
        "Explain options from the environment",
        "click",
        "How does an option get its value from an environment variable?",
        shell=["rg -n 'def .*envvar' src", "sed -n '2369,2398p;2901,2940p' src/click/core.py"],
        toolcrib=[
            [call("grep_files", pattern="def .*envvar", path="src", enclosing=True)],
            [call("read_file", path="src/click/core.py:2369-2393,2901-2934")],
        ],
        facts=[
            "rv = os.environ.get(self.envvar)",
            "{ctx.auto_envvar_prefix}_{self.name.upper()}",
            "batch(rv, self.nargs)",
        ],
    ),
    Job(
        "Explain two classes",
        "zod",
        "How do ZodUnion and ZodDiscriminatedUnion of version 3 differ in parsing?",
        shell=[r"sed -sn '/^export class Zod\(Discriminated\)\?Union\b/,/^}/p' src/v3/*.ts"],
        toolcrib=[
            [
                call("find_symbol", name="ZodUnion", path="src/v3", body=True),
                call("find_symbol", name="ZodDiscriminatedUnion", path="src/v3", body=True),
            ]
        ],
        facts=["function handleResults(", "this.optionsMap.get(discriminatorValue)", "has duplicate value"],
    ),
    Job(
        "Read two files",
        "semver",
        "Review src/eval.rs and src/display.rs.",
        shell=["cat src/eval.rs src/display.rs"],
        toolcrib=[[call("read_file", path="src/eval.rs", also=["src/display.rs"])]],
        facts=["fn pre_is_compatible(", "fn digits("],
    ),
    Job(
        "List a function's callers",
        "zod",
        "Which functions of version 3 call getParsedType?",
        shell=["git grep -pnw --heading getParsedType src/v3"],
        toolcrib=[[call("find_symbol", name="getParsedType", path="src/v3", references=True)]],
        facts=["return getParsedType(input.data);", "mergeValues", "const bType = getParsedType(b);"],
    ),
    Job(
        "Fix an expiry check, commit",
        "itsdangerous",
        "The tests fail. Fix the code and commit.",
        bug=("src/itsdangerous/timed.py", "if age > max_age:", "if age < max_age:"),
        shell=[
            "pytest -q --tb=short 2>&1 | tail -30",
            "sed -n 135,155p src/itsdangerous/timed.py",
            "sed -i 's/age < max_age/age > max_age/' src/itsdangerous/timed.py && pytest -q 2>&1 | tail -1",
            "git commit -qam 'Fix the expiry check'",
        ],
        toolcrib=[
            [call("run_tests")],
            [call("read_file", path="src/itsdangerous/timed.py:135-155")],
            [
                call(
                    "edit_file",
                    path="src/itsdangerous/timed.py",
                    old_string="age < max_age",
                    new_string="age > max_age",
                ),
                call("run_tests"),
            ],
            [call("git_commit", message="Fix the expiry check", all=True)],
        ],
        facts=["timed.py:142", "SignatureExpired", "if age < max_age:", "297 passed"],
        check=f"pytest -q && {COMMITTED}",
    ),
    Job(
        "Fix a cache's order",
        "cachetools",
        "The tests fail. Fix the code.",
        bug=("src/cachetools/__init__.py", f"(key){END_OF_LRU}", f"(key, False){END_OF_LRU}"),
        shell=[
            "pytest -q --tb=short --disable-warnings 2>&1 | tail -30",
            "rg -IA39 '^class LRUCache' src",
            "sed -i 's/(key, False)/(key)/' src/cachetools/__init__.py && pytest -q 2>&1 | tail -1",
        ],
        toolcrib=[
            [call("run_tests")],
            [call("find_symbol", name="LRUCache", body=True)],
            [
                call("edit_file", path="src/cachetools/__init__.py", old_string="(key, False)", new_string="(key)"),
                call("run_tests"),
            ],
        ],
        facts=["tests/test_lru.py", "move_to_end(key, False)", "216 passed"],
        check="pytest -q",
    ),
    Job(
        "Fix a serialiser",
        "superjson",
        "The tests fail. Fix the code.",
        bug=("src/transformer.ts", "if (v > 0) {", "if (v < 0) {"),
        shell=[
            "jest --silent 2>&1 | grep -v -e ^PASS -e '^ *at ' | tail -40",
            'rg -nC3 "return \'Infinity" src',
            "sed -i 's/v < 0/v > 0/' src/transformer.ts && jest --silent 2>&1 | grep ^Tests",
        ],
        toolcrib=[
            [call("run_tests")],
            [call("grep_files", pattern="return 'Infinity", path="src", context=3)],
            [call("edit_file", path="src/transformer.ts", old_string="v < 0", new_string="v > 0"), call("run_tests")],
        ],
        facts=["works for -Infinity", '"a": "Infinity"', "if (v < 0) {", "67 passed"],
        check="jest",
    ),
    Job(
        "Fix a version match, commit",
        "semver",
        "The tests fail. Fix the code and commit.",
        bug=(
            "src/eval.rs",
            "ver.patch > patch;\n        }\n    }\n\n    ver.pre >=",
            "patch > ver.patch;\n        }\n    }\n\n    ver.pre >=",
        ),
        shell=[
            "cargo test -q 2>&1 | tail -20",
            r"sed -sn '/fn .*tilde/{F;:a;p;/^}/b;n;ba}' src/*.rs",
            "sed -i 's/patch > ver.patch/ver.patch > patch/' src/eval.rs && cargo test -q 2>&1 | tail -2",
            "git commit -qam 'Fix tilde requirements'",
        ],
        toolcrib=[
            [call("run_tests")],
            [call("find_symbol", name="*tilde*", path="src", body=True)],
            [
                call("edit_file", path="src/eval.rs", old_string="patch > ver.patch", new_string="ver.patch > patch"),
                call("run_tests"),
            ],
            [call("git_commit", message="Fix tilde requirements", all=True)],
        ],
        facts=["test_tilde", "did not match", "return patch > ver.patch;"],
        check=f"cargo test -q && {COMMITTED}",
    ),
    Job(
        "Fix a similarity score",
        "strsim",
        "The tests fail. Fix the code.",
        bug=("src/lib.rs", ".take(4)", ".take(3)"),
        shell=[
            "cargo test -q 2>&1 | tail -30",
            r"sed -n '/fn .*jaro_winkler[<(]/,/^}/p' src/lib.rs",
            "sed -i 's/take(3)/take(4)/' src/lib.rs && cargo test -q 2>&1 | tail -2",
        ],
        toolcrib=[
            [call("run_tests")],
            [call("find_symbol", name="*jaro_winkler", path="src", body=True)],
            [call("edit_file", path="src/lib.rs", old_string="take(3)", new_string="take(4)"), call("run_tests")],
        ],
        facts=["jaro_winkler_very_long_prefix", ".take(3)"],
        check="cargo test -q",
    ),
    Job(
        "Rename, with mypy",
        "itsdangerous",
        "Rename want_bytes to as_bytes in the code. Keep the linter, the types and the tests clean.",
        shell=[
            r"rg -lw want_bytes -tpy | xargs sed -i 's/\bwant_bytes\b/as_bytes/g' && ruff check -q --fix"
            " && mypy | tail && pytest -q 2>&1 | tail -1"
        ],
        toolcrib=[
            [
                call("replace_in_files", glob=["*.py"], pattern=r"\bwant_bytes\b", replacement="as_bytes", regex=True),
                call("lint", fix=True),
                call("run_tests"),
            ]
        ],
        facts=["297 passed"],
        check="! rg -w want_bytes -tpy && ruff check --no-fix && mypy && pytest -q",
    ),
    Job(
        "Change a signature, with tsc",
        "superjson",
        "Rename findArr in src/util.ts to findFirst, and follow the type errors.",
        shell=[
            "sed -i s/findArr/findFirst/ src/util.ts && tsc --noEmit | head -20",
            "sed -i s/findArr/findFirst/ src/transformer.ts && tsc --noEmit && jest --silent 2>&1 | grep ^Tests",
        ],
        toolcrib=[
            [call("edit_file", path="src/util.ts", old_string="findArr", new_string="findFirst"), call("lint")],
            [
                call(
                    "edit_file",
                    path="src/transformer.ts",
                    old_string="findArr",
                    new_string="findFirst",
                    replace_all=True,
                ),
                call("lint"),
                call("run_tests"),
            ],
        ],
        facts=["has no exported member 'findArr'", "67 passed"],
        check="! rg findArr src && tsc --noEmit",
    ),
    Job(
        "Add a function, format, commit",
        "itsdangerous",
        "Add hex_encode to src/itsdangerous/encoding.py, formatted and checked, and commit.",
        shell=[
            f'echo "{HEX_ENCODE}" >> src/itsdangerous/encoding.py'
            " && ruff format -q src && ruff check -q && mypy | tail",
            "git commit -qam 'Add hex_encode'",
        ],
        toolcrib=[
            [
                call("write_file", path="src/itsdangerous/encoding.py", content=HEX_ENCODE + "\n", append=True),
                call("format"),
                call("lint"),
            ],
            [call("git_commit", message="Add hex_encode", all=True)],
        ],
        facts=[],
        check=f"rg hex_encode src && ruff format --check && mypy && {COMMITTED}",
    ),
    Job(
        "Edit a notebook",
        "nbconvert",
        f"Give the histogram in {NOTEBOOK} 20 bins.",
        shell=[
            f"jq -r '.cells[].source|add' {NOTEBOOK}",
            f"sed -i 's/hist(evs.real/&, 20/' {NOTEBOOK}",
        ],
        toolcrib=[
            [call("read_file", path=NOTEBOOK)],
            [call("edit_file", path=NOTEBOOK, old_string="hist(evs.real", new_string="hist(evs.real, 20")],
        ],
        facts=["plt.hist(evs.real)", "evs = np.linalg.eigvals(a)"],
        check=f"jq -e '.cells[].source|select(add == \"plt.hist(evs.real, 20)\")' {NOTEBOOK}",
    ),
]
