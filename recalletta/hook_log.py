"""The log of hook runs, one line each. The hook writes it itself, with no daemon or store.

It holds times, counts and kinds of fault, and never a word of a conversation.
"""

import os
import time

from recalletta import paths

_FILE = "hooks.log"
_TOOL_FILE = "tool-hooks.log"  # apart, since so many runs would push the others out
_ROTATE_BYTES = 2**19
_RECENT_RUNS = 20

TOOL_EVENT = "tool"

# The outcomes of a run. Any other outcome describes a fault.
OK = "ok"
MISSED = "missed"  # it ran out of time

# Time, agent, event, milliseconds, characters and outcome. A NamedTuple is too slow to import.
Run = tuple[int, str, str, float, int, str]


def record(agent: str, event: str, seconds: float, characters: int, outcome: str) -> None:
    """Append one hook run to the log, and rotate the log if it is full. Errors are ignored."""
    fields = [time.time_ns() // 1_000_000, agent, event, round(seconds * 1000, 1), characters]
    line = "\t".join(" ".join(str(field).split())[:200] for field in (*fields, outcome))
    try:
        path = paths.prepare_data_path(_TOOL_FILE if event == TOOL_EVENT else _FILE)
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, line.encode(errors="replace") + b"\n")
            is_full = os.fstat(descriptor).st_size > _ROTATE_BYTES
        finally:
            os.close(descriptor)
        if is_full:
            os.replace(path, path + ".1")
    except OSError:
        pass  # a full disk must not fail the hook


def read_runs(agent: str | None = None) -> list[Run]:
    """Return the logged hook runs of one agent or of all, oldest first."""
    found = []
    for name in (_FILE + ".1", _FILE, _TOOL_FILE + ".1", _TOOL_FILE):
        try:
            with open(os.path.join(paths.data_dir(), name), "rb") as file:
                lines = file.read().decode(errors="replace").split("\n")
        except OSError:
            continue
        for line in lines:
            try:
                at, run_agent, event, ms, characters, outcome = line.split("\t")
                if agent in (None, run_agent):
                    found.append((int(at), run_agent, event, float(ms), int(characters), outcome))
            except ValueError:
                continue  # cut short by a full disk
    return sorted(found, key=lambda run: run[0])


def summarize(runs: list[Run]) -> dict[str, object]:
    """Return the count, latency percentiles, injections and faults of these runs.

    Times are epoch milliseconds, or None where there is no such run.
    """
    latencies = sorted(ms for _, _, _, ms, _, _ in runs)
    outcomes = [outcome for *_, outcome in runs]
    errors = [outcome for outcome in outcomes if outcome not in (OK, MISSED)]
    successes = [at for at, *_, outcome in runs if outcome == OK]
    return {
        "runs": len(runs),
        "latency_ms": {f"p{rank}": _find_percentile(latencies, rank) for rank in (50, 95, 99)},
        "injections": sum(characters > 0 for *_, characters, _ in runs),
        "characters_injected": sum(characters for *_, characters, _ in runs),
        "missed_of_last_20": outcomes[-_RECENT_RUNS:].count(MISSED),
        "errors": len(errors),
        "last_error": errors[-1] if errors else None,
        "last_run_at": runs[-1][0] if runs else None,
        "last_success_at": successes[-1] if successes else None,
    }


def _find_percentile(ascending: list[float], rank: int) -> float | None:
    """Return the value at a percentile of a sorted list, or None if the list is empty."""
    if not ascending:
        return None
    return ascending[min(len(ascending) * rank // 100, len(ascending) - 1)]
