import base64
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import msgspec
import pytest

from recalletta.model import stable_id
from recalletta.redact import make_scrub
from recalletta_service.sync import feed_page
from tests.service.account import message, on_sqlite, project, session
from tests.service.follower import (
    Follower,
    entry,
    erase,
    forget,
    mail,
    pin,
    rule,
    share,
    upload,
    version,
)


def test_every_kind_comes_back_as_it_was_sent_with_history_last(alice):
    sent = [session(), message("hello"), project(), rule(), entry(), version("text"), pin("setup")]
    sent += [mail("hi"), forget("old"), erase("stale"), make_scrub("zyxgone")]
    sent += [{"kind": "note", "id": "n", "text": "newer"}]
    alice.send(*sent)
    follower = Follower(alice)
    got = follower.pull()
    expected = json.loads(msgspec.json.encode(sent))
    assert sorted(got, key=lambda c: c["kind"]) == sorted(expected, key=lambda c: c["kind"])
    assert [change["kind"] for change in got[-2:]] == ["session", "message"]
    assert follower.pull() == []
    assert not follower.last["restored"]


def test_a_change_is_held_until_all_that_it_belongs_to_has_come(alice):
    follower = Follower(alice)
    for number, order in enumerate(permutations(range(3))):
        name = f"p{number}"
        home = {"project": stable_id(name)}
        steps = [
            [project(name)],
            [session(f"s{name}", **home), entry(f"e{name}", **home), rule(f"r{name}", **home)],
            [message("hello", f"s{name}"), version("text", f"e{name}")],
        ]
        for step in order:
            alice.send(*steps[step])
            follower.pull()
        assert len(follower.copies[None]) == 6 * (number + 1)


def test_an_origin_is_spared_only_what_it_has_just_so(alice):
    uploader, other = Follower(alice, "here"), Follower(alice, "there")
    upload(alice, project(), session(), message("plain"), origin="here")
    assert (uploader.kinds(), other.kinds()) == ([], ["project", "session", "message"])
    upload(alice, message("use ghp_" + "zyx9" * 9, number=1), origin="here")
    assert uploader.pull()[-1]["text"] == "use [REDACTED:github-token]"
    upload(alice, make_scrub("plain"), origin="here")
    assert [c["text"] for c in uploader.pull() if "text" in c] == ["[REDACTED:forgotten]"]
    upload(alice, project(aliases=["folder:a:/x"]), origin="there")
    upload(alice, project(aliases=["folder:b:/y"]), origin="here")
    assert uploader.pull()[0]["aliases"] == ["folder:a:/x", "folder:b:/y"]


def test_pages_are_bounded_and_a_deletion_overtakes_a_backlog(alice):
    count = feed_page.MAX_ROWS + 100
    alice.send(project(), session(), *(message("m", number=n) for n in range(count)))
    follower = Follower(alice)
    first = follower.page()
    assert (first["more"], len(first["groups"][0]["changes"])) == (True, feed_page.MAX_ROWS)
    alice.send(forget("other"), session(title="Later", revision=1))
    assert follower.kinds()[:3] == ["tombstone", "project", "session"]
    assert len(follower.copies[None]) == count + 3


@on_sqlite
def test_a_page_ends_at_its_size_and_any_one_change_fits(alice):
    sizes = [feed_page.MAX_BYTES + 10, 10]
    alice.send(project(), session(), *(message("." * s, number=n) for n, s in enumerate(sizes)))
    follower = Follower(alice)
    got = [follower.page()["groups"][0]["changes"][-1]["text"] for _ in sizes]
    assert [*map(len, got)] == sizes
    assert [alice.read(offset=offset)["next_offset"] for offset in (0, 1)] == [1, None]


def test_a_follower_misses_nothing_while_many_machines_write(alice):
    def write(name):
        for number in range(10):
            alice.send(message("m", name, number), session(name, revision=number), project())

    follower = Follower(alice)
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, name) for name in "abcd"]
        while not all(writer.done() for writer in writers):
            follower.page()
    follower.pull()
    assert len(follower.copies[None]) == 1 + 4 * 11


@pytest.mark.parametrize("damage", ["x", "é", "e30=", "W10=", "W1tb" * 30_000], ids=len)
@on_sqlite
def test_a_damaged_cursor_starts_over(alice, damage):
    alice.send(project())
    page = Follower(alice).page(cursor=damage)
    assert (page["restored"], len(page["groups"][0]["changes"])) == (True, 1)


def test_another_users_cursor_or_one_that_is_ahead_starts_over(alice, bob):
    alice.send(project(), session(), message("hello"))
    bob.send(project("blog"))
    cursor = Follower(alice).page()["cursor"]
    page = Follower(bob).page(cursor=cursor)
    assert page["restored"]
    assert [change["name"] for change in page["groups"][0]["changes"]] == ["blog"]

    epoch, streams = json.loads(base64.urlsafe_b64decode(cursor))
    streams[""][0][1] += 1
    ahead = base64.urlsafe_b64encode(json.dumps([epoch, streams]).encode()).decode()
    assert Follower(alice).page(cursor=ahead)["restored"]


def test_a_reader_gets_the_past_and_then_the_news(alice, bob):
    alice.send(project(), session(), message("before"), rule())
    follower = Follower(bob)
    assert follower.texts() == []
    given = share(alice, bob)
    assert follower.texts() == ["before", "tabs"]
    assert follower.last["shares"] == [given]
    alice.send(message("after", number=1))
    assert follower.kinds() == ["project", "session", "message"]
