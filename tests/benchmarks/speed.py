#!/usr/bin/env python3
"""Import and search beside agentsview, on the same histories in the same run.

    python3 -m venv /tmp/peer && /tmp/peer/bin/pip install agentsview==0.46.1
    .venv/bin/python tests/benchmarks/speed.py --peer /tmp/peer/bin/agentsview [--history DIR]

With --peer the whole run goes under isolate.sh, with no network; without, only our own figures
are printed. Our monitor runs during every import, and its CPU time counts as the import's. The
peer cannot search without its daemon, which is started for the searches and left to settle.
"""

import argparse
import json
import os
import statistics
import sys
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import bench
import psutil
from bench import MIB, Cost, report

from recalletta.actions import daemon_control
from recalletta.search import engine
from recalletta.search.index import Index
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

REPEATS = 3
PATIENCE = 120  # seconds; a search that takes longer is cut off, and counts as this
ISOLATE = Path(__file__).parents[1] / "agents/real/isolate.sh"


@dataclass
class Figures:
    import_cpu: float
    import_seconds: float
    import_peak: int
    unchanged_seconds: float
    search_seconds: float


def daemon_cpu(pid: int | None = None) -> float:
    """The CPU time of a daemon, by default ours, once it has nothing more to do."""
    daemon, before = psutil.Process(pid or daemon_control.get_pid()), -1.0
    while (now := sum(daemon.cpu_times()[:4])) - before > 0.02:
        before = now
        time.sleep(1)
    return now


def searched(history: bench.History, search) -> float:
    """The median time of a search for a word that only one session's tool output holds."""
    step, times = max(1, len(history.sessions) // REPEATS), []
    for session in history.sessions[::step][:REPEATS]:
        cost = search(session["tool_word"])
        if cost.seconds >= PATIENCE:
            return PATIENCE
        assert session["session_id"] in cost.output, f"{session['tool_word']} was not found"
        times.append(cost.seconds)
    return statistics.median(times)


def ours(history: bench.History) -> Figures:
    before = daemon_cpu()
    first = bench.measure("recalletta", "import")
    cpu = first.cpu_seconds + daemon_cpu() - before
    again = statistics.median(bench.measure("recalletta", "import").seconds for _ in range(REPEATS))
    search = searched(history, lambda word: bench.measure("recalletta", "search", word, "--json"))
    return Figures(cpu, first.seconds, first.peak_bytes, again, search)


def theirs(history: bench.History, program: Path) -> Figures:
    os.environ.update(
        DO_NOT_TRACK="1",
        AGENTSVIEW_DISABLE_UPDATE_CHECK="1",
        AGENTSVIEW_NO_DAEMON="1",
        CLAUDE_PROJECTS_DIR=str(history.folder / ".claude/projects"),
        CODEX_SESSIONS_DIR=str(history.folder / ".codex/sessions"),
        GEMINI_DIR=str(history.folder / ".gemini"),
    )

    def run(*arguments: str) -> Cost:
        return bench.measure(program, *arguments)

    first = run("sync")
    again = statistics.median(run("sync").seconds for _ in range(REPEATS))
    everything = ("--include-one-shot", "--include-automated", "--include-children", "--json")
    run("daemon", "start")
    daemon_cpu(next(p.pid for p in psutil.process_iter() if p.name() == program.name))

    def searching(word: str) -> Cost:
        limited = f'timeout {PATIENCE} "$@" || test $? = 124'
        return bench.measure(
            "sh", "-c", limited, "-", program, "session", "search", word, *everything
        )

    search = searched(history, searching)
    run("daemon", "stop")
    return Figures(first.cpu_seconds, first.seconds, first.peak_bytes, again, search)


def appended(lines: int, appends: int) -> tuple[float, float]:
    """The longest wait until a line added to a transcript this long is found, and its CPU cost."""
    session = str(uuid.uuid4())
    path = Path.home() / f".claude-live/projects/live/{session}.jsonl"

    def write(texts: list[str]) -> None:
        head = {"type": "assistant", "sessionId": session, "cwd": str(Path.home())}
        with path.open("a") as file:
            for text in texts:
                record = head | {"uuid": str(uuid.uuid4()), "message": {"content": text}}
                print(json.dumps(record), file=file)

    write([f"Step {number} of the work is done. " * 30 for number in range(lines)])
    time.sleep(1)
    before, waits, index = daemon_cpu(), [], Index()
    with Store() as store:
        for _ in range(appends):
            write([word := f"w{uuid.uuid4().hex}"])
            began = time.perf_counter()
            while not engine.search(store, index, word, Scope(), 1):
                time.sleep(0.02)
            waits.append(time.perf_counter() - began)
            time.sleep(1.2)
    return max(waits), (daemon_cpu() - before) / appends


def measured(
    options: argparse.Namespace, sessions: int, *, live: bool
) -> tuple[Figures, Figures | None]:
    folder = options.history and options.history / str(sessions)
    with bench.scratch(argparse.Namespace(sessions=sessions, seed=1, history=folder)) as history:
        (Path.home() / ".claude-live/projects/live").mkdir(parents=True)
        bench.measure("recalletta", "monitor", "codex", "gemini", "claude")
        try:
            mine = ours(history)
            for lines in (sessions // 100 + 1, sessions * 5) if live else ():
                wait, cpu = appended(lines, options.appends)
                value = f"{wait:.2f} s, {cpu * 1000:.0f} ms CPU"
                report(f"Line {lines + 1:,} searchable", value, "within 1 s, at the same cost")
        finally:
            daemon_control.stop()
        return mine, options.peer and theirs(history, options.peer)


def compare(name: str, field: str, mine: Figures, peer: Figures | None, target: str) -> None:
    value = getattr(mine, field)
    beside = f" / {getattr(peer, field):.2f} = {value / getattr(peer, field):.2f}" if peer else " s"
    report(name, f"{value:.2f}{beside}", f"at most {target} of agentsview's" if target else "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", type=lambda text: Path(text).absolute(), help="agentsview")
    parser.add_argument("--sessions", type=int, default=1000, help="in the smaller history")
    parser.add_argument("--history", type=lambda text: Path(text).resolve(), help="keep them here")
    parser.add_argument("--appends", type=int, default=9, help="lines to add to a live transcript")
    parser.add_argument("--small-only", action="store_true", help="skip the larger history")
    options = parser.parse_args()
    if options.peer and os.getppid() != 1:
        os.execv(ISOLATE, [ISOLATE, sys.executable, *sys.argv])
    few, many = options.sessions, options.sessions * 10

    small, peer = measured(options, few, live=False)
    compare(f"Import CPU, {few:,}", "import_cpu", small, peer, "0.5")
    compare(f"Import wall, {few:,}", "import_seconds", small, peer, "0.33")
    compare(f"Search, {few:,}", "search_seconds", small, peer, "")
    if options.small_only:
        return
    large, peer = measured(options, many, live=True)
    compare(f"Import CPU, {many:,}", "import_cpu", large, peer, "")
    report(f"  over ours for {few:,}", f"{large.import_cpu / small.import_cpu:.1f}", "at most 12")
    report("  largest process", f"{large.import_peak / MIB:.0f} MiB", "under 300 MiB")
    compare("Import, nothing changed", "unchanged_seconds", large, peer, "0.5")
    compare("Search, whole process", "search_seconds", large, peer, "0.2")


if __name__ == "__main__":
    main()
