"""The `responses` table: the model and tokens of each response that a session got."""

from collections.abc import Mapping

from recalletta import times
from recalletta.model import Usage, stable_id
from recalletta.store import sessions
from recalletta.store.database import Store


def _make_id(key: str) -> bytes:
    """Return the short hash under which the response with the agent's `key` is stored."""
    return bytes.fromhex(stable_id(key)[:16])


def exists(store: Store, session: str, key: str) -> bool:
    """Return whether a session has the response that its agent calls `key`."""
    query = "SELECT 1 FROM responses WHERE session = ? AND id = ?"
    return bool(store.value(query, sessions.primary_key(store, session), _make_id(key)))


def save(store: Store, session: str, by_key: Mapping[str, Usage]) -> list[Usage]:
    """Store responses, replacing any with the same key. Return the session's sums by hour and model."""
    pk = sessions.primary_key(store, session)
    store.db.executemany(
        "REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (pk, _make_id(key), u.at, u.model, u.input, u.output, u.cache_read, u.cache_write)
            for key, u in by_key.items()
        ),
    )
    query = """SELECT model, at - at % ? AS hour, count(*), sum(input), sum(output), sum(cache_read),
        sum(cache_write) FROM responses WHERE session = ? GROUP BY hour, model ORDER BY hour, model"""
    return [Usage(*row) for row in store.rows(query, times.HOUR, pk)]
