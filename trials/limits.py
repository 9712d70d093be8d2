"""Tries every limit in docs/reference/limits.md just past its value, through the binary and under a memory cap."""

from __future__ import annotations

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from limit_cases import agents, approval, calls, content, files, forks, growing, programs, serving, web  # noqa: F401
from limit_cases.attempt import CASES, MIB, Attempt, Pace
from limit_cases.table import Row, figures, read_table
from support import REPOSITORY, Fault, options, require, scratch

NOT_LIMITS = {"tools_version", "max_sent_media_bytes"}  # Neither has a default.


def defaults() -> dict[str, float]:
    """The product's own value for each numeric setting and flag."""
    reference = (REPOSITORY / "docs/reference/settings.md").read_text()
    keys = set(re.findall(r"^\| `(\w+)` \| (?:integer|size|number) \|", reference, re.MULTILINE)) - NOT_LIMITS
    with scratch() as workspace:
        shown = dict(re.findall(r"^(\w+) = (\S+)", workspace.run("config").stdout, re.MULTILINE))
        flags = re.findall(r"(--[\w-]+) <.*\[default: (\d+)\]", workspace.run("serve", "--help").stdout)
    require(keys and flags and keys <= shown.keys(), "the product's defaults could not be read")
    units = {"k": " KiB", "m": " MiB", "g": " GiB"}
    values = {key: str(json.loads(shown[key])) for key in keys} | dict(flags)
    return {key: figures(re.sub("[kmg]$", lambda unit: units[unit[0]], text))[0] for key, text in values.items()}


def check_table(rows: list[Row]) -> None:
    names, known = [row.limit for row in rows], defaults()
    require(sorted(names) == sorted(CASES), f"a row and a trial go together: {set(names) ^ set(CASES) or 'a repeat'}")
    settings = {row.setting for row in rows if row.setting}
    require(settings == set(known), f"a limit setting and a row go together: {settings ^ set(known)}")
    for row in rows:
        if row.setting:
            require(row.figures == [known[row.setting]], f"{row.limit}: the default is {known[row.setting]:.0f}")


def attempt(row: Row, short: bool, verbose: bool) -> Attempt | None:
    """None stands for a fault, which has been printed."""
    case = CASES[row.limit]
    try:
        with scratch() as workspace, Attempt(row, case, workspace, short) as tried:
            case.run(tried)
    except Exception as fault:  # One row's fault must not hide the others'.
        print(f"FAULT {row.limit}: {fault if isinstance(fault, Fault) else repr(fault)}\n", end="", flush=True)
        return None
    said = "".join(f"        {text}\n" for text in tried.said) if verbose else ""
    print(f"{tried.seconds:6.2f} s {tried.peak // MIB:5} MiB  {row.limit}\n{said}", end="", flush=True)
    return tried


def main() -> int:
    parser = options(__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="try only the limits whose names match")
    parser.add_argument("--verbose", action="store_true", help="print each refusal")
    args = parser.parse_args()
    rows = read_table()
    check_table(rows)
    chosen = [row for row in rows if re.search(args.only, row.limit)]
    chosen = [row for row in chosen if not (args.short and CASES[row.limit].long_only)]
    require(chosen, "no limit matches")
    print("The server's processor time past each limit, and its peak memory at or past it:", flush=True)
    with ThreadPoolExecutor(2) as working, ThreadPoolExecutor(len(rows)) as waiting:
        pools = [waiting if CASES[row.limit].pace is Pace.WAITS and not args.short else working for row in chosen]
        begun = [pool.submit(attempt, row, args.short, args.verbose) for pool, row in zip(pools, chosen)]
    passed = [tried for tried in (future.result() for future in begun) if tried]
    print(f"{len(passed)} of {len(chosen)} limits held; the table has {len(rows)}")
    quick = [tried for tried in passed if tried.case.pace is not Pace.SPENDS]
    if quick:
        slowest, largest = max(quick, key=lambda tried: tried.seconds), max(passed, key=lambda tried: tried.peak)
        print(f"slowest refusal: {slowest.seconds:.2f} s of processor time ({slowest.row.limit})")
        print(f"peak memory: {largest.peak // MIB} MiB ({largest.row.limit})")
    return int(len(passed) < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
