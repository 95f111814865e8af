"""Times every command, hook, MCP tool and dashboard route on a history, and prints the worst first.

    python -m tests.benchmarks.latency HOME [--data DIR] [--rounds 7] [--seed 1] [--only TEXT]

HOME holds the agents' transcripts and the repositories that they name, and is only read. It is
imported into a scratch home, unless DIR is a data folder to copy that has it already. Each round
draws a session, and takes its inputs from that. Commands and hooks are whole processes, and hooks
are started as `install-hooks` wrote them, less the shell. Figures are medians, as multiples of
`python -I -S -c pass` in the same run. Use an installed wheel.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import psutil

from recalletta.actions import daemon_control
from tests.benchmarks.latency import commands, hooks, routes, tools
from tests.benchmarks.latency.inputs import draw_inputs
from tests.benchmarks.latency.timer import BIN, Timer, run

_FOLDERS = (".claude/projects", ".codex/sessions", ".gemini/tmp")


def prepare(source: Path, data: Path | None, home: Path) -> None:
    """Make a scratch home with the history and Claude Code's hooks, and clear the environment."""
    (home / ".claude").mkdir(parents=True)
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=f"{BIN}:{os.defpath}", LANG="C.UTF-8")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    if data:
        shutil.copytree(
            data, home / ".local/share/recalletta", ignore=shutil.ignore_patterns("run")
        )
    else:
        run("recalletta", "import", *(source / f for f in _FOLDERS if (source / f).is_dir()))
    run("recalletta", "install-hooks", "--yes")
    run("recalletta", "daemon", "start")


def main() -> None:
    """Run the rounds, and print the table and the daemon's memory."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("home", type=Path)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="TEXT", help="time what has this in its name")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rcl-") as scratch:
        prepare(options.home.resolve(), options.data, Path(scratch, "home"))
        try:
            rounds, count = draw_inputs(random.Random(options.seed), options.rounds + 1)
            timer = Timer(options.only, is_large=count > 3000)
            for part in (hooks, commands, tools, routes):
                part.measure(timer, rounds)
            commands.measure_forget(timer, rounds)
            timer.print()
            daemon = psutil.Process(daemon_control.get_pid())
            for name, process in [
                ("Daemon", daemon),
                *(("Its child", c) for c in daemon.children()),
            ]:
                print(f"{name}, after all that: {process.memory_info().rss >> 20} MiB")
        finally:
            daemon_control.stop()
    sys.exit(bool(timer.failures))


main()
