"""Rates on a clock of our own, and through the real program with limits set low."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta_service.http.errors import HttpError
from recalletta_service.http.rate_limits import MAX_OPEN_REQUESTS, RateLimiter, RateLimits
from tests.service.account import Account, message, session


class Key:
    def __init__(self, requests=0, mib=0):
        self.now = 0.0
        self.allowance = RateLimiter(RateLimits(requests, mib), lambda: self.now)

    def wait_after(self, size=0):
        """The seconds that a request is told to wait: 0 if it gets through."""
        try:
            with self.allowance.open_request():
                self.allowance.count_bytes(size)
        except HttpError as refusal:
            assert (refusal.status, refusal.type) == (429, "rate_limited")
            return int(refusal.headers["Retry-After"])
        return 0


def test_a_minutes_worth_may_come_at_once_and_no_more_is_saved_up():
    key = Key(requests=30)
    key.now += 3600
    assert [key.wait_after() for _ in range(32)] == [0] * 30 + [2, 2]


def test_a_request_larger_than_the_whole_allowance_passes_and_is_paid_off():
    key = Key(mib=1)
    assert [key.wait_after(3 * 2**20), key.wait_after()] == [0, 121]


def test_zero_is_no_limit():
    key = Key()
    assert not any(key.wait_after(2**30) for _ in range(20_000))


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.integers(1, 9), st.integers(1, 9), st.lists(st.integers(0, 2**24), max_size=30))
def test_whoever_waits_as_told_gets_through(requests, mib, sizes):
    key = Key(requests, mib)
    for size in sizes:
        if seconds := key.wait_after(size):
            key.now += seconds + 0.001
            assert key.wait_after(size) == 0


def test_a_key_has_only_so_many_requests_open():
    key = Key()
    requests = [key.allowance.open_request() for _ in range(MAX_OPEN_REQUESTS)]
    for request in requests:
        request.__enter__()
    assert key.wait_after() == 1
    requests[0].__exit__(None, None, None)
    assert key.wait_after() == 0


@pytest.mark.slow
def test_a_key_over_a_limit_is_told_when_to_return_and_nobody_else_is_held_up(strict):
    chatty, same_user = Account(strict, "carol"), Account(strict, "carol")
    answers = [chatty.http.get("/v1/whoami") for _ in range(5)]
    refused = chatty.http.post("/mcp", json={})
    assert [answer.status_code for answer in answers] == [200] * 5
    assert (refused.status_code, refused.json()["error"]["type"]) == (429, "rate_limited")
    assert 1 <= int(refused.headers["retry-after"]) <= 12

    same_user.send(session(), *(message("word " * 10_000, number=n) for n in range(40)))
    assert "1 MiB a minute" in same_user.http.get("/v1/whoami").json()["error"]["message"]
    reader = Account(strict, "carol")
    assert len(reader.texts()) == 40
    assert reader.http.get("/v1/whoami").status_code == 429
    assert reader.http.get("/health").status_code == 200
