"""A fork in a pod against plain `kubectl exec`: `scripts/cluster.sh with python3 bench/pod_forks.py`.

It times the sending of a project of 5,000 files beside `tar`, into the same pod, and then small calls in a running
server beside one `kubectl exec`. The sending is timed between the lines that `fork new` prints.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from forks import make_project
from harness import BINARY, Client, interleave, report

IMAGE = "localhost/work:1"


def time_new_fork(root: Path) -> dict[str, float]:
    """Makes the fork `timed`, and returns the seconds of each stage."""
    moments = {}
    command = [BINARY, "fork", "new", "timed", "--pod", IMAGE]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        for line in process.stderr:
            moments[line.strip()] = time.perf_counter()
    if process.returncode != 0:
        sys.exit("\n".join(moments))
    program, project = moments["Sending toolcrib to the pod"], moments["Sending the project to the pod"]
    return {"toolcrib itself": project - program, "the project": moments["The pod has the project"] - project}


def in_pod(*program: str) -> list[str]:
    """The command that runs a program in the fork's pod."""
    pod = subprocess.check_output(["kubectl", "get", "pods", "-l", "toolcrib/fork=timed", "-o", "name"], text=True)
    return ["kubectl", "exec", "-i", pod.strip(), "-c", "toolcrib", "--", *program]


def time_tar(root: Path) -> float:
    unpack = in_pod("sh", "-c", "mkdir /.toolcrib/peer && tar -xf - -C /.toolcrib/peer")
    began = time.perf_counter()
    with subprocess.Popen(["tar", "-cf", "-", "-C", root, "."], stdout=subprocess.PIPE) as packing:
        subprocess.run(unpack, stdin=packing.stdout, check=True)
    return time.perf_counter() - began


def time_calls(root: Path) -> dict[str, float]:
    client = Client([BINARY, "serve", "--root", str(root), "--fork", "timed", "--profile", "coding"])
    nothing = in_pod("true")
    numbers = itertools.count()
    medians = interleave(
        {
            "kubectl exec": lambda: subprocess.run(nothing, stdin=subprocess.DEVNULL, check=True),
            "read_file": lambda: client.call("read_file", path="p0/m0.py"),
            "write_file": lambda: client.call("write_file", path="p0/new.py", content=f"{next(numbers)}\n"),
            "shell": lambda: client.call("shell", command="true"),
        },
        rounds=50,
    )
    client.close()
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if not os.environ.get("IN_TRIAL_CLUSTER"):
        sys.exit("run this through `scripts/cluster.sh with`")

    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "project"
        make_project(root)
        for number in range(rounds):
            for stage, seconds in time_new_fork(root).items():
                times[stage].append(seconds)
            times["tar"].append(time_tar(root))
            if number == rounds - 1:
                calls = time_calls(root)
            subprocess.run([BINARY, "fork", "drop", "timed", "--force"], cwd=root, check=True, capture_output=True)

    medians = {stage: statistics.median(seconds) for stage, seconds in times.items()}
    report("sending", medians, "the project", "tar")
    report("sending", medians, "toolcrib itself", "tar")
    for tool in ("read_file", "write_file", "shell"):
        report("a small call", calls, tool, "kubectl exec")


if __name__ == "__main__":
    main()
