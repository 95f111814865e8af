"""Takes times beside a bare interpreter's, and prints them against their targets."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

BIN = Path(sys.executable).parent
BARE = (sys.executable, "-I", "-S", "-c", "pass")
_UNTARGETED = 40  # where something without a target is sorted, as if that were its target

Target = tuple[float, float]  # on a usual history, and on 10,000 sessions


def run(*command: object, stdin: str = "", **options: object) -> str:
    """Run a program and return its output. Raise RuntimeError if it fails."""
    words = [*map(str, command)]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout


class Timer:
    """Collects times by name. The first of each name is kept apart, since it loads code."""

    def __init__(self, only: str, is_large: bool) -> None:
        self.failures: dict[str, str] = {}
        self._only, self._is_large = only, is_large
        self._times: dict[str, list[float]] = defaultdict(list)
        self._targets: dict[str, float | None] = {}
        self._bare: list[float] = []

    def wants(self, name: str) -> bool:
        return self._only in name

    def take(self, name: str, action: Callable[[], object], target: Target | None = None) -> object:
        """Time an action and return its result, or None if it fails."""
        self._bare.append(_time(lambda: run(*BARE))[0])
        try:
            seconds, result = _time(action)
        except RuntimeError as error:
            self.failures[name] = str(error)
            return None
        self.add(name, seconds, target)
        return result

    def add(self, name: str, seconds: float, target: Target | None = None) -> None:
        self._times[name].append(seconds)
        self._targets[name] = target and target[self._is_large]

    def print(self) -> None:
        """Print a line for each name, by how far it is from its target."""
        bare = median(self._bare)
        usual = {name: median(times[1:] or times) for name, times in self._times.items()}
        print(f"A bare interpreter takes {bare * 1000:.1f} ms.")
        print(f"{'':<44}{'Ratio':>7}{'Target':>7}{'ms':>7}{'Worst':>7}{'First':>7}")
        for name in sorted(usual, key=lambda n: -usual[n] / (self._targets[n] or _UNTARGETED)):
            times = self._times[name]
            ms = (f"{1000 * t:>7.0f}" for t in (usual[name], max(times[1:] or times), times[0]))
            if self.wants(name):
                target = self._targets[name] or ""
                print(f"{name:<44}{usual[name] / bare:>7.1f}{target:>7}", *ms, sep="")
        for name, error in self.failures.items():
            print(f"Failed: {name}: {error}")


def _time(action: Callable[[], object]) -> tuple[float, object]:
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result
