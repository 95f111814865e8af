"""What a running session has been told, so that it is not told again.

A file of marks for each session: a hook must not wait for the store's write lock. A line may end
with the run of a hook. It is void if that run was lost, since the agent then got nothing.
"""

import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from recalletta import daemon_client, paths

KEPT_DAYS = 30

_BY = "by:"
_GRACE_SECONDS = 0.5  # after its deadline, a hook has ended one way or another


def _folder() -> Path:
    return Path(paths.data_dir(), "told")


def _lost_folder() -> Path:
    return Path(paths.data_dir(), daemon_client.LOST_FOLDER)


def was_lost(run: str) -> bool:
    """Whether that run of a hook ended late or with a fault, or was killed."""
    if not run.isalnum():
        return False
    marker = os.path.join(_lost_folder(), run)
    with suppress(OSError):
        if time.time() - os.stat(marker + daemon_client.UNFINISHED).st_mtime > _GRACE_SECONDS:
            return True
    return os.path.exists(marker)


def marks(session: str) -> set[str]:
    return set(in_order(session))


def in_order(session: str) -> list[str]:
    try:
        text = (_folder() / session).read_text(encoding="ascii", errors="replace")
    except OSError:
        return []
    lines = (line.partition(f" {_BY}") for line in text.splitlines())
    return [mark for line, _, run in lines if not was_lost(run) for mark in line.split()]


def counts() -> Counter[str]:
    """How many sessions have each mark."""
    return Counter(mark for path in _folder().glob("*") for mark in marks(path.name))


def add(session: str, *new: str, run: str = "") -> bool:
    """False if the marks could not be kept, as on a full disk."""
    try:
        os.makedirs(paths.in_data(_folder().name), mode=0o700, exist_ok=True)
        with (_folder() / session).open("a", encoding="ascii") as file:
            file.write(" ".join(new) + (f" {_BY}{run}\n" if run else "\n"))
    except OSError:
        return False
    return True


def reset(session: str) -> None:
    with suppress(OSError):
        (_folder() / session).unlink()


class Marks:
    """The functions above, for code that may also be tried out with an `Imagined`."""

    def __init__(self, run: str) -> None:
        self._run = run

    def of(self, session: str) -> set[str]:
        return marks(session)

    def add(self, session: str, *new: str) -> bool:
        return add(session, *new, run=self._run)

    def add_fact(self, session: str, mark: str) -> None:
        """A mark that holds whether or not the agent gets this run's output."""
        add(session, mark)

    def reset(self, session: str) -> None:
        reset(session)


class Imagined(Marks):
    """The marks of one session that does not exist. Nothing is written."""

    def __init__(self) -> None:
        self._marks: set[str] = set()

    def of(self, session: str) -> set[str]:
        return set(self._marks)

    def add(self, session: str, *new: str) -> bool:
        self._marks.update(new)
        return True

    def add_fact(self, session: str, mark: str) -> None:
        self._marks.add(mark)

    def reset(self, session: str) -> None:
        self._marks.clear()


def drop_old() -> None:
    folders = _folder(), _lost_folder(), Path(paths.data_dir(), daemon_client.ATTENDANCE_FOLDER)
    for path in (path for folder in folders for path in folder.glob("*")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                path.unlink()
