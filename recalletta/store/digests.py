"""The cache of session digests. A row is deleted whenever its session's messages change."""

from recalletta.store.database import Store, placeholders

_LATEST_SEQUENCE = "SELECT max(sequence) FROM blocks WHERE session = ?1"


def get_cached(store: Store, session_key: int | None, version: int) -> str | None:
    """Return the JSON of a session's digest, or None if none of this version is cached."""
    query = "SELECT body FROM digests WHERE session = ? AND version = ?"
    body: str | None = store.value(query, session_key, version)
    return body


def get_sequence(store: Store, session_key: int | None) -> int | None:
    """Return a number that rises whenever a session's messages change, or None if it has none."""
    sequence: int | None = store.value(_LATEST_SEQUENCE, session_key)
    return sequence


def get_sequence_of_all(store: Store, session_ids: list[str]) -> int | None:
    """Return a number that rises whenever the messages of any of these sessions change, or None if
    they have none.
    """
    keys = f"SELECT pk FROM sessions WHERE id IN ({placeholders(session_ids)})"
    query = f"SELECT max(sequence) FROM blocks WHERE session IN ({keys})"
    sequence: int | None = store.value(query, *session_ids)
    return sequence


def cache_if_unchanged(
    store: Store, session_key: int | None, version: int, body: str, sequence: int | None
) -> None:
    """Cache a digest, unless the session has changed since `get_sequence` returned `sequence`.

    The change may have erased text that the digest quotes.
    """
    query = f"REPLACE INTO digests SELECT ?1, ?2, ?3 WHERE ({_LATEST_SEQUENCE}) = ?4"
    store.run(query, session_key, version, body, sequence)
