"""Checking keys under load, and during a slow request."""

import pytest

from recalletta_service.http import (
    api_keys,
    endpoint,
)
from tests.service.http.raw_client import status

pytestmark = pytest.mark.slow


def test_bad_keys_do_not_queue_with_good_ones(served, monkeypatch):
    key, look_up = served.key("alice"), served.database.find_key_user
    assert status(served.ask(key)) == 200

    def slow_for_strangers(digest):
        return (
            look_up(digest)
            if digest == api_keys.hash_secret(key) or served.release.wait(60)
            else None
        )

    monkeypatch.setattr(served.database, "find_key_user", slow_for_strangers)
    strangers = [served.ask(f"rcl_{n:040}") for n in range(60)]
    served.under_way(60)
    assert [status(served.ask(k)) for k in (key, "no key at all")] == [200, 401]
    served.release.set()
    assert {status(client) for client in strangers} == {401}


def test_holding_back_a_body_does_not_outlast_the_keys_revocation(served, monkeypatch):
    monkeypatch.setattr(endpoint, "_RECHECK_KEY_SECONDS", 0)
    headers = "Content-Length: 1\r\nExpect: 100-continue\r\n"
    client = served.ask(served.key("alice"), "POST /slow", headers)
    assert b"100 Continue" in client.recv(100)
    api_keys.revoke(served.database, "alice")
    client.sendall(b" ")
    assert (status(client), served.entered) == (401, [])
