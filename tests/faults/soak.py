"""The soak: steady light work for one daemon and one service, which must not grow.

They get a turn every second, with hooks, searches, MCP relays and sync. After a warm-up of a fifth,
the last third of the run is compared with the first. Median memory may grow by 5%, descriptors by 2
and threads by 1, and the write-ahead log must stay under 18 MiB. The campaign's checks follow.
"""

import argparse
import random
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median

import psutil

from tests.faults import audit
from tests.faults.rig import Rig, isolated_folder
from tests.faults.settling import settle
from tests.faults.workload import AGENTS, Workload, marker
from tests.mcp.agent import Agent

_MIB = 2**20
_WARM_UP = 0.2  # of the run
_WAL_MIB = 16  # a WAL grows to this before SQLite starts it over
# How a third's samples are summed up, and the most that the last third may have, given the first.
_MEASURES = {
    "memory, MiB": (median, lambda first: first * 1.05),
    "descriptors": (median, lambda first: first + 2),
    "threads": (median, lambda first: first + 1),
    "children": (median, lambda first: first),
    "WAL, MiB": (max, lambda _: _WAL_MIB + 2),
}


def sample(process, database):
    wal = 0
    with suppress(FileNotFoundError):
        wal = Path(f"{database}-wal").stat().st_size
    counts = process.num_fds(), process.num_threads(), len(process.children(recursive=True))
    values = process.memory_info().rss / _MIB, *counts, wal / _MIB
    return dict(zip(_MEASURES, values, strict=True))


def judge(samples):
    """Yields each measure, its figure in the first and last third, and whether it is flat."""
    warm = samples[round(len(samples) * _WARM_UP) :]
    third = max(1, len(warm) // 3)
    for name, (sum_up, most) in _MEASURES.items():
        first, last = (sum_up(s[name] for s in part) for part in (warm[:third], warm[-third:]))
        yield name, first, last, last <= most(first)


def work(rig, workload, chance, is_over):
    """A turn every second, with its hooks every other; less often a relay, a search and a sync."""
    for tick in count():
        if is_over.wait(1):
            return
        session = workload.grow(chance, "watched")
        query = f"{marker(chance.choice(session.messages)[1])} cache timeout"
        for kind in () if tick % 2 else (chance.choice(["start", "prompt", "prompt"]), "turn-end"):
            stdin = workload.payload(chance, session, kind)
            rig.spawn("recalletta-hook", session.transcript.agent, stdin=stdin).wait()
        if tick % 5 == 0:
            with Agent(rig.machine, cwd=session.transcript.cwd) as agent:
                agent.greet().search(query)
            rig.client.post("/v1/sessions/search", json={"query": query}).raise_for_status()
        if tick % 15 == 0:
            rig.run("search", query)
        if tick % 30 == 0:
            rig.run("sync", code=None)  # more may be queued by the time that it ends


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patch", action="append", default=[], help="a module in patches/")
    options = parser.parse_args()
    with Rig(isolated_folder("tests.faults.soak"), options.patch) as rig:
        rig.connect()
        rig.run("monitor", *AGENTS)
        workload, chance = Workload(rig), random.Random(options.seed)
        watched = {  # if either of them ends, sampling it fails
            "daemon": (rig.daemon(), rig.machine.data / "store.db"),
            "service": (psutil.Process(rig.service.pid), rig.service.database),
        }
        samples, is_over = defaultdict(list), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work, rig, workload, chance, is_over)
            try:
                deadline = time.monotonic() + options.minutes * 60
                while time.monotonic() < deadline and not working.done():
                    time.sleep(0.7)  # out of step with the work
                    for name, subject in watched.items():
                        samples[name].append(sample(*subject))
            finally:
                is_over.set()
            working.result()
        found = []
        print(f"{'':<22}{'first third':>12}{'last third':>12}")
        for name, (process, _) in watched.items():
            for measure, first, last, is_flat in judge(samples[name]):
                print(f"{name:<9}{measure:<13}{first:>12.1f}{last:>12.1f}")
                found += [f"not flat: the {name}'s {measure}"] * (not is_flat)
            print(f"{name:<9}{sum(process.cpu_times()[:2]) / options.minutes / 60:.1%} of a core")
        found += settle(rig, workload, chance)
        found += audit.everything(rig, workload.sessions)
        print(f"{sum(len(s.messages) for s in workload.sessions):,} messages", *found, sep="\n")
    print("FAILED" if found else "All flat. None lost, none doubled, no secret written.")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
