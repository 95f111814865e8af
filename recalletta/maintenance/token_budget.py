"""What providers have cost, the daily cap, and when to leave a provider alone for a while."""

from datetime import date

import msgspec
from msgspec import Struct

from recalletta import times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.store.database import Store

_SETBACK = "provider_setback"


class Setback(Struct):
    provider: str
    problem: str
    fix: str | None
    retry_at: int
    failures: int  # in a row


def setback(store: Store, config: Config) -> Setback | None:
    """Why the latest request to the chosen provider failed, if it did."""
    found: Setback | None = msgspec.convert(store.get(_SETBACK), Setback | None)
    return found if found and found.provider == config.maintenance_provider else None


def set_setback(store: Store, found: Setback | None) -> None:
    store.set(_SETBACK, found)


def is_resting(store: Store, config: Config) -> bool:
    found = setback(store, config)  # more than a day ahead, the clock has been put back
    return bool(found and 0 < found.retry_at - times.now() <= times.DAY)


def today(store: Store) -> int:
    query = "SELECT total(input_tokens + output_tokens) FROM usage WHERE at >= ? AND at < ?"
    return int(store.value(query, *times.days(date.today())))


def reserve(store: Store, config: Config, kind: str, sent: int, received: int) -> int:
    """Book a request before it is made, so that neither a kill nor a rival gets past the cap."""
    with store.transaction():
        if today(store) + sent + received > config.maintenance_daily_tokens:
            raise RecallettaError(
                f"The next task could pass today's cap of {config.maintenance_daily_tokens:,} tokens.",
                fix="wait until tomorrow, or raise maintenance.daily_tokens",
            )
        row = times.now(), config.maintenance_provider, kind, sent, received
        return (
            store.run("INSERT INTO usage VALUES (NULL, ?, ?, ?, ?, ?, TRUE)", *row).lastrowid or 0
        )


def settle(store: Store, booking: int, sent: int, received: int) -> None:
    update = "UPDATE usage SET (input_tokens, output_tokens, is_estimate) = (?, ?, FALSE)"
    store.run(f"{update} WHERE pk = ?", sent, received, booking)


def cancel(store: Store, booking: int) -> None:
    store.run("DELETE FROM usage WHERE pk = ?", booking)


def report(store: Store, since: int) -> list[Json]:
    rows = store.rows(
        """SELECT provider, kind, count(*), sum(input_tokens), sum(output_tokens), sum(is_estimate)
        FROM usage WHERE at >= ? GROUP BY 1, 2""",
        since,
    )
    names = "provider", "kind", "requests", "input_tokens", "output_tokens", "estimated_requests"
    return [dict(zip(names, row, strict=True)) for row in rows]
