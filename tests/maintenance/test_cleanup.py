"""The upkeep that needs no model."""

import pytest

from recalletta import config, times
from recalletta.maintenance import cleanup
from recalletta.rules import lifecycle
from recalletta.store import maintenance_journal, meta, outbox, pins, tasks
from recalletta.store.replication import serialize
from recalletta.store.replication.apply import ChangeReceiver
from tests.support.maintenance import RULE
from tests.support.transcripts import WRITERS

OLD = 40 * times.DAY


def clean(shop, **options):
    return cleanup.run(shop.store, config.load(), **options)


@pytest.mark.slow
def test_cleanup_previews_then_applies_and_what_is_undone_stays_so(shop, machine):
    shop.rule(RULE, "active"), shop.rule("Don't use npm, use pnpm")
    shop.rule("Write docs in British English.", age=OLD)
    before = shop.rules()
    preview = machine.json("maintenance", "cleanup")
    assert len(preview["duplicates"]) == len(preview["aged_rules"]) == 1 and shop.rules() == before

    assert "Cleaned up" in machine.run("maintenance", "cleanup", "--apply").stdout
    assert shop.rules() == [("Don't use npm, use pnpm", "superseded"), (RULE, "active")]
    assert "British" in machine.run("maintenance", "changes").stdout
    for change in maintenance_journal.list_changes(shop.store, 9):
        machine.run("maintenance", "undo", change["id"][:8])
    clean(shop)
    assert shop.rules() == before


def test_a_round_with_nothing_to_do_writes_nothing(shop):
    shop.rule(RULE), shop.talk(OLD)
    clean(shop, is_routine=True)
    written = shop.store.db.total_changes
    clean(shop, is_routine=True)
    assert shop.store.db.total_changes == written

    shop.rule(RULE)
    assert clean(shop, is_routine=True).duplicates


def test_a_task_that_nobody_does_expires_without_its_text(shop):
    shop.say()
    shop.store.run("UPDATE tasks SET created_at = created_at - ?", OLD)
    clean(shop)
    assert [(task.state, task.subject) for task in tasks.select(shop.store)] == [("expired", "")]
    shop.store.run("UPDATE tasks SET due_at = due_at - ?", OLD)
    clean(shop)
    assert shop.states() == []


def test_retention_spares_what_is_recent_pinned_or_not_uploaded(shop):
    old, pinned = shop.talk(OLD), shop.talk(OLD)
    pins.set_pin(shop.store, shop.memory.session(pinned.id).id, True)
    assert clean(shop).sessions == []

    meta.Key("service", None).set(shop.store, {})
    queued, recent = shop.talk(OLD), shop.talk(times.DAY)
    waiting = outbox.count_by_state(shop.store)
    config.save("maintenance.retention_days", 30)
    assert [session.session_id for session in clean(shop).sessions] == [old.id]
    assert set(shop.memory.found("wombat")) == {pinned.id, queued.id, recent.id}
    assert outbox.count_by_state(shop.store) == waiting and not shop.store.rows(
        "SELECT * FROM tombstones"
    )


@pytest.mark.parametrize("writer", WRITERS)
def test_a_removed_session_does_not_come_back_but_may_go_on(shop, writer):
    session = writer(shop.home, shop.folder, at=times.to_iso(times.now() - OLD)).turn(
        "Old", "Older"
    )
    shop.memory.take(session)
    stored = [shop.memory.session(session.id)]
    export = list(serialize.export_changes(shop.store, stored, is_whole=True, project=None))
    config.save("maintenance.retention_days", 30)
    clean(shop)

    def bring_back():
        shop.store.run("DELETE FROM sources")
        ChangeReceiver(shop.store, config.load()).apply(export)
        return shop.memory.take(session)

    assert bring_back() == [] and shop.memory.session(session.id) is None
    session.at = None
    session.turn("New", "Newer")
    assert bring_back() == bring_back() == ["New", "Newer"]


def test_a_rejection_outlasts_the_retention_period(shop):
    session = shop.memory.session(shop.talk(OLD).id).id
    said = {"project": shop.project.id, "source": "prompt", "session": session, "quote": RULE}
    lifecycle.reject(shop.store, lifecycle.propose(shop.store, config.load(), RULE, **said))
    config.save("maintenance.retention_days", 30)
    assert len(clean(shop).sessions) == 1
    assert shop.rules() == [(RULE, "rejected")]
    assert shop.store.rows("SELECT * FROM rule_evidence") == []
