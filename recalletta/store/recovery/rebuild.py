"""The queries that `doctor --fix` makes while it rebuilds a damaged store."""

import os
from collections.abc import Iterable

from recalletta.store.database import Store


def make_writes_durable(store: Store) -> None:
    """Keep a store in a single file and flush every commit, so that the file is safe to rename."""
    store.run("PRAGMA journal_mode = DELETE")
    store.run("PRAGMA synchronous = FULL")


def count_rows(store: Store, tables: Iterable[str]) -> dict[str, int]:
    """Return the number of rows in each of these tables."""
    return {table: store.value(f"SELECT count(*) FROM {table}") for table in tables}


def list_session_keys(store: Store) -> list[int]:
    """Return the row key of every stored session."""
    return store.column("SELECT pk FROM sessions")


def list_transcripts_to_reread(store: Store) -> list[tuple[str, str]]:
    """Return the agent and path of each transcript marked for rereading, in first-read order."""
    rows = store.rows("SELECT agent, path FROM sources WHERE size < 0 ORDER BY pk")
    return [(agent, os.fsdecode(path)) for agent, path in rows]
