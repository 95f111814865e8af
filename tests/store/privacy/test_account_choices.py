"""Local-only projects and redaction patterns follow the account."""

import json
import random

import pytest
from msgspec.structs import replace

from recalletta import config, sync_conflicts
from recalletta.errors import RecallettaError
from recalletta.model import LocalOnly, Project, Session, new_id, stable_id
from recalletta.rules import lifecycle
from recalletta.store import erasure, projects, redaction, redaction_patterns
from recalletta.store.projects import local_only
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.sync import account, uploader
from recalletta.sync.service_client import ServiceError
from recalletta_service.sync import feed_page


def sent(fleet):
    return json.dumps(fleet.hub.uploads)


def set_patterns(replica, *listed, setting="redact.patterns"):
    with replica:
        config.save(setting, listed)


def redacted(replica, text):
    with replica:
        return redaction.load(replica.store, config.load()).text(text)


def log_in_elsewhere(fleet, replica):
    fleet.hub.database.close()
    fleet.hub.start(fleet.folder / "other.db")
    fleet.hub.uploads.clear()
    with replica:
        other = account.Account("http://other", "alice", fleet.hub.database.epoch(), "")
        account.log_in(replica.store, other, fleet.hub.key)


@pytest.fixture(params=["this release", "0.1.0"])
def any_service(request, fleet, monkeypatch):
    """The feed of a 0.1.0 service ignores `only_choices`, so choices must be found page by page."""
    if request.param == "0.1.0":
        feed = fleet.hub.feed
        monkeypatch.setattr(feed_page, "MAX_ROWS", 1)
        monkeypatch.setattr(fleet.hub, "feed", lambda r: feed(replace(r, only_choices=False)))


def test_a_queue_from_offline_work_is_not_uploaded(fleet, ann, ben, any_service):
    ann.say("public", "Hello")
    ann.push()
    ben.say("private", "The tusks", ben.project("walrus"))
    ben.say("other", "The quokka came")
    local_only.enable(ann.store, ann.project("walrus"))
    set_patterns(ann, "quo.ka")
    ann.push()
    ben.push()
    assert "[REDACTED:custom] came" in sent(fleet)
    for word in ("walrus", "tusks", "quokka", ann.project("walrus").id):
        assert word not in sent(fleet)


def test_a_project_is_local_only_from_its_first_session(fleet, ann, ben):
    local_only.enable(ann.store, ann.project("walrus"))
    fleet.sync()
    assert ben.project("elsewhere", remote="example.com/acme/walrus").local_only
    assert not ben.project("fork", remote="example.org/acme/walrus").local_only


def test_a_flag_that_was_set_without_a_choice_follows_too(fleet, ann, ben):
    project = ann.project("walrus")
    ann.store.run("UPDATE projects SET local_only = 1 WHERE id = ?", project.id)  # as 0.1.0 did
    fleet.sync()
    assert ben.project("walrus").local_only


def test_choices_that_were_pulled_before_an_upgrade_apply(
    fleet, ann, ben, any_service, monkeypatch
):
    local_only.enable(ann.store, ann.project())
    ann.push()
    with monkeypatch.context() as earlier:
        earlier.setattr("recalletta.store.replication.deferred.__version__", "0.0.1")
        earlier.setattr("recalletta.store.replication.apply.Change", Project | Session)
        ben.pull()
    ben.say("one", "The walrus")
    assert not ben.project().local_only
    ben.push()
    assert "walrus" not in sent(fleet)


def test_a_synced_project_without_a_remote_is_known_by_its_ids(fleet, ann, ben):
    ann.say("hers", "Hello", ann.project("notes", remote=False))
    ben.say("his", "Hi", ben.project("jots", remote=False))
    fleet.sync()
    ben.say("his", "The walrus")
    his = projects.resolve(ann.store, config.load(), "jots")
    local_only.enable(ann.store, projects.merge(ann.store, his, ann.project("notes", remote=False)))
    fleet.sync()
    assert "walrus" not in sent(fleet)


def test_a_project_that_was_only_named_and_its_clones_match(fleet, ann, ben):
    local_only.enable(ann.store, ann.project("walrus"))
    local_only.enable(ann.store, projects.create_expected(ann.store, "acme/quokka"))
    with ben:
        named = projects.create_expected(ben.store, "acme/walrus")
        lifecycle.correct(ben.store, config.load(), "Always feed the walrus", named.id)
    ben.say("one", "The quokka", ben.project("quokka"))
    fleet.sync()
    assert "walrus" not in sent(fleet) and "quokka" not in sent(fleet)


def test_a_project_that_was_begun_inside_it_meanwhile_stays_too(fleet, ann, ben):
    local_only.enable(ann.store, ann.project())
    ben.project()
    ben.say("one", "The walrus", ben.project("shop/vendor/lib"))
    fleet.sync()
    assert "walrus" not in sent(fleet)


def test_nothing_but_deletions_goes_while_the_choices_cannot_be_read(fleet, ben, monkeypatch):
    def fail(_):
        raise ServiceError("The feed is broken.", "check its log", 500)

    erasure.erase_sessions(ben.store, [ben.say("gone", "Hello")])
    ben.say("kept", "The walrus")
    monkeypatch.setattr(fleet.hub, "feed", fail)
    with ben:
        assert uploader.upload(ben.store).error
    assert [change["kind"] for change in fleet.hub.uploads] == ["tombstone"]


def test_undoing_follows_though_the_other_machine_knows_more_ids(fleet, ann, ben):
    ben.project(remote=False)
    session = ben.say("one", "The walrus", ben.project())
    ann.say("hers", "Hello")
    local_only.enable(ann.store, ann.project())
    fleet.sync()
    assert ben.project().local_only
    local_only.withdraw(ann.store, ann.project())
    fleet.agreed()
    assert ann.texts(session) == ["The walrus"] and not ben.project().local_only


@pytest.mark.parametrize("undone_first", [True, False])
def test_of_two_choices_made_at_once_the_private_one_wins(fleet, ann, ben, undone_first):
    for _ in range(3):
        local_only.enable(ann.store, ann.project())
        local_only.withdraw(ann.store, ann.project())
    local_only.enable(ben.store, ben.project())
    (ann if undone_first else ben).push()
    fleet.sync()
    assert ann.project().local_only and ben.project().local_only


def test_a_rename_from_an_earlier_reading_undoes_nothing(fleet, ann, ben):
    earlier = ben.project()
    local_only.enable(ann.store, ann.project())
    fleet.sync()
    assert projects.save(ben.store, replace(earlier, name="store")).local_only


def test_an_import_undoes_nothing(fleet, ben):
    local_only.enable(ben.store, ben.project())
    ben.push()
    (choice,) = fleet.hub.uploads
    withdrawal = LocalOnly(id=choice["id"], withdrawn=True)
    ChangeReceiver(ben.store, config.load()).apply([withdrawal])
    assert ben.project().local_only


def test_a_pattern_holds_while_any_machine_lists_it(fleet, ann, ben):
    third = fleet.add()
    for replica in (ann, ben):
        set_patterns(replica, "wal.us")
    fleet.sync()
    set_patterns(ann)
    fleet.sync()
    assert redacted(third, "walrus") == redacted(ann, "walrus") == "[REDACTED:custom]"
    set_patterns(ben)
    fleet.sync()
    assert redacted(third, "walrus") == redacted(ann, "walrus") == "walrus"


def test_a_pattern_of_a_lost_machine_can_be_removed_for_good(fleet, ann, ben):
    set_patterns(ann, "wal.us")
    fleet.sync()
    assert redaction_patterns.withdraw(ben.store, "wal.us")
    fleet.sync()
    fleet.sync()
    assert redacted(ben, "walrus") == "walrus" != redacted(ann, "walrus")


def test_a_lost_or_broken_settings_file_withdraws_nothing(fleet, ann, ben):
    set_patterns(ann, "wal.us")
    fleet.sync()
    with ann:
        config.path().write_text('redact.patterns = ["wal(us"]')
        with pytest.raises(RecallettaError):
            uploader.upload(ann.store)
        config.path().unlink()
    fleet.sync()
    assert redacted(ann, "walrus") == redacted(ben, "walrus") == "[REDACTED:custom]"


def test_a_local_pattern_is_used_and_never_sent(fleet, ann, ben):
    set_patterns(ann, "wal.us", setting="redact.local_patterns")
    ann.say("one", "The walrus")
    fleet.sync()
    assert "walrus" not in sent(fleet) and "redact_pattern" not in sent(fleet)


def test_an_invalid_pattern_stops_uploads_with_a_reason_but_not_capture(fleet, ben):
    bad = {"kind": "redact_pattern", "id": new_id(), "utf8": [*b"(?<=x)y"]}
    fleet.hub.send([json.dumps(bad).encode()], "other", None)
    ben.pull()
    session = ben.say("one", "The walrus")
    with ben:
        assert "pattern from your account" in str(uploader.upload(ben.store).error)
    assert ben.texts(session) == ["The walrus"] and "walrus" not in sent(fleet)
    redaction_patterns.withdraw(ben.store, "(?<=x)y")
    fleet.sync()
    assert "walrus" in sent(fleet)


def test_choices_hold_after_a_logout_and_only_its_own_go_to_another_account(fleet, ann, ben):
    for name in ("walrus", "unseen"):
        local_only.enable(ann.store, ann.project(name))
    set_patterns(ann, "quo.ka")
    fleet.sync()
    with ben:
        account.log_out(ben.store)
    ben.say("one", "The walrus", ben.project("walrus"))
    assert redacted(ben, "quokka") == "[REDACTED:custom]"
    log_in_elsewhere(fleet, ben)
    ben.push()
    assert [change["kind"] for change in fleet.hub.uploads] == ["local_only"]
    third = fleet.add()
    third.pull()
    assert third.project("walrus").local_only and not third.project("unseen").local_only


def test_a_service_that_lost_the_choices_gets_them_from_any_machine(fleet, ann, ben):
    local_only.enable(ann.store, ann.project())
    set_patterns(ann, "quo.ka")
    fleet.sync()
    fleet.hub.database.close()
    fleet.hub.start(fleet.folder / "restored.db")
    ben.pull()
    ben.push()
    third = fleet.add()
    third.pull()
    assert third.project().local_only and redacted(third, "quokka") == "[REDACTED:custom]"


def test_forms_of_a_choice_merge_alike_in_any_order():
    rng, choice = random.Random(1), stable_id("choice")
    for _ in range(100):
        forms = [LocalOnly(id=choice, projects=sorted(rng.sample("abcd", 2))) for _ in range(3)]
        forms += rng.choice([[], [LocalOnly(id=choice, withdrawn=True)]])
        results = []
        for _ in range(3):
            result = None
            for form in rng.sample(forms * 2, len(forms) * 2):
                result = sync_conflicts.merge_changes(result, form)
            results.append(result)
        assert results[0] == results[1] == results[2]
        assert results[0].withdrawn == forms[-1].withdrawn
