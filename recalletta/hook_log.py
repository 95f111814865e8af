"""A line for each run of a hook, written by the hook itself so that it needs no daemon or store.

It holds times, counts and kinds of fault, and never a word of a conversation.
"""

import os
import time

from recalletta import paths

_FILE = "hooks.log"
_ROTATE_BYTES = 2**19
_RECENT = 20

OK, MISSED = "ok", "missed"  # any other outcome names a fault

Run = tuple[int, str, str, float, int, str]  # time, agent, event, ms, characters, outcome


def record(agent: str, event: str, seconds: float, characters: int, outcome: str) -> None:
    fields = [time.time_ns() // 1_000_000, agent, event, round(seconds * 1000, 1), characters]
    line = "\t".join(" ".join(str(field).split())[:200] for field in (*fields, outcome))
    try:
        path = paths.in_data(_FILE)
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


def runs(agent: str | None = None) -> list[Run]:
    """The runs that are still kept, oldest first."""
    found = []
    for name in (_FILE + ".1", _FILE):
        try:
            with open(os.path.join(paths.data_dir(), name), "rb") as file:
                lines = file.read().decode(errors="replace").split("\n")
        except OSError:
            continue
        for line in lines:
            try:
                at, who, event, took, characters, outcome = line.split("\t")
                found.append((int(at), who, event, float(took), int(characters), outcome))
            except ValueError:
                continue  # cut short by a full disk
    return [run for run in found if agent in (None, run[1])]


def summary(listed: list[Run]) -> dict[str, object]:
    """Times are epoch milliseconds, and are None where there is no such run."""
    took = sorted(run[3] for run in listed)
    errors = [run for run in listed if run[5] not in (OK, MISSED)]
    return {
        "runs": len(listed),
        "latency_ms": {
            f"p{share}": took[min(len(took) * share // 100, len(took) - 1)] if took else None
            for share in (50, 95, 99)
        },
        "characters_injected": sum(run[4] for run in listed),
        "missed_of_last_20": sum(run[5] == MISSED for run in listed[-_RECENT:]),
        "errors": len(errors),
        "last_error": errors[-1][5] if errors else None,
        "last_run_at": listed[-1][0] if listed else None,
        "last_success_at": next((run[0] for run in reversed(listed) if run[5] == OK), None),
    }
