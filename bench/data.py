"""Queries on JSON against jq, and csv_read's time and memory as a file grows.

Run `python bench/data.py [json|csv]` after `cargo build --profile tuned`. It needs jq and 1 GB of temporary space.
"""

from __future__ import annotations

import csv
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import interleave, report, toolcrib

MB = 1_000_000


def write_json(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.write('{"items": [\n')
        written = number = 0
        while written < size:
            item = {
                "id": number,
                "name": f"item number {number}",
                "price": number % 1000 + 0.25,
                "tags": ["red", "large"],
                "owner": {"email": f"user{number % 977}@example.com", "active": number % 3 == 0},
            }
            written += file.write((",\n" if number else "") + json.dumps(item))
            number += 1
        file.write("\n]}\n")


def jq(query: str, path: Path) -> str:
    return subprocess.run(["jq", "-c", query, path], check=True, capture_output=True, text=True).stdout.strip()


def query_json(root: Path) -> None:
    path = root / "big.json"
    write_json(path, 100 * MB)
    for query in (".items[-1].owner.email", ".items | map(select(.owner.active)) | length"):
        with toolcrib(root) as client:
            ours = partial(client.call, "json_query", path=path.name, query=query)
            theirs = partial(jq, query, path)
            assert ours() == theirs()
            report(f"100 MB, {query}", interleave({"toolcrib": ours, "jq": theirs}, 3), "toolcrib", "jq")
            print(f"  the server's peak memory: {client.memory_mib():.0f} MiB")
    path.unlink()


def count_with_python(path: Path) -> int:
    with path.open(newline="", encoding="utf-8") as file:
        return sum(1 for _ in csv.reader(file)) - 1


def read_csv(root: Path) -> None:
    path = root / "big.csv"
    path.write_text("id,name,note,amount,day\n")
    block = "".join(f'{n:07},Zoë {n},"a note, with a comma",{n % 997}.50,2024-01-15\n' for n in range(10_000)).encode()
    rows = 0
    for size in (125 * MB, 250 * MB, 500 * MB, 1000 * MB):
        with path.open("ab") as file:
            while file.tell() < size:
                file.write(block)
                rows += 10_000
        with toolcrib(root) as client:
            last_row = partial(client.call, "csv_read", path=path.name, offset=rows - 1)
            began = time.perf_counter()
            text = last_row()
            seconds = time.perf_counter() - began
            assert text.startswith(f"{rows} rows") and '"id":"0009999"' in text
            rate = size / MB / seconds
            print(f"{size // MB} MB: {seconds:.2f} s, {rate:.0f} MB/s, peak memory {client.memory_mib():.1f} MiB")
            if size == 125 * MB:
                medians = interleave({"toolcrib": last_row, "Python's csv": partial(count_with_python, path)}, 3)
                report("  125 MB, every row parsed", medians, "toolcrib", "Python's csv")


def main() -> None:
    for name, benchmark in {"json": query_json, "csv": read_csv}.items():
        if sys.argv[1:] in ([], [name]):
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))


if __name__ == "__main__":
    main()
