"""When to retry an upload or a pull that failed. It is stored, so that a restart does not reset it."""

import random
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from recalletta import times
from recalletta.store import meta
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.sync.service_client import ServiceError

Direction = Literal["upload", "pull"]

_QUICK_RETRY_SECONDS = 4
_MAX_RETRY_SECONDS = 300
_OUTAGES = {
    "upload": meta.Key[object]("outage:upload", None),
    "pull": meta.Key[object]("outage:pull", None),
}


class Outage(Struct):
    """A run of failed uploads or pulls, with the time of the next try and the latest error."""

    since: int
    failures: int
    tried_at: int
    retry_at: int
    error: str

    def seconds_left(self) -> float:
        """Return the seconds until the next try: 0 if it is due, or if the clock was set back."""
        now = times.now()
        return (self.retry_at - now) / times.SECOND if self.tried_at <= now < self.retry_at else 0


def get_outage(store: Store, direction: Direction) -> Outage | None:
    """Return the present run of failed uploads or pulls, or None if the last try worked."""
    return msgspec.convert(_OUTAGES[direction].get(store), Outage | None)


def reset(store: Store, *directions: Direction) -> None:
    """Clear the recorded failures of these directions, so that the next try is not delayed."""
    for direction in directions:
        if get_outage(store, direction):  # else an idle daemon would keep writing
            _OUTAGES[direction].set(store, None)


def schedule_retry(store: Store, direction: Direction, error: "ServiceError") -> None:
    """Record a failure, and set the time of the next try by exponential backoff with jitter.

    The delay is capped at a sixtieth of the outage so far (but between 4 seconds and 5 minutes), so
    that sync resumes within seconds of a short outage. A longer `Retry-After` wins.
    """
    now = times.now()
    since, failures = now, 1
    if outage := get_outage(store, direction):
        since, failures = min(outage.since, now), outage.failures + 1
    outage_seconds = (now - since) / 1000
    ceiling = min(max(outage_seconds / 60, _QUICK_RETRY_SECONDS), _MAX_RETRY_SECONDS)
    exponential = min(2 ** min(failures - 1, 10), ceiling)
    seconds = max(exponential * random.uniform(0.5, 1), error.retry_after)
    retry_at = now + round(seconds * 1000)
    _OUTAGES[direction].set(store, Outage(since, failures, now, retry_at, error.explain()))
