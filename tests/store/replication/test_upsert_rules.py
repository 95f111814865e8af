"""Rules that were stated and decided on machines that did not know of each other."""

from recalletta import config
from recalletta.rules import cleanup, lifecycle
from recalletta.store import erasure, outbox, rule_overrides, rules

PNPM, NPM = "Use pnpm, not npm", "Use npm, not pnpm"


def correct(replica, text, project=None):
    with replica:
        return lifecycle.correct(replica.store, config.load(), text, project and project.id)


def propose(replica, text, session):
    said = {"source": "prompt", "session": replica.say(session, text), "quote": text}
    with replica:
        return lifecycle.propose(replica.store, config.load(), text, project=None, **said)


def statuses(fleet):
    return {rule.text: rule.status for rule in fleet.agreed()["rules"]}


def test_of_two_opposites_one_is_superseded_everywhere(fleet, ann, ben):
    correct(ann, PNPM)
    correct(ben, NPM)
    assert statuses(fleet) == {PNPM: "active", NPM: "superseded"}
    correct(ben, NPM)  # now in knowledge of the other, whose clock is ahead
    assert statuses(fleet) == {PNPM: "superseded", NPM: "active"}


def test_an_exception_from_one_machine_withholds_a_global_rule_from_another(fleet, ann, ben):
    general, exception = correct(ann, PNPM), correct(ben, NPM, ben.project())
    assert statuses(fleet) == {PNPM: "active", NPM: "active"}
    assert rule_overrides.get_overridden(ann.store, exception.project) == {general.id: exception.id}
    assert rule_overrides.get_overridden(ann.store, None) == {}


def test_a_decision_outranks_repetitions_and_their_quotes_add_up(fleet, ann, ben):
    rule = correct(ann, PNPM)
    fleet.sync()
    lifecycle.reject(ben.store, rule)
    for session in ("one", "two", "three"):
        propose(ann, PNPM, session)
    (agreed,) = fleet.agreed()["rules"]
    assert (agreed.status, len(agreed.evidence)) == ("rejected", 3)


def test_a_quote_that_was_taken_back_stays_so(fleet, ann, ben):
    rule = correct(ann, PNPM)
    propose(ann, PNPM, "one")
    (quote,) = fleet.agreed()["rules"][0].evidence
    rules.remove_evidence(ben.store, rule.id, quote.session, quote.at)
    assert fleet.agreed()["rules"][0].evidence == []


def test_a_pull_does_not_undo_a_decision_that_is_still_queued(fleet, ann, ben):
    rule = propose(ann, PNPM, "one")
    fleet.sync()
    lifecycle.confirm(ben.store, rule)
    propose(ann, f"{PNPM}.", "one")
    ann.push()
    ben.pull()
    assert rules.get(ben.store, rule.id).status == "active"
    assert [*statuses(fleet).values()] == ["active"]


def test_a_rule_that_was_confirmed_outlives_its_forgotten_session(fleet, ann, ben):
    kept = propose(ann, PNPM, "one")
    propose(ann, "Always run the walrus tests", "one")
    fleet.sync()
    lifecycle.confirm(ann.store, kept)
    erasure.erase_sessions(ann.store, [kept.session])
    (rule,) = fleet.agreed()["rules"]
    assert (rule.id, rule.status, rule.evidence) == (kept.id, "active", [])
    assert not ben.holds("walrus")


def test_a_candidate_that_ages_out_here_can_still_be_confirmed_elsewhere(fleet, ann, ben):
    rule = propose(ben, PNPM, "one")
    fleet.sync()
    cleanup.age_out(ann.store, rules.get(ann.store, rule.id))
    outbox.PULL_AGAIN.set(ann.store, True)
    fleet.sync()
    assert not rules.get(ann.store, rule.id) and rules.get(ben.store, rule.id)
    lifecycle.confirm(ben.store, rule)
    assert statuses(fleet) == {PNPM: "active"}
