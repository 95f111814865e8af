"""One very long transcript, and other input at its usual size and at ten times that.

.venv/bin/python -m tests.benchmarks.large [--megabytes N] [--scales N...]
"""

import argparse
import json
import os
import random
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.kb import entries
from recalletta.rules import lifecycle
from recalletta.store.database import Store
from tests.benchmarks import bench
from tests.benchmarks.bench import MIB, report
from tests.support.transcripts import Claude

chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghiklmnoprstu", k=3 + n % 7)) for n in range(20_000)]


def words(count):
    return " ".join(WORDS[int(len(WORDS) ** chance.random()) - 1] for _ in range(count))


def transcript(size):
    made = Claude(Path.home(), Path.home()).turn(words(30))
    lines = [f"src/{words(1)}.py:{number}: {words(10)}" for number in range(50_000)]
    while made.path.stat().st_size < size:
        made.prompt(words(30))
        for _ in range(5):
            made.shell(f"grep -rn {words(1)}", "\n".join(chance.choices(lines, k=100)))
        made.reply(words(120))
    return made.turn("What became of the zeppelin?")


def hook(event, session, prompt=""):
    payload = {"session_id": session.id, "transcript_path": str(session.path), "cwd": session.cwd}
    stdin = json.dumps(payload | {"hook_event_name": event, "prompt": prompt}).encode()
    subprocess.run(["recalletta-hook", "claude"], input=stdin, capture_output=True, check=True)


def rest(daemon):
    """Wait until it has been idle for two seconds, and return the CPU time that it has used."""
    while daemon.cpu_percent(2) > 1:
        pass
    return sum(daemon.cpu_times()[:2])


@contextmanager
def through(daemon, name):
    """Report what a hook costs, with all that the daemon does about it."""
    before = rest(daemon) + sum(os.times()[2:4])
    began = time.perf_counter()
    yield
    seconds = time.perf_counter() - began
    cpu_seconds = rest(daemon) + sum(os.times()[2:4]) - before
    report(
        name, f"{seconds:.2f} s, {cpu_seconds:.2f} CPU s, {daemon.memory_info().rss / MIB:.0f} MiB"
    )


def command(name, *arguments):
    cost = bench.measure("recalletta", *arguments)
    figures = f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {cost.peak_bytes / MIB:.0f} MiB"
    report(name, figures)
    return cost.output


def long_transcript(megabytes):
    session = transcript(megabytes * 10**6)
    command(f"Import {megabytes} MB", "import", session.path)
    report("Store and index", f"{bench.size(Path.home() / 'data') / 10**6:.0f} MB")
    assert session.id in command("Search", "search", "zeppelin", "--json")
    bench.measure("recalletta", "monitor", "claude")
    try:
        status = json.loads(bench.measure("recalletta", "status", "--json").output)
        daemon = psutil.Process(status["daemon"]["pid"])
        with through(daemon, "Start hook"):
            hook("SessionStart", session)
        for size in (100, 10_000, 100_000):
            with through(daemon, f"Prompt hook, {size:,} bytes"):
                hook("UserPromptSubmit", session, words(size // 4)[:size])
        with through(daemon, "Append a turn"):
            hook("Stop", session.turn("And the gondola?"))
        assert session.id in command("Search for it", "search", "gondola", "--json")
    finally:
        daemon_control.stop()
    command("Show", "show", session.id)
    command("Show --json", "show", session.id, "--json")


def other_input(scale):
    home = Path.home()
    os.environ["RECALLETTA_DATA_DIR"] = str(home / f"data{scale}")
    bench.measure("recalletta", "import", transcript(scale * 2 * 10**6).path)
    command(f"Export {2 * scale} MB", "export", "-o", "export.jsonl")
    os.environ["RECALLETTA_DATA_DIR"] = str(home / f"restored{scale}")
    command("Import it", "import", "export.jsonl")

    os.environ["CLAUDE_CONFIG_DIR"] = str(folder := home / f"claude{scale}")
    folder.mkdir()
    history = {
        f"/work/{n}": {"history": [words(14) for _ in range(100)]} for n in range(scale * 100)
    }
    (folder / ".claude.json").write_text(json.dumps({"projects": history}, indent=2))
    command(f"Init, {scale} MB of settings", "init", "--dry-run")

    (home / "entry.md").write_text(words(scale * 1400)[: entries.MAX_CHARACTERS])
    command(f"Add a {10 * scale} kB entry", "kb", "add", "long", "--global", "--file=entry.md")
    (notes := home / f"notes{scale}").mkdir()
    for number in range(100 * scale):
        (notes / f"{number}.md").write_text(words(300))
    command(f"Import {100 * scale:,} entries", "kb", "import", notes, "--global")
    with Store() as store:
        for _ in range(100 * scale):
            lifecycle.correct(
                store, config.load(), f"Always use {' '.join(chance.sample(WORDS, 4))}", None
            )
    command(f"Rule {100 * scale + 1:,}", "correct", "Never push to main", "--global")
    command("Start with both", "start", words(12))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--scales", type=int, nargs="*", default=[1, 10])
    asked = parser.parse_args()
    with bench.scratch(argparse.Namespace(history=None, sessions=1, seed=1)):
        os.chdir(Path.home())
        if asked.megabytes:
            long_transcript(asked.megabytes)
        for scale in asked.scales:
            other_input(scale)


if __name__ == "__main__":
    main()
