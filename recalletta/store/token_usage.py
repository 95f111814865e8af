"""The log of requests to a model provider, with the tokens that each used."""

from recalletta import times
from recalletta.model import Json
from recalletta.store.database import Store


def add_estimate(
    store: Store, provider: str, kind: str, input_tokens: int, output_tokens: int
) -> int:
    """Log a request that is about to be made, with estimated tokens, and return the row's key."""
    query = "INSERT INTO usage VALUES (NULL, ?, ?, ?, ?, ?, TRUE)"
    return store.run(query, times.now(), provider, kind, input_tokens, output_tokens).lastrowid or 0


def set_actual(store: Store, key: int, input_tokens: int, output_tokens: int) -> None:
    """Replace a request's estimate with the counts that the provider reported."""
    update = "UPDATE usage SET (input_tokens, output_tokens, is_estimate) = (?, ?, FALSE)"
    store.run(f"{update} WHERE pk = ?", input_tokens, output_tokens, key)


def delete(store: Store, key: int) -> None:
    """Remove a request from the log, so that its tokens do not count towards the cap."""
    store.run("DELETE FROM usage WHERE pk = ?", key)


def delete_before(store: Store, before: int) -> None:
    """Remove the requests that were made before a time."""
    store.run("DELETE FROM usage WHERE at < ?", before)


def count_tokens(store: Store, start: int, end: int) -> int:
    """Return the input and output tokens of the requests made from `start` until `end`."""
    query = "SELECT total(input_tokens + output_tokens) FROM usage WHERE at >= ? AND at < ?"
    return int(store.value(query, start, end))


def list_totals(store: Store, since: int) -> list[Json]:
    """Return the requests and tokens since a time, summed for each provider and kind of task."""
    rows = store.rows(
        """SELECT provider, kind, count(*), sum(input_tokens), sum(output_tokens), sum(is_estimate)
        FROM usage WHERE at >= ? GROUP BY 1, 2""",
        since,
    )
    names = "provider", "kind", "requests", "input_tokens", "output_tokens", "estimated_requests"
    return [dict(zip(names, row, strict=True)) for row in rows]
