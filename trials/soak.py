"""Sends 100,000 mixed, overlapping calls through one server, cancels some, and requires that what it holds levels off.

Each bounded store is filled first. The run then has five equal parts, and the gauges are read five times in each, with
no call running. The first part warms up. A gauge has levelled off if its median in the last part is at most its slack
above its median in the second. Reloads stop after the third part, because a reload frees what the old settings leaked.
"""

from __future__ import annotations

import json
import random
import resource
import signal
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import soak_gauges
import soak_mix
import soak_scene
from soak_clients import Transport, connect
from soak_gauges import SLACK, eventually
from soak_mix import Lane
from support import Fault, Workspace, options, require, scratch

LANES = 8
PARTS = 5
PARTS_WITH_RELOADS = 3
SAMPLES_PER_PART = 5
CALLS_PER_RELOAD = 500


def reload(transport: Transport, workspace: Workspace, lane: Lane) -> None:
    """Every other one replaces the mounted server, which otherwise holds on to the settings that started it."""
    lane.counts["reloads"] += 1
    soak_scene.configure(workspace, generation=lane.counts["reloads"] // 2)
    log = workspace.base / "stderr"
    before = log.read_text().count("reloaded")
    transport.process.send_signal(signal.SIGHUP)
    eventually("the server reloads", lambda: log.read_text().count("reloaded") > before)


def drive(
    transport: Transport, workspace: Workspace, filler: Lane, lanes: list[Lane], calls: int
) -> list[dict[str, int]]:
    def work(lane: Lane, until: int, reloads: bool) -> None:
        while lane.counts["calls"] < until:
            due = lane.counts["calls"] * LANES // min(CALLS_PER_RELOAD, calls // 25)
            if reloads and lane is lanes[0] and lane.counts["reloads"] < due:
                reload(transport, workspace, lane)
            lane.act()

    samples: list[dict[str, int]] = []
    total = PARTS * SAMPLES_PER_PART
    print(f"{'calls':>7}", *SLACK, sep="  ")
    with ThreadPoolExecutor(LANES) as pool:
        for number in range(total):
            until, reloads = -(-calls * (number + 1) // (total * LANES)), number < PARTS_WITH_RELOADS * SAMPLES_PER_PART
            for running in [pool.submit(work, lane, until, reloads) for lane in lanes]:
                running.result()
            if lanes[0].counts["reloads"] % 2:
                reload(transport, workspace, lanes[0])
            soak_mix.come_to_rest(filler)
            samples.append(soak_gauges.read_at_rest(transport.process.pid, workspace))
            figures = (f"{samples[-1][name]:>{len(name)}}" for name in SLACK)
            print(f"{sum(lane.counts['calls'] for lane in lanes):>7}", *figures, sep="  ", flush=True)
    return samples


def rising(samples: list[dict[str, int]]) -> list[str]:
    """The gauges that break the rule."""
    faults = []
    for name, slack in SLACK.items():
        readings = [sample[name] for sample in samples]
        early = statistics.median(readings[SAMPLES_PER_PART : 2 * SAMPLES_PER_PART])
        late = statistics.median(readings[-SAMPLES_PER_PART:])
        print(f"{name}: {early} in the second part, {late} in the last (slack {slack})")
        if late > early + slack:
            faults.append(name)
    return faults


def check_records(workspace: Workspace, counts: Counter[str]) -> None:
    """The audit log also has the outcomes of the calls whose replies nobody waited for."""
    with (workspace.base / "audit.jsonl").open() as lines:
        outcomes = Counter(json.loads(line)["outcome"] for line in lines)
    said = (workspace.base / "stderr").read_text()
    print(f"{counts['calls']} calls, {counts['cancellations']} cancellations, {counts['reloads']} reloads")
    print("outcomes, with those of the filling and of subagents:", dict(outcomes.most_common()))
    require(not outcomes["internal"] and "panicked" not in said, f"a call crashed: {said[-2000:]}")
    require(counts["reloads"], "the settings were never reloaded")
    require(outcomes["cancelled"], "no cancellation reached a running call")


def soak(workspace: Workspace, calls: int, seed: int, http: bool, remote: bool) -> None:
    with soak_scene.staged(workspace, remote) as site, connect(workspace, http) as transport:
        pid = transport.process.pid
        dice = [random.Random(f"{seed} {number}") for number in range(LANES + 1)]
        filler, *lanes = (Lane(number, transport.client(rng), rng, site) for number, rng in enumerate(dice))
        soak_mix.fill(filler)
        samples = drive(transport, workspace, filler, lanes, calls)
        faults = rising(samples)
        require(not faults, f"these did not level off: {', '.join(faults)}")
        eventually("idle threads end", lambda: soak_gauges.threads(pid) <= soak_gauges.IDLE_THREADS)
        print(f"idle threads: {soak_gauges.threads(pid)}; peak memory: {soak_gauges.status(pid, 'VmHWM')} KiB")
        # This, the warm workers and the mounted server are running when the server ends.
        filler.ask("process_start", command="sleep 600")
    require(transport.process.returncode == 0, f"the server exited with {transport.process.returncode}")
    eventually("nothing is left", lambda: not soak_gauges.family() and not soak_gauges.temporary_files(workspace))
    check_records(workspace, sum((lane.counts for lane in lanes), Counter()))


def main() -> int:
    parser = options(__doc__)
    parser.add_argument("--calls", type=int, help="100,000 by default, and 2,500 with --short")
    parser.add_argument("--http", action="store_true", help="over HTTP, with sessions that come and go")
    parser.add_argument("--remote", action="store_true", help="with the workspace behind `toolcrib backend`")
    arguments = parser.parse_args()
    if arguments.short:
        # The threads' heaps and caches are still filling when so short a run ends.
        SLACK["memory_kib"] *= 6
    soak_gauges.adopt_orphans()
    began = time.monotonic()
    with scratch() as workspace:
        try:
            calls = arguments.calls or (2_500 if arguments.short else 100_000)
            soak(workspace, calls, arguments.seed, arguments.http, arguments.remote)
        except Fault as fault:
            print(f"FAULT: {fault}\nprocesses: {soak_gauges.family()}\nfiles: {soak_gauges.temporary_files(workspace)}")
            return 1
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = (
        f"{time.monotonic() - began:.0f} s, and {used.ru_utime + used.ru_stime:.0f} s of the server's processor time"
    )
    print(f"Everything levelled off, and nothing was left. It took {seconds}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
