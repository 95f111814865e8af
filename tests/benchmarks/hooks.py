#!/usr/bin/env python3
"""Our hooks in hard conditions, and what the daemon costs while nothing happens.

    .venv/bin/python tests/benchmarks/hooks.py [--history DIR] [--rules N] [--busy SECONDS]

Hooks are timed as whole processes, in turn with a bare interpreter, and given as a ratio to it.
`python -m tests.benchmarks.latency` times them in usual conditions.
"""

import argparse
import json
import os
import random
import re
import signal
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import bench
import psutil
from bench import MIB, report

from recalletta import config, hook_log, paths
from recalletta.actions import daemon_control
from recalletta.install import command_lines
from recalletta.rules import lifecycle
from recalletta.store import projects, sessions
from recalletta.store.database import Store

BARE = [sys.executable, "-I", "-S", "-c", "pass"]
BUSY = [sys.executable, "-I", "-S", "-c", "import signal; signal.alarm(600)\nwhile True: pass"]
EVENTS = {"Start": "SessionStart", "Prompt": "UserPromptSubmit", "Turn end": "Stop"}


def timed(command: list[str], stdin: str = "") -> tuple[float, bytes]:
    began = time.perf_counter()
    done = subprocess.run(command, input=stdin.encode(), capture_output=True, check=True)
    return time.perf_counter() - began, done.stdout


def git(folder: Path, *arguments: str) -> list[str]:
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0"]
    return ["git", "-C", str(folder), *identity, *arguments]


def repository(name: str, files: int) -> tuple[Path, list[str]]:
    """A checkout that belongs to the project with the most sessions, and that project's titles."""
    folder = Path.home() / name
    for number in range(files):
        (folder / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / str(number // 100) / f"{number}.txt").write_text(str(number))
    time.sleep(1)  # git rereads files that are as new as its index
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        timed(git(folder, *arguments))
    with Store() as store:
        largest = "SELECT project FROM sessions GROUP BY project ORDER BY count(*) DESC"
        project = projects.get(store, store.value(largest))
        here = projects.register_folder(store, projects.inspect_folder(config.load(), str(folder)))
        projects.merge(store, here, project)
        return folder, [
            s.title for s in sessions.list_newest(store, sessions.Scope(project.id), 200)
        ]


def teach(count: int, cwd: Path, titles: list[str]) -> None:
    """Active rules made of the prompts' own words, so that the prompts bear on some of them."""
    words, chance = sorted(set(re.findall(r"[a-z]{4,}", " ".join(titles)))), random.Random(1)
    shapes = ("Always {} the {} before you {} it", "Never put {} or {} in {}", "Use {} for {} {}")
    with Store() as store:
        settings = config.load()
        project = projects.find_for_folder(store, projects.inspect_folder(settings, str(cwd)))
        while store.value("SELECT count(*) FROM rules WHERE status = 'active'") < count:
            text = chance.choice(shapes).format(*chance.sample(words, 3))
            lifecycle.correct(store, settings, text, project.id)


def event(name: str, cwd: Path, prompt: str = "", **more: object) -> str:
    """An event of a new session, which has just written one more line."""
    session = str(uuid.uuid4())
    transcript = Path.home() / "live.jsonl"
    said = {"type": "user", "uuid": session, "sessionId": "live", "cwd": str(cwd)}
    with transcript.open("a") as file:
        print(json.dumps(said | {"message": {"content": "one more turn"}}), file=file)
    fields = {"session_id": session, "transcript_path": str(transcript), "cwd": str(cwd)}
    return json.dumps(fields | {"hook_event_name": name, "prompt": prompt} | more)


def compare(
    name: str, runs: int, payload: Callable[[int], str], target: str, pause: float = 0.25
) -> None:
    bare, ours, spoke = [], [], 0
    for number in range(runs):
        time.sleep(pause)
        bare.append(timed(BARE)[0])
        seconds, output = timed(command_lines.hook_command("claude"), payload(number))
        ours.append(seconds)
        spoke += bool(output)
    median = statistics.median(ours)
    value = f"{median / statistics.median(bare):.2f} ({median * 1000:.0f} ms)"
    report(name, value, f"{target}; injected in {spoke} of {runs}")


def under_load(options: argparse.Namespace, cwd: Path, titles: list[str]) -> None:
    """Three agents take turns beside 8 busy processes and an import, with a daemon that is new."""
    more = Path.home() / "more"
    sized = f"--sessions={min(options.sessions, 1000)}", f"--seed={options.seed + 1}"
    bench.measure(sys.executable, Path(__file__).with_name("make_history.py"), more, *sized)
    daemon_control.stop()
    daemon_control.start(dict(os.environ))
    hook, until = command_lines.hook_command("claude"), time.monotonic() + options.busy

    def take_turns(seed: int) -> list[float]:
        chance, times = random.Random(seed), []
        while time.monotonic() < until:
            session = {"session_id": str(uuid.uuid4())}
            for name in ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"):
                tool = {}
                if name == "PostToolUse":  # an edit, so that the next start must run git
                    (edited := cwd / "0/0.txt").write_text(str(chance.random()))
                    tool = {"tool_input": {"file_path": str(edited)}}
                times.append(
                    timed(hook, event(name, cwd, chance.choice(titles), **session, **tool))[0]
                )
        return times

    before = len(hook_log.read_runs())
    folders = (".claude/projects", ".codex/sessions", ".gemini/tmp")
    importing = ["recalletta", "import", *(more / f for f in folders if (more / f).is_dir())]
    with ExitStack() as stack:
        for command in [*[BUSY] * 8, importing]:
            silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(command, **silent))
            stack.callback(process.kill)
        with ThreadPoolExecutor() as pool:
            times = sorted(each for own in pool.map(take_turns, range(3)) for each in own)
        note = "" if process.poll() is None else "; the import ended early"
    delivered = sum(run[5] == hook_log.OK for run in hook_log.read_runs()[before:])
    report("In time, under load", f"{delivered / len(times):.1%} of {len(times)}", f"99%{note}")
    report("Median and slowest of those", f"{statistics.median(times):.2f}, {times[-1]:.2f} s")
    daemon_control.stop()  # or else it would still be indexing
    bench.measure("recalletta", "import")
    daemon_control.start(dict(os.environ))


@contextmanager
def frozen() -> Iterator[None]:
    os.kill(pid := daemon_control.get_pid(), signal.SIGSTOP)
    yield
    os.kill(pid, signal.SIGCONT)


@contextmanager
def locked() -> Iterator[None]:
    with closing(
        sqlite3.connect(paths.prepare_data_path("store.db"), timeout=30, isolation_level=None)
    ) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def dead() -> Iterator[None]:
    daemon_control.stop()
    yield


def slowest_under_faults(cwd: Path, prompt: str) -> float:
    times = []
    for fault in (frozen, locked, dead):
        for name in (*EVENTS.values(), "PreCompact", "SessionEnd"):
            daemon_control.start(dict(os.environ))
            with fault():
                times.append(
                    timed(command_lines.hook_command("claude"), event(name, cwd, prompt))[0]
                )
    daemon_control.start(dict(os.environ))
    return max(times)


def idle(seconds: float) -> None:
    daemon = psutil.Process(daemon_control.get_pid())
    time.sleep(min(seconds, 10))
    before = sum(daemon.cpu_times()[:4])
    time.sleep(seconds)
    share = (sum(daemon.cpu_times()[:4]) - before) / seconds
    report("Idle daemon, CPU", f"{share:.2%} of a core", "under 0.5%")
    report("Idle daemon, memory", f"{daemon.memory_info().rss / MIB:.0f} MiB", "under 70 MiB")


def main() -> None:
    parser = bench.parser(__doc__, sessions=10_000)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--files", type=int, default=20_000, help="in the large repository")
    parser.add_argument("--idle", type=float, default=120, help="seconds to watch the idle daemon")
    parser.add_argument("--rules", type=int, default=0, help="active rules in the project")
    parser.add_argument("--busy", type=float, default=30, help="seconds of hooks under load")
    options = parser.parse_args()
    with bench.scratch(options):
        bench.measure("recalletta", "import")
        (small, titles), (large, _) = repository("small", 20), repository("large", options.files)
        teach(options.rules, small, titles)
        bench.measure("recalletta", "monitor", "codex", "gemini", "claude")
        try:

            def payload(name: str, number: int) -> str:
                return event(EVENTS[name], small, titles[number % len(titles)])

            if options.busy:
                under_load(options, small, titles)
            if options.rules:
                compare(
                    "Start, with the rules", options.runs, partial(payload, "Start"), "at most 2"
                )
                compare(
                    "Prompt, with the rules", options.runs, partial(payload, "Prompt"), "at most 3"
                )
            runs, pause = options.runs // 4 + 1, min(options.idle, 8)  # the index closes meanwhile
            compare("Prompt after a pause", runs, partial(payload, "Prompt"), "at most 3", pause)
            own = min(timed(git(large, "status", "--porcelain"))[0] for _ in range(5))
            target = f"at most 2, plus git's own {own * 1000:.0f} ms after a change"
            start = EVENTS["Start"]
            compare("Start, large repository", options.runs, lambda _: event(start, large), target)
            idle(options.idle)
            slowest = slowest_under_faults(small, titles[0])
            report("Slowest hook under faults", f"{slowest:.2f} s", "under 2 s")
        finally:
            daemon_control.stop()


if __name__ == "__main__":
    main()
