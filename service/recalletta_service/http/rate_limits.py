"""Limits on the requests and bytes of each key. Each process counts its own, on its event loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recalletta_service.http.errors import too_many_requests

MAX_OPEN_REQUESTS = 128  # for each key, long polls included


class RateLimits(NamedTuple):
    """The rates that each key may use. 0 means no limit."""

    requests_per_minute: int
    mib_per_minute: int  # of requests and answers together


class _TokenBucket:
    """Holds a minute's allowance and refills evenly. It can be overdrawn, so any one request fits."""

    def __init__(self, per_minute: int, clock: Callable[[], float]) -> None:
        """Start full, with `per_minute` tokens. 0 means no limit."""
        self._size = per_minute
        self._clock = clock
        self._level = float(per_minute)
        self._refilled_at = clock()

    def spend(self, amount: int) -> None:
        """Refill the bucket for the time that has passed, then subtract `amount`, even below zero."""
        now = self._clock()
        self._level = (
            min(self._level + (now - self._refilled_at) * self._size / 60, self._size) - amount
        )
        self._refilled_at = now

    def seconds_until_available(self) -> int:
        """Refill the bucket, and return the whole seconds until it has a token (0 if now, or
        unlimited).
        """
        if not self._size:
            return 0
        self.spend(0)  # refills the bucket
        return max(math.ceil((1 - self._level) * 60 / self._size), 0)


class RateLimiter:
    """Tracks one key's requests, bytes and open requests against its limits."""

    def __init__(self, limits: RateLimits, clock: Callable[[], float] = time.monotonic) -> None:
        """Start with full token buckets for requests and bytes, and no open request."""
        self._limits = limits
        self._requests = _TokenBucket(limits.requests_per_minute, clock)
        self._bytes = _TokenBucket(limits.mib_per_minute * 2**20, clock)
        self._open = 0

    @contextmanager
    def open_request(self) -> Iterator[None]:
        """Charge one request to the key and count it as open during the block.

        Raise 429 if the key is over its limit on requests, bytes or open requests. A refused
        request costs nothing, so a client that waits for `Retry-After` gets through.
        """
        for_requests = self._requests.seconds_until_available()
        for_bytes = self._bytes.seconds_until_available()
        if for_bytes > for_requests:
            excess = f"This key is over its {self._limits.mib_per_minute:,} MiB a minute."
            raise too_many_requests("bytes", excess, for_bytes)
        if for_requests:
            excess = f"This key is over its {self._limits.requests_per_minute:,} requests a minute."
            raise too_many_requests("requests", excess, for_requests)
        if self._open >= MAX_OPEN_REQUESTS:
            raise too_many_requests(
                "open_requests", f"This key has {MAX_OPEN_REQUESTS} requests open.", 1
            )
        self._requests.spend(1)
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    def count_bytes(self, size: int) -> None:
        """Charge bytes that were sent or received to the key's byte limit."""
        self._bytes.spend(size)
