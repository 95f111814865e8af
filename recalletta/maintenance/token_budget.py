"""The daily cap on a provider's tokens, and the backoff after a provider has failed."""

from datetime import date

import msgspec
from msgspec import Struct

from recalletta import times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Json
from recalletta.store import meta, token_usage
from recalletta.store.database import Store

_LAST_FAILURE = meta.Key[object]("provider_setback", None)


class ProviderFailure(Struct):
    """The latest failure of a provider, and the time before which it is not tried again."""

    provider: str
    problem: str
    fix: str | None
    retry_at: int
    failures: int  # in a row


def get_failure(store: Store, config: Config) -> ProviderFailure | None:
    """Return the failure of the latest request to the chosen provider, or None if it did not fail."""
    found: ProviderFailure | None = msgspec.convert(
        _LAST_FAILURE.get(store), ProviderFailure | None
    )
    return found if found and found.provider == config.maintenance_provider else None


def set_failure(store: Store, failure: ProviderFailure | None) -> None:
    """Store a provider's latest failure, or clear it with None."""
    _LAST_FAILURE.set(store, failure)


def is_backing_off(store: Store, config: Config) -> bool:
    """Return whether the chosen provider has failed, and the time to try it again has not yet come."""
    found = get_failure(store, config)
    # A retry that is more than a day ahead shows that the clock has been set back.
    return bool(found and 0 < found.retry_at - times.now() <= times.DAY)


def count_tokens_today(store: Store) -> int:
    """Return the tokens that have been used or reserved today."""
    return token_usage.count_tokens(store, *times.days_span(date.today()))


def reserve(store: Store, config: Config, kind: str, input_tokens: int, output_tokens: int) -> int:
    """Log a request's estimated tokens, under its `kind` of task, and return the usage row's key.

    Raise RecallettaError if they could pass the daily cap. This comes before the request, so that
    neither a crash nor another process gets past the cap.
    """
    with store.transaction():
        if (
            count_tokens_today(store) + input_tokens + output_tokens
            > config.maintenance_daily_tokens
        ):
            raise RecallettaError(
                f"The next task could pass today's cap of {config.maintenance_daily_tokens:,} tokens.",
                fix="wait until tomorrow, or raise maintenance.daily_tokens",
            )
        return token_usage.add_estimate(
            store, config.maintenance_provider, kind, input_tokens, output_tokens
        )


def summarize_usage(store: Store, since: int) -> list[Json]:
    """Return the requests and tokens since a time, summed for each provider and kind of task."""
    return token_usage.list_totals(store, since)
