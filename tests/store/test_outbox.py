"""Sending all again, and what a machine makes of all that a service has gathered."""

from recalletta import config, times
from recalletta.rules import from_prompts, lifecycle
from recalletta.store import outbox, rule_overrides, rules
from recalletta.sync import puller, uploader
from tests.store.privacy.test_upload_filter import configure, propose


def lose_everything(fleet):
    fleet.hub.database.close()
    fleet.hub.start(fleet.folder / "empty.db")


def test_history_is_queued_by_the_session_and_a_new_turn_goes_ahead_of_it(fleet, ann, monkeypatch):
    for number in range(12):
        ann.say(f"session {number // 4}", f"Old {number}")
    before = fleet.agreed()
    lose_everything(fleet)
    ann.pull()
    assert len(ann.queued()) == 4 and outbox.count_by_state(ann.store)["pending"] == 16
    monkeypatch.setattr(uploader, "_BATCH_ITEMS", 2)
    fleet.hub.uploads.clear()
    new = ann.say("new", "New")
    ann.push()
    sent = [change["text"] for change in fleet.hub.uploads if change["kind"] == "message"]
    assert sent == ["New", *(f"Old {n}" for start in (8, 4, 0) for n in range(start, start + 4))]
    fleet.add()
    after = fleet.agreed()
    assert [s for s in after["sessions"] if s.id != new] == before["sessions"]


def test_an_exclusion_does_not_hold_back_what_was_pulled(fleet, ann, ben, monkeypatch):
    session = ann.say("hers", "Hello")
    fleet.sync()
    configure(ben, monkeypatch, capture_only=(str(ben.work / "other"),))
    fleet.replicas.remove(ann)
    ann.store.close()
    lose_everything(fleet)
    new = fleet.add()
    fleet.sync()
    assert new.texts(session) == ["Hello"]


def test_an_expired_candidate_withholds_no_rule_on_a_new_machine(fleet, ben):
    lifecycle.correct(ben.store, config.load(), "Use pnpm, not npm", None)
    propose(ben, "Use npm, not pnpm", ben.say("one", "Hello"))
    assert rule_overrides.get_overridden(ben.store, None)
    ben.push()
    new = fleet.add(skew=40 * times.DAY)
    with new:
        puller.pull(new.store)
        from_prompts.reconcile_pulled_rules(new.store, config.load())
    assert [rule.status for rule in rules.select(new.store)] == ["active"]
    assert not rule_overrides.get_overridden(new.store, None)
