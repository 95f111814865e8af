"""The record of what each running session has received, so that nothing is injected twice.

It is a file of marks (words) for each session, because a hook must not wait for the store's
write lock. A line may end with the id of the hook run that wrote it. Such a line is ignored if
that run was lost, since the agent then received nothing.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from recalletta import daemon_client, paths
from recalletta.model import stable_id

RETENTION_DAYS = 30

_FOLDER = "told"
_RUN_PREFIX = "by:"
_GRACE_SECONDS = 0.5  # this long after its deadline, a hook has ended one way or another

# These are stored. Every other mark of a session is the id of a rule or of a past session.
_START_DEFERRED = "start"
_CLAIMED = "given"
_CONTINUED = "continued"
_STARTED_AT_PREFIX = "at:"
_OWN_ID_DELIVERED = "id"
_OWN_ID_DEFERRED = "id-owed"
_FILE_PREFIX = "file:"
_TOOL_HINT_PREFIX = "hint:"

_claim_lock = threading.Lock()  # the hooks of parallel tool calls reach the daemon together


class Delivered(NamedTuple):
    """What a session, and any sessions that it was forked from, have received."""

    ids: set[str]  # includes those of the rules and of the past sessions
    started_at: int | None  # when the latest start context was built


class DeliveryLog:
    """One session's record. What is recorded as delivered is void if the hook `run` is lost."""

    def __init__(self, session: str, run: str = "") -> None:
        self._session = session
        self._run = run

    def read_delivered(self, lineage: Iterable[str] | None = None) -> Delivered:
        """Return what this session has received, or what all the sessions of `lineage` have."""
        sessions = [self._session] if lineage is None else lineage
        marks = {mark for session in sessions for mark in self._read(session)}
        starts = (
            mark.removeprefix(_STARTED_AT_PREFIX)
            for mark in marks
            if mark.startswith(_STARTED_AT_PREFIX)
        )
        return Delivered(marks, max(map(int, filter(str.isdecimal, starts)), default=None))

    def record_delivered(self, ids: Iterable[str]) -> bool:
        """Record rules or past sessions as delivered. Return False if that cannot be written."""
        return self._record(*ids)

    def record_start(self, at: int, rule_ids: Iterable[str]) -> None:
        """Record that a start context with these rules was built at this time."""
        self._record(f"{_STARTED_AT_PREFIX}{at}", *rule_ids)

    def defer_start(self) -> None:
        """Record that the next prompt must deliver the start context."""
        self._record(_START_DEFERRED)

    def claim_deferred_start(self) -> bool:
        """Return True if a deferred start context is still due, and record it as delivered."""
        marks = self._read(self._session)
        return _START_DEFERRED in marks and _CLAIMED not in marks and self._record(_CLAIMED)

    def record_continued(self) -> None:
        """Record that the session began as a resume or a fork, even if this hook run is lost."""
        self._append(self._session, [_CONTINUED], run="")

    def is_continued(self) -> bool:
        """Return whether the session began as a resume or a fork."""
        return _CONTINUED in self._read(self._session)

    def record_own_id(self) -> None:
        """Record that the session has been sent its own id, which it needs for mail."""
        self._record(_OWN_ID_DELIVERED)

    def has_own_id(self) -> bool:
        """Return whether the session has been sent its own id."""
        return _OWN_ID_DELIVERED in self._read(self._session)

    def defer_own_id(self) -> None:
        """Record that the next prompt must deliver the session's own id."""
        self._record(_OWN_ID_DEFERRED)

    def is_own_id_deferred(self) -> bool:
        """Return whether the session's start left its own id for a prompt to deliver."""
        return _OWN_ID_DEFERRED in self._read(self._session)

    def list_new_files(self, paths: Iterable[str]) -> list[str]:
        """Return those of the files that `record_files` has not recorded, each once."""
        marks = set(self._read(self._session))
        return [path for path in dict.fromkeys(paths) if _mark_file(path) not in marks]

    def record_files(self, paths: Iterable[str], *, has_hint: bool) -> None:
        """Record that these files were looked up. If a hint came of it, a lost run voids that."""
        self._append(self._session, map(_mark_file, paths), self._run if has_hint else "")

    def claim_tool_hint(self, key: str) -> bool:
        """Return True if the session has not had the hint with this key, and record it as had."""
        mark = _TOOL_HINT_PREFIX + stable_id(key)  # a key may be made of a tool's output
        with _claim_lock:
            return mark not in self._read(self._session) and self._record(mark)

    def record_waiver(self, waiver: str) -> None:
        """Record that the user contradicted a rule here. This outlasts a reset and a lost run."""
        self._append(stable_id(self._session, "waived"), [waiver], run="")

    def read_waivers(self) -> set[str]:
        """Return the waivers that have been recorded for the session."""
        return set(self._read(stable_id(self._session, "waived")))

    def reset(self) -> None:
        """Delete the session's log file, because its context was cleared. Its waivers stay."""
        with suppress(OSError):
            (_get_folder() / self._session).unlink()

    def _record(self, *marks: str) -> bool:
        """Append marks (words) to the session's log, valid only if this hook run delivers. Return
        whether they were written.
        """
        return self._append(self._session, marks, self._run)

    def _read(self, name: str) -> list[str]:
        """Return the marks (words) in the log file of this name, without those of lost hook runs."""
        return read_marks(name)

    def _append(self, name: str, marks: Iterable[str], run: str) -> bool:
        """Append marks (words) to the log file of this name, and return whether they were written.

        They are void if the hook `run` is lost. With a `run` of "" they always count.
        """
        return append_marks(name, *marks, run=run)


class InMemoryDeliveryLog(DeliveryLog):
    """A delivery log that writes no file, for previewing what a new session would receive."""

    def __init__(self, session: str) -> None:
        """Start an empty log in memory for a session, tied to no hook run."""
        super().__init__(session)
        self._files: dict[str, list[str]] = {}

    def reset(self) -> None:
        """Clear the session's marks in memory."""
        self._files.pop(self._session, None)

    def _read(self, name: str) -> list[str]:
        """Return the marks that are in memory under this name."""
        return self._files.get(name, [])

    def _append(self, name: str, marks: Iterable[str], run: str) -> bool:
        """Add marks (words) in memory under this name, and return True. `run` is ignored."""
        self._files.setdefault(name, []).extend(marks)
        return True


def was_lost(run: str) -> bool:
    """Return whether the hook run with this id missed its deadline, failed or was killed."""
    if not run.isalnum():
        return False
    marker = os.path.join(paths.data_dir(), daemon_client.LOST_FOLDER, run)
    with suppress(OSError):
        if (
            time.time() - os.stat(marker + daemon_client.UNFINISHED_SUFFIX).st_mtime
            > _GRACE_SECONDS
        ):
            return True
    return os.path.exists(marker)


def read_marks(name: str) -> list[str]:
    """Return the marks (words) in the log file of this name, oldest first, without those of lost
    hook runs.

    A missing or unreadable file has none.
    """
    try:
        text = (_get_folder() / name).read_text(encoding="ascii", errors="replace")
    except OSError:
        return []
    lines = (line.partition(f" {_RUN_PREFIX}") for line in text.splitlines())
    return [mark for line, _, run in lines if not was_lost(run) for mark in line.split()]


def append_marks(name: str, *marks: str, run: str = "") -> bool:
    """Append a line of marks (words) to the log file of this name. Return False if that fails (a
    full disk).

    The marks are void if the hook `run` is lost. With no `run` they always count.
    """
    try:
        os.makedirs(paths.prepare_data_path(_FOLDER), mode=0o700, exist_ok=True)
        with (_get_folder() / name).open("a", encoding="ascii") as file:
            file.write(" ".join(marks) + (f" {_RUN_PREFIX}{run}\n" if run else "\n"))
    except OSError:
        return False
    return True


def claim_once(name: str, run: str = "") -> bool:
    """Claim a name by writing its log file, and return True unless it was claimed before or the
    write fails.

    A claim by a hook `run` that is lost does not count.
    """
    return not read_marks(name) and append_marks(name, _CLAIMED, run=run)


def count_deliveries() -> Counter[str]:
    """Return, for the id of each rule or past session, how many sessions have received it."""
    return Counter(mark for path in _get_folder().glob("*") for mark in set(read_marks(path.name)))


def delete_old() -> None:
    """Delete the delivery logs, lost-run markers and attendance markers that are a month old."""
    for folder in (_FOLDER, daemon_client.LOST_FOLDER, daemon_client.ATTENDANCE_FOLDER):
        for path in Path(paths.data_dir(), folder).glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > RETENTION_DAYS * 24 * 3600:
                    path.unlink()


def _mark_file(path: str) -> str:
    """Return the mark that stands for a file, without giving its name away."""
    return _FILE_PREFIX + stable_id(path)


def _get_folder() -> Path:
    """Return the folder of the delivery logs, which may not exist yet."""
    return Path(paths.data_dir(), _FOLDER)
