"""A session's structure, outcomes and tokens on their way between machines and releases."""

import msgspec
import pytest
from msgspec.structs import replace

from recalletta import config, redact, sync_conflicts
from recalletta.capture import export_file
from recalletta.model import Message, Session, Usage, stable_id
from recalletta.store import erasure, messages, outbox, redaction, sessions
from recalletta.store.replication import serialize

NEW_FIELDS = ("call", "exit_status", "stopped", "undone", "planned_in", "usage")
OLD_TYPES = (None, "prompt", "task", "reply", "call", "output")


def build(replica):
    """Store a session that carries out another's plan, and has each new field. Return both ids."""
    planner, builder = replica.say("planner", "Plan the wombat"), replica.say("builder", "Build it")
    parts = [
        {"type": "plan", "text": "The numbat plan"},
        {"type": "output", "text": "No", "call": "c" * 32, "exit_status": 2, "stopped": "refused"},
        {"type": "reply", "text": "Wrong", "undone": True},
        {"type": "summary", "text": "The quokka so far"},
        {"type": "title", "text": "The quokka", "tool": "agent"},
        {"type": "todos", "text": "- [ ] Test"},
        {"type": "link", "text": "https://example.com/pull/1"},
    ]
    with replica:
        session = sessions.get(replica.store, builder)
        usual = {"session": builder, "at": session.started_at, "revision": (2, 1, 1)}
        found = [
            Message(id=stable_id(builder, str(n)), ordinal=session.started_at + n, **usual | part)
            for n, part in enumerate(parts, 1)
        ]
        session = replace(session, planned_in=planner, usage=[Usage("opus", 0, 2, 10, 5)])
        messages.save(replica.store, session, found, None)
    return planner, builder


def whole(replica, session):
    return sessions.get(replica.store, session), [*messages.iter_in_order(replica.store, session)]


def strip(change):
    """A change as 0.1.0 passes it on."""
    return {name: value for name, value in change.items() if name not in NEW_FIELDS}


def test_all_of_it_is_synced_and_exported(fleet, ann, ben, tmp_path):
    _, builder = build(ann)
    expected = whole(ann, builder)
    with (tmp_path / "export.jsonl").open("wb") as file:
        changes = serialize.export_changes(ann.store, [expected[0]], is_whole=True, project=None)
        export_file.write_jsonl(changes, file)
    with fleet.add() as other:
        export_file.import_export(other.store, tmp_path / "export.jsonl", lambda _: None)
    assert whole(other, builder) == expected
    fleet.sync()
    assert whole(ben, builder) == expected


def test_a_copy_that_the_last_release_relayed_takes_nothing_away(ann):
    session, found = whole(ann, build(ann)[1])
    for change in (session, *found):
        relayed = msgspec.convert(strip(msgspec.to_builtins(change)), type(change))
        assert (
            sync_conflicts.merge_changes(change, relayed)
            == sync_conflicts.merge_changes(relayed, change)
            == change
        )
    result = next(message for message in found if message.call)
    redacted = Message(**strip(msgspec.structs.asdict(result)) | {"text": "[REDACTED:token]"})
    assert sync_conflicts.merge_changes(result, redacted) == replace(result, text=redacted.text)
    renamed = Session(**strip(msgspec.structs.asdict(session)) | {"revision": session.revision + 1})
    assert sync_conflicts.merge_changes(session, renamed) == replace(
        session, revision=renamed.revision
    )


def test_what_an_older_service_dropped_is_sent_again_after_its_upgrade(fleet, ann, ben):
    send = fleet.hub.send

    def send_to_old_service(bodies, origin, mark):
        changes = [strip(msgspec.json.decode(body)) for body in bodies]
        changes = [c if c.get("type") in OLD_TYPES else c | {"type": "unknown"} for c in changes]
        return replace(send([*map(msgspec.json.encode, changes)], origin, mark), format=1)

    _, builder = build(ann)
    expected = whole(ann, builder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fleet.hub, "send", send_to_old_service)
        fleet.sync()
    assert outbox.count_by_state(ann.store)["parked"] == 5
    assert whole(ann, builder) == expected != whole(ben, builder)
    ann.say("later", "Hello")
    fleet.sync()
    assert whole(ben, builder) == expected
    assert outbox.count_by_state(ann.store)["parked"] == 0


@pytest.mark.parametrize("what", ["session", "string"])
def test_what_retells_the_forgotten_goes_from_every_machine(fleet, ann, ben, what):
    planner, builder = build(ann)
    fleet.sync()
    with ben:
        if what == "session":
            erasure.erase_sessions(ben.store, [planner])
        else:
            erasure.add_scrub(ben.store, redact.make_scrub("wombat"))
            redaction.redact_stored_text(ben.store, redaction.load(ben.store, config.load()))
    fleet.agreed()
    for replica in (ann, ben):
        with replica:
            assert not replica.holds("quokka")
            assert replica.holds("numbat") == (what == "string")
            assert "Build it" in replica.texts(builder)
