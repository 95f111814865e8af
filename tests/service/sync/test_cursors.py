"""A database that is put back without the service's help keeps its epoch."""

import shutil
from contextlib import closing

import pytest

from recalletta_service.http import api_keys
from recalletta_service.storage import feed, open_database, shares
from recalletta_service.sync import apply, cursors
from tests.service.account import Account, message, project, session
from tests.service.follower import DIARY, SHOP, Follower, rule, share, upload

pytestmark = pytest.mark.slow


@pytest.fixture
def copy_of(engine, request, tmp_path):
    """Copies the database of a stopped service as the engine's own means would."""

    def copy(database):
        if engine == "sqlite":
            return shutil.copytree(database.parent, tmp_path / "copy") / database.name
        template = database.rpartition("/")[2]
        return request.getfixturevalue("postgres").create_database(f"TEMPLATE {template}")

    return copy


def test_a_restore_is_noticed_by_all_who_saw_more_though_others_wrote_since(
    threaded_service, copy_of
):
    alice, bob = Account(threaded_service, "alice"), Account(threaded_service, "bob")
    early = upload(alice, project(), session(), message("kept"))
    share(alice, bob)
    asleep, owner, reader = Follower(alice), Follower(alice), Follower(bob)
    asleep.pull()
    threaded_service.stop()
    backup = copy_of(threaded_service.database)
    threaded_service.start()
    late = upload(alice, message("lost", number=1))
    for follower in (owner, reader):
        follower.pull()
    threaded_service.stop()
    threaded_service.database = backup
    threaded_service.start()
    for number in range(2, 5):
        upload(alice, message("since", number=number))

    assert not upload(alice, mark=early["mark"])["restored"]
    receipt = upload(alice, mark=late["mark"])
    assert (receipt["restored"], receipt["epoch"]) == (True, late["epoch"])
    assert not upload(alice, mark=receipt["mark"])["restored"]
    assert not asleep.page()["restored"]
    for page in (owner.page(), reader.page(), asleep.page(mark=late["mark"])):
        assert page["restored"]
        assert len(page["groups"][0]["changes"]) == 6
    assert not owner.page()["restored"]


def test_a_mark_of_another_epoch_or_user_is_unknown(alice, bob):
    empty = upload(alice)
    assert not upload(alice, project(), mark=empty["mark"])["restored"]
    epoch, _, rest = (mark := upload(alice)["mark"]).partition(".")
    for wrong in (f"other.{rest}", f"{epoch}.{'9' * 30}.x", f"{epoch}.²", "."):
        assert upload(alice, mark=wrong)["restored"]
    assert upload(bob, project(), mark=mark)["restored"]


def test_old_marks_go_but_a_quiet_share_keeps_a_known_one(database_url, monkeypatch):
    monkeypatch.setattr(feed, "_MAX_MARKS", 6)
    monkeypatch.setattr(feed, "_PRUNE_EVERY", 3)
    with closing(open_database(database_url)) as database:
        alice, bob = (
            api_keys.find_user(database, api_keys.create(database, name)[1]) for name in "ab"
        )
        marks = []
        for number in range(12):
            with database.writing(alice) as records:
                apply.apply_changes(records, [project(), rule(project=DIARY, revision=number)])
                records.feed.save()
                marks.append(cursors.get_latest_mark(records, "epoch"))
                if number == 0:
                    shares.add(records, bob, SHOP, "sessions", "")
        with database.reading(alice) as records:
            assert [cursors.is_mark_lost(records, "epoch", m) for m in marks] == [True] * 6 + [
                False
            ] * 6
            assert records.feed.has_mark(shares.list_outgoing(records)[0].head.mark)
