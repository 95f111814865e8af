"""What a late or failed hook could not deliver is still owed to its session."""

from contextlib import contextmanager

import pytest

from tests.support import faults
from tests.support.hooks import fire
from tests.support.transcripts import Claude

RULE = "Always name branches after birds"
ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def hanging(module):
    """With no daemon, the hook's own process never gets past the import of this module."""

    @contextmanager
    def fault(machine):
        (folder := machine.home / "slow").mkdir(exist_ok=True)
        (folder / f"{module}.py").write_text("import time; time.sleep(60)")
        before, machine.env = machine.env, machine.env | ALONE | {"PYTHONPATH": str(folder)}
        yield
        machine.env = before

    fault.__name__ = f"hanging_{module}"
    return fault


# The first comes before anything is made. The second is the redactor's, and comes after.
FAULTS = [hanging("msgspec"), hanging("re2"), faults.frozen_daemon, faults.broken_config]
under_faults = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)


@pytest.fixture
def session(home, machine):
    machine.run("correct", RULE, cwd=(repo := machine.repository()))
    return Claude(home, repo)


def lose(fault, machine, session, *kinds, **fields):
    with fault(machine):
        machine.has_deadline = True
        for kind in kinds:
            assert "birds" not in fire(machine, session, kind, prompt="Hello", **fields)
        machine.has_deadline = False


def ask(machine, session, env=None):
    return fire(machine, session, "prompt", env, prompt="Hello")


@under_faults
@pytest.mark.parametrize("lost", [["start"], ["start", "prompt"]], ids=" and ".join)
def test_a_lost_start_comes_with_the_next_prompt_once(fault, lost, machine, session):
    lose(fault, machine, session, *lost)
    context = ask(machine, session)
    assert context.count(RULE) == context.count("This session's id") == 1
    assert ask(machine, session) == ""


@pytest.mark.parametrize("fault", FAULTS[:2], ids=lambda fault: fault.__name__)
def test_a_start_that_is_lost_after_a_compaction_brings_back_the_goal(fault, machine, session):
    session.turn("Move the zebrafish exporter to port 7431")
    machine.run("import")
    assert RULE in fire(machine, session, "start", ALONE)
    expected = fire(machine, session, "start", ALONE, source="compact")
    assert "zebrafish" in expected
    lose(fault, machine, session, "start", source="compact")
    context = ask(machine, session, ALONE)
    assert context.splitlines()[2:] == expected.splitlines()[2:]  # less the time


def test_a_rule_that_was_lost_with_a_prompt_comes_again_and_the_start_does_not(machine, session):
    assert RULE in fire(machine, session, "start", ALONE)
    machine.run("correct", "Never push on the day that birds migrate", cwd=session.cwd)
    lose(hanging("re2"), machine, session, "prompt")
    context = ask(machine, session, ALONE)
    assert "birds migrate" in context and RULE not in context
    assert ask(machine, session, ALONE) == ""


@pytest.mark.parametrize(
    "fields", [{"source": "resume"}, {"source": "fork"}, {"agent_id": "helper"}], ids=str
)
def test_a_lost_start_that_would_have_been_silent_leaves_nothing_owed(fields, machine, session):
    lose(hanging("msgspec"), machine, session, "start", **fields)
    assert ask(machine, session, ALONE) == ""


def test_a_start_that_arrives_settles_one_that_was_lost(machine, session):
    lose(hanging("msgspec"), machine, session, "start")
    assert RULE in fire(machine, session, "start", ALONE, source="clear")
    assert ask(machine, session, ALONE) == ""


def test_another_session_is_owed_nothing(home, machine, session):
    assert RULE in fire(machine, other := Claude(home, session.cwd), "start", ALONE)
    lose(hanging("re2"), machine, session, "start")
    assert ask(machine, other, ALONE) == ""
