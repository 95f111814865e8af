"""The process monitor's windows: each is the time during which one agent process was running."""

from typing import NamedTuple

from recalletta.store.database import Store


class Window(NamedTuple):
    """One run of an agent."""

    agent: str
    pid: int
    opened_at: int  # when the process started


def list_open(store: Store) -> dict[int, Window]:
    """Return the agent runs (windows) that have not ended, by their row keys."""
    rows = store.rows("SELECT pk, agent, pid, opened_at FROM windows WHERE closed_at IS NULL")
    return {pk: Window(*fields) for pk, *fields in rows}


def list_recent(store: Store, max_closed: int) -> list[tuple[Window, int | None]]:
    """Return the agent runs (windows) still going and the last `max_closed` that ended, newest
    first, each with its end time or None.
    """
    rows = store.rows(
        """SELECT agent, pid, opened_at, closed_at FROM windows WHERE closed_at IS NULL OR pk IN
        (SELECT pk FROM windows WHERE closed_at IS NOT NULL ORDER BY closed_at DESC LIMIT ?)
        ORDER BY opened_at DESC""",
        max_closed,
    )
    return [(Window(*fields), closed_at) for *fields, closed_at in rows]


def add(store: Store, window: Window) -> None:
    """Record that an agent's process is running, as a window with no end time."""
    store.run("INSERT INTO windows (agent, pid, opened_at) VALUES (?, ?, ?)", *window)


def close(store: Store, pk: int, at: int, keep: int) -> None:
    """Record when an agent's run (window) ended, and delete the ended runs that are `keep` or more
    rows older.
    """
    store.run("UPDATE windows SET closed_at = ? WHERE pk = ?", at, pk)
    store.run("DELETE FROM windows WHERE closed_at IS NOT NULL AND pk <= ?", pk - keep)


def shift_open(store: Store, milliseconds: int) -> None:
    """Move the start time of every agent run that is still going, to follow a change of the
    system's clock.
    """
    store.run("UPDATE windows SET opened_at = opened_at + ? WHERE closed_at IS NULL", milliseconds)
