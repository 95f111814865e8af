import json
import random
import re
from contextlib import closing

import pytest

from recalletta.model import stable_id
from recalletta.redact import make_scrub
from recalletta_service import sharing
from recalletta_service.http import api_keys
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall
from recalletta_service.storage import open_database
from recalletta_service.sync import apply
from tests.service.account import message, on_postgres, on_sqlite, project, session, subagent
from tests.service.follower import (
    DIARY,
    REMOTE,
    SHOP,
    Follower,
    accept,
    candidate,
    entry,
    erase,
    forget,
    offer,
    rule,
    share,
    shares,
    version,
)


def test_a_share_is_given_changed_and_ended_by_either_side(alice, bob):
    alice.send(project(), rule(), session(), message("hello"))
    follower, first = Follower(bob), share(alice, bob)
    given = {"owner": alice.name, "user": bob.name, "project": SHOP, "scope": "sessions"}
    assert given.items() < first.items() and first == share(alice, bob)
    assert (shares(alice), shares(bob, "received"), shares(bob)) == ([first], [first], [])
    assert follower.texts() == ["hello", "tabs"]
    for ender in (alice, bob):
        narrower = share(alice, bob, "knowledge")
        assert (narrower["id"] != first["id"], follower.texts()) == (True, ["tabs"])
        assert ender.http.delete(f"/v1/shares/{narrower['id']}").json() == {"share": narrower}
        assert (shares(alice), follower.shared()) == ([], {})


def refuse(caller, owner, refused=True):
    return caller.http.post("/v1/refusals", json={"owner": owner, "refused": refused})


def test_nothing_is_read_before_the_reader_accepts_nor_more_than_they_accepted(alice, bob):
    alice.send(project(aliases=[REMOTE]), rule(), session(), message("hello"))
    follower, first = Follower(bob), offer(alice, bob.name, "knowledge")
    assert (follower.shared(), follower.last["shares"], follower.last["waiting"]) == ({}, [], 1)
    [waiting] = shares(bob, "received")
    assert (waiting["accepted"], waiting["remotes"]) == (False, ["example.com/acme/shop"])
    assert accept(alice, first).status_code == 404

    offer(alice, bob.name)  # after the reader has looked, and before they accept
    assert (accept(bob, first).status_code, follower.shared()) == (404, {})
    share(alice, bob, "knowledge")
    wider = offer(alice, bob.name)
    assert (follower.texts(), bob.listed(), bob.found("hello")) == (["tabs"], [], [])
    assert bob.http.get("/v1/sessions/one").status_code == 404
    assert accept(bob, wider).json() == accept(bob, wider).json()
    assert (follower.texts(), follower.last["waiting"]) == (["hello", "tabs"], 0)


@pytest.mark.parametrize("which", range(2))
def test_an_owner_revokes_a_share_and_its_wider_offer_by_either_id(alice, bob, which):
    alice.send(project(), rule())
    both = share(alice, bob, "knowledge"), offer(alice, bob.name)
    alice.http.delete(f"/v1/shares/{both[which]['id']}").raise_for_status()
    assert shares(alice) == shares(bob, "received") == Follower(bob).texts() == []


@pytest.mark.parametrize("reaction", ["none", "declines", "refuses"])
def test_no_answer_or_listing_tells_which_names_have_an_account(alice, bob, reaction):
    def learned(name):
        answers = [offer(alice, name, "knowledge")]
        if name == bob.name and reaction == "declines":
            bob.http.delete(f"/v1/shares/{answers[0]['id']}").raise_for_status()
            assert shares(bob, "received") == []
        if name == bob.name and reaction == "refuses":
            refuse(bob, alice.name).raise_for_status()
        answers += [shares(alice), offer(alice, name), refuse(alice, name).json()]
        answers.append(alice.http.get("/v1/shares").json())
        answers.append(alice.http.delete(f"/v1/shares/{answers[2]['id']}").json())
        answers += [refuse(alice, name, False).json(), alice.http.get("/v1/shares").json()]
        return re.sub(r'"id": "\w+"', "", json.dumps(answers)).replace(name, "NAME")

    alice.send(project())
    assert learned(bob.name) == learned("nobody")


def test_a_refused_owners_offers_are_hidden_and_their_share_can_be_narrowed(alice, bob, reader):
    assert refuse(bob, bob.name).status_code == 400
    for _ in range(2):
        refuse(bob, alice.name).raise_for_status()
    refuse(alice, bob.name, False).raise_for_status()
    assert (shares(bob, "refused"), shares(alice, "refused")) == ([alice.name], [])
    assert offer(alice, bob.name, "knowledge")["accepted"]
    hidden = [offer(alice, bob.name), offer(alice, bob.name, project=DIARY)]
    assert [share["scope"] for share in shares(bob, "received")] == ["knowledge"]
    assert [accept(bob, each).status_code for each in hidden] == [404, 404]
    refuse(bob, alice.name, False).raise_for_status()
    assert [accept(bob, each).status_code for each in hidden] == [200, 200]


def test_only_an_uploaded_project_is_shared_and_only_with_another_user(alice, bob):
    alice.send(project())
    bob.send(project("diary"))
    for wrong, status in (
        ({"project": DIARY}, 404),
        ({"user": "two\nlines"}, 400),
        ({"user": ""}, 400),
        ({"user": alice.name}, 400),
        ({"scope": "all"}, 400),
    ):
        asked = {"project": SHOP, "user": bob.name, "scope": "sessions"} | wrong
        assert alice.http.post("/v1/shares", json=asked).status_code == status
    assert shares(alice) == []


def test_what_a_share_stops_covering_is_withdrawn_and_can_come_back(alice, bob, reader):
    def placed(home, revision):
        moved = {"project": home, "revision": revision}
        return session(**moved), entry(**moved), rule(**moved)

    alice.send(*placed(SHOP, 0), subagent("child", "one"), version("page"))
    alice.send(message("said"), message("task", "child"))
    everything = ["page", "said", "tabs", "task"]
    assert reader.texts() == everything
    alice.send(*placed(DIARY, 1))
    assert (reader.texts(), bob.listed(), bob.found("said task")) == ([], [], [])
    alice.send(*placed(SHOP, 2))
    assert reader.texts() == everything
    alice.send(*placed(DIARY, 3))
    alice.send(*placed(SHOP, 4))
    assert (reader.texts(), reader.withdrawn) == (everything, [])
    alice.send(forget(), erase("setup"), rule(status="superseded", revision=5))
    assert reader.texts() == []
    assert {*reader.withdrawn} == {*map(stable_id, ("one", "child", "setup", "tabs"))}


def test_a_withdrawal_names_nothing_that_the_share_never_covered(alice, bob):
    alice.send(project(), rule("earlier"), session(), candidate("maybe", "two"))
    alice.send(erase("earlier", "rule"))
    share(alice, bob, "knowledge")
    alice.send(forget(), erase("maybe", "rule"))
    follower = Follower(bob)
    assert (follower.kinds(), follower.withdrawn) == (["project"], [])


def test_scrubbed_and_retracted_text_is_replaced_for_the_reader(alice, reader):
    alice.send(session(), message("hunter"), message("oops", number=1), entry(), version("hunter"))
    assert reader.texts() == ["hunter", "hunter", "oops"]
    alice.send(make_scrub("hunter"), message("", number=1, revision=(2, 1, 1), retracted=True))
    assert reader.texts() == ["", "[REDACTED:forgotten]", "[REDACTED:forgotten]"]
    assert "scrub" not in {kind for kind, _ in reader.shared()}


def test_a_subagent_is_shared_only_along_with_its_parent(alice, bob, reader):
    alice.send(subagent("child", "one"), subagent("grand", "child"), message("task", "grand"))
    assert (reader.texts(), bob.found("task")) == ([], [])
    assert bob.http.get("/v1/sessions/grand").status_code == 404
    alice.send(session())
    assert (reader.texts(), bob.found("task"), bob.texts("grand")) == (["task"], ["one"], ["task"])


def test_a_fork_names_its_parent_only_once_that_is_shared(alice, bob, reader):
    alice.send(session("fork", parent=stable_id("one"), relation="fork", title="First words"))
    for home, expected in ((DIARY, (None, "")), (SHOP, (stable_id("one"), "First words"))):
        alice.send(session(project=home, revision=int(home == SHOP)))
        for fork in (reader.shared()["session", stable_id("fork")], bob.read("fork")):
            assert (fork.get("parent"), fork.get("title", "")) == expected


def test_session_routes_mix_own_and_shared_and_the_own_goes_first_by_id(alice, bob, reader):
    mine = project("clone", aliases=[REMOTE])
    alice.send(session(started_at=1), session("two", started_at=3), message("kiwi"))
    bob.send(mine, session(project=mine.id, started_at=2), message("kiwi kiwi"))
    listed = bob.http.get("/v1/sessions").json()["sessions"]
    assert [each["owner"] for each in listed] == [alice.name, None, alice.name]
    assert (bob.texts(), bob.read("two")["owner"]) == (["kiwi kiwi"], alice.name)
    for name in (None, "acme/shop", mine.id):
        assert [hit["owner"] for hit in bob.hits("kiwi", project=name)] == [None, alice.name]
    assert bob.found("kiwi", exclude_projects=[mine.id]) == bob.found("kiwi", agent="pi") == []
    assert (bob.listed(project="diary"), bob.listed(limit=1)) == ([], ["two"])


@on_sqlite
def test_a_machine_that_missed_a_merge_cannot_share_the_survivor_by_the_old_id(alice, bob):
    alice.send(project(merged_into=DIARY), project("diary"))
    asked = {"project": SHOP, "user": bob.name, "scope": "sessions"}
    assert "merged" in alice.http.post("/v1/shares", json=asked).json()["error"]["message"]
    assert shares(alice) == []


def test_one_owner_cannot_take_all_of_a_readers_places(database_url, monkeypatch):
    def give(owner, name, scope="sessions"):
        asked = sharing.Offer(stable_id(name), "bob", scope)
        with database.writing(owner) as records:
            apply.apply_changes(records, [project(name)])
        offered = sharing._handle_offer(ApiCall(database, owner, {}, asked)).share
        return sharing._handle_accept(ApiCall(database, bob, {"id": offered.id}, None)).share

    monkeypatch.setattr(sharing, "MAX_FROM_ONE", 2)
    monkeypatch.setattr(sharing, "MAX_RECEIVED", 3)
    with closing(open_database(database_url)) as database:
        names = "alice", "bob", "carol"
        alice, bob, carol = (
            api_keys.find_user(database, api_keys.create(database, n)[1]) for n in names
        )
        for name in "ab":
            give(alice, name)
        with pytest.raises(HttpError, match="Revoke one"):
            give(alice, "c")
        assert (give(alice, "a", "knowledge").scope, give(carol, "a").owner) == (
            "knowledge",
            "carol",
        )
        with pytest.raises(HttpError, match="must leave one"):
            give(carol, "b")


def test_a_forged_cursor_opens_no_stream(alice, bob, reader):
    alice.send(session(), message("hello"))
    cursor = reader.page()["cursor"]
    alice.http.delete(f"/v1/shares/{shares(alice)[0]['id']}").raise_for_status()
    alice.send(message("later", number=1))
    for forged in (cursor, Follower(alice).page()["cursor"]):
        page = Follower(bob).page(cursor=forged)
        assert (page["shares"], page["groups"]) == ([], [])


@on_postgres
def test_after_any_history_a_reader_who_followed_has_what_a_new_one_gets(alice, bob, reader):
    chance, own = random.Random(7), Follower(alice)
    for step in range(150):
        name, other = chance.sample("abcdefgh", 2)
        placed = {"project": chance.choice([SHOP, SHOP, DIARY]), "revision": step}
        changes = [
            session(name, **placed),
            subagent(name, other, **placed),
            message(f"m{step}", name, step),
            entry(f"e{name}", **placed),
            version(f"v{step}", f"e{name}"),
            rule(f"r{name}", status=chance.choice(["active", "rejected"]), **placed),
        ]
        rare = [forget(name), erase(f"e{name}")] if step % 30 == 29 else []
        alice.send(*chance.sample(changes, 2), *rare)
        if chance.random() < 0.3:
            assert reader.shared() == Follower(bob).shared(), json.dumps(reader.last)
            own.pull()
    own.pull()
    (new := Follower(alice)).pull()
    assert reader.texts()
    assert new.copies[None].items() <= own.copies[None].items()
