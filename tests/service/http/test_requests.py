import http.client
import json
import re
from contextlib import closing

import pytest

from tests.service.account import Account, message, on_sqlite, rows, session

LIMIT = 16 * 2**20


def refusal(response):
    [(name, error)] = response.json().items()
    assert (name, sorted(error)) == ("error", ["message", "type"])
    return response.status_code, error["type"]


@on_sqlite
def test_only_health_needs_no_key(service):
    wrong = "rcl_" + "w" * 40
    stranger = service.client(wrong)
    for route in (
        "GET /v1/whoami",
        "POST /v1/changes",
        "GET /v1/sessions",
        "GET /v1/sessions/one",
        "POST /v1/sessions/search",
    ):
        for header in (f"Bearer {wrong}", f"Basic {wrong}", ""):
            response = stranger.request(*route.split(), headers={"Authorization": header})
            assert refusal(response) == (401, "unauthorized")
            assert wrong not in response.text
    assert stranger.get("/health").json() == {"ok": True}


@pytest.mark.parametrize(
    ("route", "body", "expected"),
    [
        ("GET /nowhere", b"", (404, "not_found")),
        ("GET /v1/sessions/", b"", (404, "not_found")),
        ("DELETE /v1/changes", b"", (405, "invalid_request")),
        ("GET /v1/sessions?limit=many", b"", (400, "invalid_request")),
        ("GET /v1/sessions/one?offset=-1", b"", (400, "invalid_request")),
        ("POST /v1/sessions/search", b'{"query": "a", "limit": 101}', (400, "invalid_request")),
        ("POST /v1/changes", b"[]", (400, "invalid_request")),
        ("POST /v1/changes", b"", (400, "invalid_json")),
        ("POST /v1/changes", b'{"changes": ["\xff"]}', (400, "invalid_json")),
        ("POST /v1/changes", b'{"changes": [NaN]}', (400, "invalid_json")),
        ("POST /v1/changes", b"[" * 70 + b"]" * 70, (400, "invalid_json")),
        ("POST /v1/changes", b"[" * 100_000, (400, "invalid_json")),
        ("POST /v1/changes", b'{"changes": [[' + b"{}," * 130_000 + b"0]]}", (413, "too_large")),
        ("POST /v1/changes", b'"' + b'\\",' * 300_000, (400, "invalid_json")),
        ("POST /v1/changes", b'{"changes": [' + b"0," * 5000 + b"0]}", (413, "too_large")),
    ],
    ids=lambda value: str(value)[:32],
)
@on_sqlite
def test_every_error_has_one_shape(alice, route, body, expected):
    assert refusal(alice.http.request(*route.split(), content=body)) == expected


@on_sqlite
def test_a_body_is_limited_while_it_streams(alice):
    fits = b'{"changes": []}'.ljust(LIMIT)
    assert alice.http.post("/v1/changes", content=fits).json()["results"] == []
    assert refusal(alice.http.post("/v1/changes", content=iter([fits, b" "]))) == (413, "too_large")


@on_sqlite
def test_a_body_announced_as_too_large_is_refused_unread(alice, service):
    headers = {"Authorization": f"Bearer {alice.key}", "Content-Length": str(LIMIT + 1)}
    with closing(http.client.HTTPConnection(service.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/changes", headers=headers)
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]["type"]) == (413, "too_large")


@pytest.mark.slow
def test_a_damaged_database_acknowledges_nothing_and_logs_no_key(own_service):
    user = Account(own_service, "carol")
    rows(own_service, "DROP TABLE messages")
    with pytest.raises(Exception, match="500") as failure:
        user.post(session(), message("lost"))
    assert refusal(failure.value.response) == (500, "internal")
    assert user.listed(key=user.key) == []

    rows(own_service, "DROP TABLE service")
    health = user.http.get("/health")
    assert (health.status_code, health.json()["ok"]) == (503, False)
    own_service.stop()
    assert re.search("no such table|does not exist", own_service.log.read_text())
    assert user.key not in own_service.log.read_text()


@on_sqlite
def test_commas_in_text_do_not_count_as_values(alice):
    body = {"changes": [], "padding": ['",[{\\' * 100_000]}
    assert alice.http.post("/v1/changes", json=body).status_code == 200


@on_sqlite
def test_a_wrong_method_is_told_all_the_right_ones(alice):
    assert alice.http.put("/v1/shares").headers["allow"] == "GET, HEAD, POST"
