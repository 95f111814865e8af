"""How much one key may ask for. The counts are a process's own, and live on its event loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recalletta_service.http.requests import Refusal

MOST_OPEN = 128  # requests of one key, feeds that wait among them


class Limits(NamedTuple):
    """For each key; 0 is no limit."""

    requests_per_minute: int
    mib_per_minute: int  # of requests and answers together


class _Bucket:
    """Holds a minute's worth and refills evenly. It can be overdrawn, so any one request fits."""

    def __init__(self, per_minute: int, clock: Callable[[], float]) -> None:
        self._size, self._clock = per_minute, clock
        self._level, self._at = float(per_minute), clock()

    def spend(self, amount: int) -> None:
        now = self._clock()
        self._level = min(self._level + (now - self._at) * self._size / 60, self._size) - amount
        self._at = now

    def seconds_until_open(self) -> int:
        self.spend(0)
        return max(math.ceil((1 - self._level) * 60 / self._size), 0) if self._size else 0


class Allowance:
    """What is left to one key."""

    def __init__(self, limits: Limits, clock: Callable[[], float] = time.monotonic) -> None:
        self._limits = limits
        self._requests = _Bucket(limits.requests_per_minute, clock)
        self._bytes = _Bucket(limits.mib_per_minute * 2**20, clock)
        self._open = 0

    @contextmanager
    def request(self) -> Iterator[None]:
        """A refused request costs nothing, so whoever waits as told gets through."""
        for_requests = self._requests.seconds_until_open()
        for_bytes = self._bytes.seconds_until_open()
        if for_bytes > for_requests:
            excess = f"This key is over its {self._limits.mib_per_minute:,} MiB a minute."
            raise too_many("bytes", excess, for_bytes)
        if for_requests:
            excess = f"This key is over its {self._limits.requests_per_minute:,} requests a minute."
            raise too_many("requests", excess, for_requests)
        if self._open >= MOST_OPEN:
            raise too_many("open_requests", f"This key has {MOST_OPEN} requests open.", 1)
        self._requests.spend(1)
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def transferred(self, size: int) -> None:
        self._bytes.spend(size)


def too_many(reason: str, problem: str, seconds: int) -> Refusal:
    return _later(429, "rate_limited", reason, problem, seconds)


def unavailable(reason: str, problem: str) -> Refusal:
    return _later(503, "internal", reason, problem, 2)


def _later(status: int, type: str, reason: str, problem: str, seconds: int) -> Refusal:
    message = f"{problem} Send this again in {seconds} s."
    return Refusal(status, type, message, {"Retry-After": str(seconds)}, reason=reason)
