"""What the benchmarks share: a generated history, a scratch HOME and a process's cost."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 2**20
BIN = Path(sys.executable).parent

_GENERATOR = Path(__file__).with_name("make_history.py")
_AGENT_FOLDERS = {
    "CODEX_HOME": ".codex",
    "CLAUDE_CONFIG_DIR": ".claude",
    "GEMINI_CLI_HOME": "",
}
# A child's peak memory starts at its parent's, so a bare interpreter stands in between.
_METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - began
print("", seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # children included
    peak_bytes: int  # of the largest single process
    output: str


@dataclass(frozen=True)
class History:
    folder: Path
    sessions: list[dict[str, Any]]  # as in the generator's manifest

    @property
    def bytes(self) -> int:
        return sum(session["bytes"] for session in self.sessions)


def parser(description: str | None, sessions: int) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument("--sessions", type=int, default=sessions, metavar="N")
    made.add_argument("--seed", type=int, default=1, metavar="S")
    made.add_argument(
        "--history",
        type=lambda text: Path(text).resolve(),
        metavar="DIR",
        help="generate the history here, or use the one that is here; it is only read",
    )
    return made


@contextmanager
def scratch(options: argparse.Namespace) -> Iterator[History]:
    """Give this process a cleared environment and an empty HOME, whose agents have a history."""
    inherited = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="recalletta-bench-") as name:
        home = Path(name).resolve() / "home"
        home.mkdir()
        folder = options.history or home.with_name("history")
        os.environ.clear()
        os.environ.update(
            {variable: str(folder / below) for variable, below in _AGENT_FOLDERS.items()},
            HOME=str(home),
            PATH=os.pathsep.join([str(BIN), inherited.get("PATH", os.defpath)]),
            LANG="C.UTF-8",
            GIT_CONFIG_NOSYSTEM="1",
            PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
            RECALLETTA_DATA_DIR=str(home / "data"),
        )
        try:
            yield _history(folder, options.sessions, options.seed)
        finally:
            os.environ.clear()
            os.environ.update(inherited)


def measure(*command: str | Path) -> Cost:
    """Run a command in HOME, as a whole process."""
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _METER, *command],
        cwd=Path.home(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    seconds, cpu_seconds, peak = done.stderr.split()[-3:]
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(float(seconds), float(cpu_seconds), int(peak) * unit, done.stdout)


def size(*paths: Path) -> int:
    """The bytes in these files, and in all files below these folders."""
    files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files)


def report(name: str, value: str, target: str = "") -> None:
    print(f"{name:<28}{value:<24}{target and f'target: {target}'}".rstrip(), flush=True)


def _history(folder: Path, sessions: int, seed: int) -> History:
    path = folder / "manifest.json"
    if not path.exists():
        print(f"Generating {sessions:,} sessions in {folder}", file=sys.stderr)
        measure(sys.executable, _GENERATOR, folder, f"--sessions={sessions}", f"--seed={seed}")
    manifest = json.loads(path.read_text())
    if (found := (len(manifest["sessions"]), manifest["seed"])) != (sessions, seed):
        sys.exit("{} holds the history for --sessions {} --seed {}.".format(folder, *found))
    return History(folder, manifest["sessions"])
