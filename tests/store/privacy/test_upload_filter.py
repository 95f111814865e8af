"""What must stay on a machine does, and what is deleted on one is erased on all."""

import dataclasses
import json

import pytest
from msgspec.structs import replace

from recalletta import config, paths, redact, times
from recalletta.maintenance import retention
from recalletta.model import Entry, Message, Quote, Rule, Session, Tombstone, Version, stable_id
from recalletta.rules import lifecycle
from recalletta.store import erasure, mail, messages, outbox, pins, projects, rules, sessions
from recalletta.store.projects import local_only as choices
from recalletta.store.replication import deferred as waiting
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.sync import account

ONE, TWO, THREE = "1" * 32, "2" * 32, "3" * 32


def configure(replica, monkeypatch, **settings):
    """For that machine alone."""
    load, folder = config.load, str(replica.folder)

    def loaded():
        is_there = paths.data_dir().startswith(folder)
        return dataclasses.replace(load(), **settings) if is_there else load()

    monkeypatch.setattr(config, "load", loaded)


def propose(replica, text, session, quote=None):
    said = {"source": "prompt", "session": session, "quote": quote or text}
    return lifecycle.propose(replica.store, config.load(), text, project=None, **said)


def receive(replica, *received):
    receiver = ChangeReceiver(replica.store, config.load(), pulled=True)
    receiver.apply(received)
    return receiver


@pytest.fixture(params=["local-only", "excluded"])
def hide(request, ben, monkeypatch):
    """Keeps Ben's project `walrus` on his machine, or lets it go."""

    def local_only(is_hidden):
        (choices.enable if is_hidden else choices.withdraw)(ben.store, ben.project("walrus"))

    def exclude(is_hidden):
        configure(ben, monkeypatch, capture_exclude=(str(ben.work / "walrus"),) * is_hidden)

    return local_only if request.param == "local-only" else exclude


def test_nothing_of_a_private_project_leaves_until_it_is_private_no_more(fleet, ann, ben, hide):
    project = ben.project("walrus")
    private, public = ben.say("private", "The walrus", project), ben.say("public", "Hello")
    pins.set_pin(ben.store, ben.write("walrus.md", "The walrus", project).id, True)
    pins.set_pin(ben.store, private, True)
    lifecycle.correct(ben.store, config.load(), "Always feed the walrus", project.id)
    propose(ben, "Never wake the walrus", private)
    propose(ben, "Use pnpm, not npm", private, "Use pnpm, not npm, for the walrus")
    propose(ben, "Use pnpm, not npm", public)
    mail.add(ben.store, private, "tool", public, "From the walrus")
    mail.add(ben.store, public, "tool", private, "To the walrus")
    hide(True)
    ben.write("later.md", "A later walrus", project)
    fleet.sync()
    sent = json.dumps(fleet.hub.uploads)
    assert "walrus" not in sent and private not in sent and '"pin"' not in sent

    (rule,) = rules.select(ann.store)
    lifecycle.reject(ann.store, rule)
    fleet.sync()
    assert (
        len(rules.list_evidence(ben.store, rule.id)) == 2
    )  # the private quote is not lost to that

    hide(False)
    agreed = fleet.agreed()
    assert [len(agreed[part]) for part in ("rules", "entries", "pins", "mail")] == [3, 2, 2, 2]


def test_mail_of_a_session_that_is_not_stored_waits_until_it_is(fleet, ann, ben):
    mail.add(ben.store, stable_id("tool", "late"), "tool", ben.say("first", "Hello"), "Ready")
    fleet.sync()
    assert mail.list_waiting_recipients(ann.store) == []
    ben.say("late", "Hello")
    assert [letter.text for letter in fleet.agreed()["mail"]] == ["Ready"]


def test_a_local_only_project_takes_nothing_and_catches_up_afterwards(fleet, ann, ben):
    ben.project(remote=False)  # so that its id is not the one that Ann derives
    projects.save(ben.store, replace(ben.project(), local_only=True))
    session = ann.say("one", "The walrus")
    pins.set_pin(ann.store, ann.write("notes.md", "The walrus", ann.project()).id, True)
    mail.add(ann.store, None, None, session, "The walrus")
    fleet.sync()
    assert not ben.holds("walrus") and ben.folder.name not in json.dumps(fleet.hub.uploads)
    choices.withdraw(ben.store, ben.project())
    assert fleet.agreed()["messages"] and ben.texts(session) == ["The walrus"]


def test_forgetting_wins_over_later_turns_and_their_subagents(fleet, ann, ben):
    session = ann.say("one", "The walrus")
    fleet.sync()
    erasure.erase_sessions(ben.store, [session])
    ben.push()
    ann.say("one", "More of the walrus")
    ann.say("helper", "A walrus to help", parent=session)
    propose(ann, "Never wake the walrus", session)
    mail.add(ann.store, None, None, session, "To the walrus")
    agreed = fleet.agreed()
    assert agreed["sessions"] == agreed["rules"] == agreed["mail"] == []
    assert not ann.holds("walrus") and not ben.holds("walrus")


def scattered(replica):
    """The word in everything that holds text."""
    session = replica.say("one", "The walrus")
    replica.write("walrus.md", "The walrus")
    propose(replica, "Never wake the walrus", session)
    mail.add(replica.store, None, None, session, "To the walrus")


def test_a_pulled_scrub_erases_without_a_word_in_return(fleet, ann, ben):
    scattered(ann)
    fleet.sync()
    erasure.add_scrub(ben.store, redact.make_scrub("walrus"))
    ben.push()
    ann.pull()
    assert not ann.holds("walrus") and ann.queued() == []
    fleet.agreed()


def test_a_pattern_on_one_machine_erases_on_the_others(fleet, ann, ben, monkeypatch):
    scattered(ann)
    fleet.sync()
    configure(ben, monkeypatch, redact_patterns=("wal.us",))
    fleet.agreed()
    assert not ann.holds("walrus")


def test_a_retraction_erases_though_the_other_machine_has_had_more_redactors(
    fleet, ann, ben, monkeypatch
):
    session = ann.say("one", "The walrus and the quokka")
    fleet.sync()
    configure(ben, monkeypatch, redact_patterns=("quo.ka",))
    fleet.sync()
    (message,) = messages.iter_in_order(ann.store, session)
    gone = messages.make_retraction(message, (1, 1, 2))
    messages.save(ann.store, sessions.get(ann.store, session), [gone], None)
    assert fleet.agreed()["messages"] == [[]]
    ben.skew += times.HOUR
    with ben:
        assert not ben.holds("walrus")


def retract(replica, session):
    message = next(messages.iter_in_order(replica.store, session))
    gone = messages.make_retraction(message, (2, *message.revision[1:]))
    messages.save(replica.store, sessions.get(replica.store, session), [gone], None)


def test_retractions_share_one_purge_which_a_scrub_does_not_wait_for(fleet, ann, ben):
    for number in range(3):
        session = ann.say("one", f"Walrus number {number}")
    fleet.sync()
    for _ in range(3):
        retract(ann, session)
        fleet.sync()
        assert erasure.purge(ben.store) and erasure.count_indexed(ben.store) == 0
    erasure.add_scrub(ann.store, redact.make_scrub("Walrus number 2"))
    fleet.sync()
    assert not ben.holds("number 2") and erasure.count_indexed(ben.store) == 1


def test_a_scrub_reaches_a_projects_name_and_another_machines_folders(fleet, ann, ben):
    ann.say("one", "Hello", ann.project("walrus", remote=False))
    fleet.sync()
    assert ben.holds("walrus")
    erasure.add_scrub(ann.store, redact.make_scrub("walrus"))
    fleet.agreed()
    assert not ben.holds("walrus")


def test_a_pattern_keeps_a_projects_name_and_folders_from_leaving(fleet, ben, monkeypatch):
    configure(ben, monkeypatch, redact_patterns=("wal.us",))
    ben.say("one", "Hello", ben.project("walrus"))
    fleet.sync()
    (project,) = (change for change in fleet.hub.uploads if change["kind"] == "project")
    assert "walrus" not in json.dumps(project)


def test_another_account_gets_no_quote_of_a_pulled_session(fleet, ann, ben):
    propose(ben, "Use pnpm, not npm", ben.say("own", "Hello"))
    fleet.sync()
    propose(ann, "Use pnpm, not npm", ann.say("hers", "Hi"), "Use pnpm, not npm, for the walrus")
    fleet.sync()
    assert ben.holds("walrus")
    fleet.hub.database.close()
    fleet.hub.start(fleet.folder / "other.db")
    with ben:
        other = account.Account("http://other", "alice", fleet.hub.database.epoch(), "")
        account.log_in(ben.store, other, fleet.hub.key)
    fleet.hub.uploads.clear()
    ben.push()
    assert "pnpm" in (sent := json.dumps(fleet.hub.uploads)) and "walrus" not in sent


def test_retention_is_neither_undone_by_a_pull_nor_felt_elsewhere(fleet, ann, ben, monkeypatch):
    session = ann.say("old", "The walrus", at=times.now() - 400 * times.DAY)
    said = {"source": "prompt", "session": session, "quote": "Never wake the walrus"}
    at = sessions.get(ann.store, session).updated_at
    lifecycle.propose(ann.store, config.load(), said["quote"], project=None, said_at=at, **said)
    before = fleet.agreed()
    assert retention.remove_overdue(
        ben.store, dataclasses.replace(config.load(), maintenance_retention_days=1)
    )
    outbox.PULL_AGAIN.set(ben.store, True)
    fleet.sync()
    assert not ben.holds("walrus") and ann.view() == before
    ann.say("old", "Resumed")
    fleet.sync()
    assert ben.texts(session) == ["Resumed"]


def orphans():
    """Each waits for something, and the last for a later release."""
    said = {"type": "prompt", "text": "walrus", "at": 1, "ordinal": 1, "revision": (1, 1, 1)}
    rule = {"text": "walrus", "status": "candidate", "source": "prompt"}
    helper = {"agent": "tool", "session_id": "x", "parent": ONE, "relation": "subagent"}
    return [
        Message(id=ONE, session=ONE, **said),
        Session(id=TWO, project=THREE, title="walrus", **helper),
        Message(id=TWO, session=TWO, **said),
        Rule(id=ONE, project=THREE, evidence=[Quote(ONE, "walrus", 1)], **rule),
        {"kind": "bookmark", "id": THREE, "session": ONE, "note": "walrus"},
    ]


@pytest.mark.parametrize("deletion", [Tombstone(id=ONE), redact.make_scrub("walrus")])
def test_what_cannot_be_applied_yet_is_kept_and_erased_like_the_rest(ben, deletion):
    receive(ben, *orphans())
    assert ben.holds("walrus")
    assert receive(ben, deletion).erased
    ben.pull()
    assert not ben.holds("walrus")
    receive(ben, *orphans())
    assert not ben.holds("walrus")


@pytest.mark.parametrize("entry_first", [True, False])
@pytest.mark.parametrize("entry_pulled", [True, False])
def test_an_entry_and_its_version_meet_however_each_came(ben, entry_first, entry_pulled):
    version = Version(id=TWO, entry=ONE, author="user", at=1, text="Hi")
    both = [(Entry(id=ONE, path="notes.md"), entry_pulled), (version, not entry_pulled)]
    for change, pulled in both if entry_first else reversed(both):
        ChangeReceiver(ben.store, config.load(), pulled=pulled).apply([change])
    assert ben.entries()["notes.md"].version.text == "Hi"
    assert ben.queued() == ["version" if entry_pulled else "entry"]


def test_a_pulled_project_cloned_inside_a_local_only_one_is_local_only(fleet, ann, ben):
    ann.say("one", "Hello")
    fleet.sync()
    projects.save(ben.store, replace(ben.project("work", remote=False), local_only=True))
    assert ben.project("work/shop", remote="example.com/acme/shop").local_only


def test_an_unknown_kind_is_applied_after_an_upgrade(ben, monkeypatch):
    version = {"kind": "version", "id": TWO, "entry": ONE, "author": "user", "at": 1, "text": "Hi"}
    with monkeypatch.context() as earlier:
        earlier.setattr(waiting, "__version__", "0.0.1")
        earlier.setattr("recalletta.store.replication.apply.Change", Entry | Session)
        receive(ben, Entry(id=ONE, path="notes.md"), version)
        assert ben.entries() == {}
    assert receive(ben).knowledge_count == 1
    assert ben.entries()["notes.md"].version.text == "Hi"
