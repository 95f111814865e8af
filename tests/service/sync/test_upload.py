import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import msgspec
import pytest

from recalletta.model import stable_id
from tests.service.account import Account, message, places_holding, project, rows, session

pytestmark = pytest.mark.slow

SHOP = stable_id("shop")


def test_acknowledged_changes_and_the_epoch_survive_a_kill(own_service, alice):
    user = Account(own_service, "carol")
    before = user.http.get("/v1/whoami").json()
    user.send(project(), session(), message("add a retry"))
    own_service.kill()
    own_service.start()
    assert user.texts() == ["add a retry"]
    assert user.http.get("/v1/whoami").json() == before
    assert before == {"service": "recalletta", "user": "carol", "epoch": before["epoch"]}
    assert user.http.post("/v1/changes", json={"changes": []}).json()["epoch"] == before["epoch"]
    assert before["epoch"] != alice.http.get("/v1/whoami").json()["epoch"]


def test_any_order_of_arrival_gives_the_same_data_and_feed(service):
    changes = [project(), session(), message("draft"), message("final", revision=(1, 1, 2))]
    for number, order in enumerate(permutations(changes)):
        user = Account(service, f"order-{number}")
        user.send(*order)
        assert (user.read()["project"], user.texts()) == ("shop", ["final"])
        assert sorted(row[:2] for row in user.feed()) == [
            (SHOP, "message"),
            (SHOP, "project"),
            (SHOP, "session"),
        ]


def test_repeated_and_stale_changes_are_acknowledged_and_add_nothing(alice):
    changes = [project(revision=2), session(revision=2), message("new", revision=(2, 1, 0))]
    alice.send(*changes)
    feed, shown = alice.feed(), alice.read()
    alice.send(*changes, project(name="old"), session(title="old"), message("old"))
    assert (alice.feed(), alice.read()) == (feed, shown)


def test_of_two_messages_of_one_revision_the_later_wins(alice):
    alice.send(project(), session(), message("first"), message("second", number=1))
    alice.send(message("other", number=1))
    alice.send(message("first", ordinal=2))
    assert alice.texts() == ["other", "first"]
    assert (alice.found("second"), alice.found("first")) == ([], ["one"])


def test_a_retraction_erases_the_text_and_outranks_it(alice, service):
    said = message("zyxretract")
    alice.send(session(), said)
    alice.send(message("zyxretract", revision=(2, 1, 1), retracted=True), said)
    assert alice.texts() == []
    assert places_holding(service, "zyxretract") == set()


def test_even_a_stale_project_adds_its_aliases(alice):
    alice.send(session(), project(revision=2, aliases=["remote:example.com/acme/store"]))
    alice.send(project(name="old", aliases=["remote:example.com/ann/fork"]))
    assert alice.listed(project="acme/store") == alice.listed(project="ann/fork") == ["one"]
    assert alice.read()["project"] == "shop"


def test_the_feed_follows_a_session_to_another_project(alice):
    alice.send(session(), message("hello"))
    alice.send(session(project=stable_id("blog"), revision=1))
    assert alice.feed() == [
        (stable_id("blog"), "session", stable_id("one"), 3),
        (stable_id("blog"), "message", message("").id, 4),
    ]


def test_an_invalid_change_is_rejected_alone(alice):
    bad = msgspec.to_builtins(message("bad", number=1)) | {"at": -1}
    results = alice.post(session(), bad, 7, {"kind": "note"}, message("good"))
    assert [(r["kind"], r["id"], r["status"]) for r in results] == [
        ("session", stable_id("one"), "ok"),
        ("message", bad["id"], "rejected"),
        (None, None, "rejected"),
        ("note", None, "rejected"),
        ("message", message("").id, "ok"),
    ]
    assert "$.at" in results[1]["error"]
    assert alice.texts() == ["good"]


def test_an_unknown_kind_is_kept_redacted(alice, service):
    rule = {"kind": "note", "id": "kept-1", "text": ["use tabs", 3], "password": "zyx4hunter2"}
    alice.send(rule, rule)
    [(body,)] = rows(service, "SELECT body FROM entities WHERE id = 'kept-1'")
    assert json.loads(body) == rule | {"password": "[REDACTED:password]"}
    assert alice.feed() == [("", "note", "kept-1", 1)]


def test_secrets_are_redacted_on_receipt(alice, service):
    token = "ghp_" + "zyx9" * 9
    alice.send(
        project(name=token, aliases=[f"folder:m:/{token}"]),
        session(title=token, cwd=f"/{token}", branch=token, commit=token, tags=[token]),
        message(f"use {token}", type="call", tool=token, files=[token]),
    )
    assert alice.texts() == ["use [REDACTED:github-token]"]
    assert places_holding(service, "zyx9zyx9") == set()


def test_nul_and_lone_surrogates_are_replaced(alice):
    changes = msgspec.to_builtins([session(), message("TEXT")])
    body = json.dumps({"changes": changes}).replace("TEXT", r"a\u0000b\ud83d")
    alice.http.post("/v1/changes", content=body).raise_for_status()
    assert alice.texts() == ["a\ufffdb\ufffd"]


def test_concurrent_uploads_store_each_message_once(alice):
    def upload(start):
        alice.send(session(), *(message(f"m{n}", number=n) for n in range(start, start + 20)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(upload, range(0, 60, 10)))
    assert alice.texts() == [f"m{n}" for n in range(70)]
    assert [row[3] for row in alice.feed()] == list(range(1, 72))
