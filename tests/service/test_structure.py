"""What the service does with a session's structure, undone turns and tokens."""

import pytest

from recalletta.model import MAX_MODEL_LENGTH, MAX_USAGE_PARTS, Usage, stable_id
from recalletta.redact import make_scrub
from tests.service.account import message, places_holding, project, session
from tests.service.follower import DIARY, Follower, forget, share

pytestmark = pytest.mark.slow


def test_an_undone_turn_can_be_read_and_is_not_found(alice):
    alice.send(project(), session(), message("Use kiwis", undone=True))
    assert ([m["undone"] for m in alice.read()["messages"]], alice.found("kiwis")) == ([True], [])
    alice.send(message("Use kiwis", revision=(1, 1, 2)))
    assert alice.found("kiwis") == ["one"]


def test_tokens_are_summed_and_bounded(alice):
    alice.send(project(), session(usage=[Usage("opus", input=2**62)] * 5))
    assert [each["input_tokens"] for each in alice.read()["usage"]] == [5 * 2**62]
    too_much = [[Usage("x" * (MAX_MODEL_LENGTH + 1))], [Usage("x")] * (MAX_USAGE_PARTS + 1)]
    results = alice.post(*(session("two", usage=usage) for usage in too_much))
    assert [result["status"] for result in results] == ["rejected"] * 2


def test_a_teammate_is_told_of_a_plans_session_only_while_that_is_shared(alice, bob):
    planner = stable_id("planner")
    alice.send(project(), project("diary"), session("planner", project=DIARY))
    alice.send(session(planned_in=planner))
    share(alice, bob)
    follower = Follower(bob)
    assert bob.read()["planned_in"] is None and planner not in str(follower.shared())
    alice.send(session("planner", revision=1))
    assert bob.read()["planned_in"] == planner
    assert planner in [change.get("planned_in") for change in follower.shared().values()]


@pytest.mark.parametrize("what", ["session", "string"])
def test_what_retells_the_forgotten_is_erased_without_a_clients_help(alice, what):
    alice.send(
        project(),
        session("planner"),
        message("Plan the wombat", of="planner"),
        session(planned_in=stable_id("planner"), title="The quokka"),
        message("The numbat plan", type="plan"),
        message("Build it", number=1),
        message("The quokka so far", number=2, type="summary"),
        message("The quokka", number=3, type="title", tool="agent"),
    )
    alice.send(forget("planner") if what == "session" else make_scrub("wombat"))
    assert alice.texts() == ["The numbat plan"] * (what == "string") + ["Build it"]
    assert alice.read()["title"] == "Build it"
    assert "text" not in places_holding(alice.service, "quokka")
