"""`/metrics`, through the real program."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from recalletta.errors import UsageError
from recalletta_service.http import server
from tests.service.account import METRICS_TOKEN, Account, on_sqlite, project, session


@pytest.mark.slow
def test_metrics_need_their_token_and_hold_nothing_of_a_users(strict):
    user = Account(strict, "private-name")
    user.post(session("private-id"), {"kind": "private-kind", "id": "private"}, "private-junk")
    user.read("private-id", private="query")
    user.http.get("/private-path")
    user.http.request("PRIVATE", "/v1/whoami")
    assert user.http.get("/metrics").status_code == 401
    assert user.http.get("/metrics", headers={"Authorization": b"Bearer \xff"}).status_code == 401

    scraper = strict.client(METRICS_TOKEN)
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
