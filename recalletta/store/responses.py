"""The `responses` table: the model and tokens of each response that a session got."""

from collections.abc import Mapping

from recalletta import change_redaction, times
from recalletta.model import MAX_USAGE_PARTS, Usage, stable_id
from recalletta.store import sessions
from recalletta.store.database import Store

_MAX_TOKENS = 2**32  # of one kind in one response


def _make_id(key: str) -> bytes:
    """Return the short hash under which the response with the agent's `key` is stored."""
    return bytes.fromhex(stable_id(key)[:16])


def exists(store: Store, session: str, key: str) -> bool:
    """Return whether a session has the response that its agent calls `key`."""
    query = "SELECT 1 FROM responses WHERE session = ? AND id = ?"
    return bool(store.value(query, sessions.primary_key(store, session), _make_id(key)))


def save(store: Store, session: str, by_key: Mapping[str, Usage]) -> list[Usage]:
    """Store responses, replacing any with the same key. Return the session's sums by hour and model.

    Responses that retention has removed are skipped.
    """
    pk = sessions.primary_key(store, session)
    expired_until = sessions.expired_until(store, session)
    store.db.executemany(
        "REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (pk, _make_id(key), u.at, u.model, *_limit_counts(u))
            for key, u in by_key.items()
            if u.at > expired_until
        ),
    )
    query = """SELECT model, at - at % ? AS hour, count(*), sum(input), sum(output), sum(cache_read),
        sum(cache_write) FROM responses WHERE session = ? GROUP BY hour, model ORDER BY hour, model"""
    return [Usage(*row) for row in store.rows(query, times.HOUR, pk)[-MAX_USAGE_PARTS:]]


def list_models(store: Store) -> list[str]:
    """Return the name of every model that gave a stored response."""
    return store.column("SELECT DISTINCT model FROM responses")


def redact_models(store: Store, redact: change_redaction.Redact) -> int:
    """Redact the names of models again, and return how many responses changed."""
    changed = 0
    for name in list_models(store):
        if (clean := change_redaction.clean_model_name(name, redact)) != name:
            update = "UPDATE responses SET model = ? WHERE model = ?"
            changed += store.run(update, clean, name).rowcount
    return changed


def _limit_counts(usage: Usage) -> list[int]:
    """Return a response's four counts of tokens, within limits that no sum of them can overflow."""
    counts = usage.input, usage.output, usage.cache_read, usage.cache_write
    return [max(0, min(count, _MAX_TOKENS)) for count in counts]
