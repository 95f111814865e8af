"""Rates on a clock of our own, and through the real program with limits set low."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from recalletta.errors import UsageError
from recalletta_service.http import server
from recalletta_service.http.errors import HttpError
from recalletta_service.http.rate_limits import MAX_OPEN_REQUESTS, RateLimiter, RateLimits
from tests.service.account import Account, message, on_sqlite, project, session
from tests.support.service import Service

TOKEN = "a-token-for-prometheus"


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


@pytest.fixture
def strict(home, tmp_path, monkeypatch):
    monkeypatch.setenv("RECALLETTA_SERVICE_REQUESTS_PER_MINUTE", "5")
    monkeypatch.setenv("RECALLETTA_SERVICE_MIB_PER_MINUTE", "1")
    monkeypatch.setenv("RECALLETTA_SERVICE_METRICS_TOKEN", TOKEN)
    with Service(tmp_path / "service") as service:
        yield service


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


@pytest.mark.slow
def test_metrics_need_their_token_and_hold_nothing_of_a_users(strict):
    user = Account(strict, "private-name")
    user.post(session("private-id"), {"kind": "private-kind", "id": "private"}, "private-junk")
    user.read("private-id", private="query")
    user.http.get("/private-path")
    user.http.request("PRIVATE", "/v1/whoami")
    assert user.http.get("/metrics").status_code == 401
    assert user.http.get("/metrics", headers={"Authorization": b"Bearer \xff"}).status_code == 401

    scraper = strict.client(TOKEN)
    text = scraper.get("/metrics").raise_for_status().text
    samples = {
        (sample.name.removeprefix("recalletta_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert "private" not in text.lower()
    assert samples["requests_total", "GET /v1/sessions/{id}", "200"] == 1
    assert samples["requests_total", "other", "404"] == 1
    assert samples["request_seconds_count", "POST /v1/changes"] == 1
    assert (samples["changes_total", "ok"], samples["changes_total", "rejected"]) == (2, 1)
    assert min(samples["bytes_total", way] for way in ("sent", "received")) > 100
    assert samples["refusals_total", "unauthorized"] == 2
    assert samples["waiting_feeds",] == 0

    cursor = Account(strict, "idle").http.post("/v1/feed", json={}).json()["cursor"]
    with ThreadPoolExecutor() as pool:
        idle = Account(strict, "idle")
        page = pool.submit(idle.http.post, "/v1/feed", json={"cursor": cursor, "wait": 25})
        while "recalletta_waiting_feeds 1" not in scraper.get("/metrics").text:
            assert not page.done()
        idle.send(project())


@on_sqlite
def test_there_are_no_metrics_without_a_token(alice):
    assert alice.http.get("/metrics").status_code == 404
    assert alice.http.get("/metrics", headers={"Authorization": "Bearer"}).status_code == 404


def test_a_guessable_metrics_token_is_refused(monkeypatch):
    monkeypatch.setenv(server.METRICS_TOKEN_VARIABLE, "secret")
    with pytest.raises(UsageError, match="at least 16"):
        server._read_metrics_token()
