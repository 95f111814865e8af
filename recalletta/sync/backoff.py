"""The long retry schedule of each direction. It is stored, so that a restart causes no storm."""

import random
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from recalletta import times
from recalletta.store.database import Store

if TYPE_CHECKING:
    from recalletta.sync.service_client import ServiceError

Direction = Literal["upload", "pull"]

_QUICK_RETRY_SECONDS = 4
_SLOWEST_RETRY_SECONDS = 300


class Outage(Struct):
    since: int
    failures: int
    tried_at: int
    retry_at: int
    error: str

    def seconds_left(self) -> float:
        """None at all if the clock has been put back."""
        now = times.now()
        return (self.retry_at - now) / times.SECOND if self.tried_at <= now < self.retry_at else 0


def current(store: Store, direction: Direction) -> Outage | None:
    return msgspec.convert(store.get(f"outage:{direction}"), Outage | None)


def end(store: Store, *directions: Direction) -> None:
    for direction in directions:
        if current(store, direction):  # else an idle daemon would keep writing
            store.set(f"outage:{direction}", None)


def prolong(store: Store, direction: Direction, error: "ServiceError") -> None:
    """Wait a sixtieth of the outage so far, so that a short one ends within seconds."""
    now, outage = times.now(), current(store, direction)
    since, failures = (min(outage.since, now), outage.failures + 1) if outage else (now, 1)
    ceiling = min(max((now - since) / 1000 / 60, _QUICK_RETRY_SECONDS), _SLOWEST_RETRY_SECONDS)
    seconds = max(
        min(2 ** min(failures - 1, 10), ceiling) * random.uniform(0.5, 1), error.retry_after
    )
    retry_at = now + round(seconds * 1000)
    store.set(f"outage:{direction}", Outage(since, failures, now, retry_at, error.explain()))
