"""What a late or failed hook could not deliver is still owed to its session."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, nullcontext

import pytest

from tests.support import faults
from tests.support.hooks import fire, payload
from tests.support.hosts import Antigravity, Cursor, hook
from tests.support.transcripts import Claude, Gemini

pytestmark = pytest.mark.slow

RULE = "Always name branches after birds"
ALONE = {"RECALLETTA_NO_DAEMON": "1"}
DEADLINE = """import gc
from recalletta import hook, hook_log
next(run for run in gc.get_objects() if type(run) is hook._Run).end(hook_log.MISSED)
"""
KILLED_AS_IT_ANSWERS = """import os, signal
write = os.write
os.write = lambda fd, data: os.kill(os.getpid(), signal.SIGKILL) if fd == 1 else write(fd, data)
"""


def late_at(module):
    """With no daemon, the deadline comes just as the hook's own process imports this module."""

    @contextmanager
    def fault(machine):
        (folder := machine.home / module).mkdir(exist_ok=True)
        (folder / f"{module}.py").write_text(DEADLINE)
        before, machine.env = machine.env, machine.env | ALONE | {"PYTHONPATH": str(folder)}
        yield
        machine.env = before

    fault.__name__ = f"late_at_{module}"
    return fault


# The first comes before anything is made. The second is the redactor's, and comes after.
FAULTS = [late_at("msgspec"), late_at("re2"), faults.frozen_daemon, faults.broken_config]
under_faults = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)


@pytest.fixture
def session(home, machine):
    machine.run("correct", RULE, cwd=(repo := machine.repository()))
    return Claude(home, repo)


def lose(fault, machine, session, *kinds, **fields):
    with fault(machine):
        machine.has_deadline = fault is faults.frozen_daemon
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
    opening = fire(machine, session, "start", ALONE)
    assert RULE in opening and "zebrafish" not in opening
    lose(fault, machine, session, "start", source="compact")
    context = ask(machine, session, ALONE)
    assert RULE in context and "zebrafish" in context and "This session's id" in context


def test_a_rule_that_was_lost_with_a_prompt_comes_again_and_the_start_does_not(machine, session):
    assert RULE in fire(machine, session, "start", ALONE)
    machine.run("correct", "Never push on the day that birds migrate", cwd=session.cwd)
    lose(late_at("re2"), machine, session, "prompt")
    context = ask(machine, session, ALONE)
    assert "birds migrate" in context and RULE not in context
    assert ask(machine, session, ALONE) == ""


@pytest.mark.parametrize(
    "fields", [{"source": "resume"}, {"source": "fork"}, {"agent_id": "helper"}], ids=str
)
def test_a_lost_start_that_would_have_been_silent_leaves_nothing_owed(fields, machine, session):
    lose(late_at("msgspec"), machine, session, "start", **fields)
    assert ask(machine, session, ALONE) == ""


def test_a_start_that_arrives_settles_one_that_was_lost(machine, session):
    lose(late_at("msgspec"), machine, session, "start")
    assert RULE in fire(machine, session, "start", ALONE, source="clear")
    assert ask(machine, session, ALONE) == ""


def test_another_session_is_owed_nothing(home, machine, session):
    assert RULE in fire(machine, other := Claude(home, session.cwd), "start", ALONE)
    lose(late_at("re2"), machine, session, "start")
    assert ask(machine, other, ALONE) == ""


@under_faults
def test_what_gemini_drops_after_a_clear_outlasts_a_lost_prompt(fault, home, machine, session):
    gemini = Gemini(home, session.cwd)
    assert fire(machine, gemini, "start", ALONE, source="clear") == ""
    lose(fault, machine, gemini, "prompt")
    context = ask(machine, gemini)
    assert context.count(RULE) == context.count("This session's id") == 1
    assert ask(machine, gemini) == ""


@pytest.mark.parametrize("fault", [*FAULTS[:2], FAULTS[3]], ids=lambda fault: fault.__name__)
def test_antigravity_starts_with_the_first_prompt_that_works(fault, home, machine, session):
    def invoke():
        return str(hook(machine, "antigravity", payload, "--event", "PreInvocation", env=ALONE))

    payload = Antigravity(home, session.cwd).prompt("Hello").payload(invocationNum=0)
    with fault(machine):
        assert RULE not in invoke()
    assert RULE in invoke()
    assert invoke() == "{}"


@pytest.mark.parametrize(
    ("late", "module"), [("cursor", "msgspec"), ("cursor", "re2"), ("claude", "msgspec")]
)
def test_cursor_starts_once_whichever_of_its_two_hooks_is_late(
    late, module, home, machine, session
):
    def run(label, event):
        env = ALONE | {"CURSOR_VERSION": "3.20"}
        return str(hook(machine, label, cursor.payload(event, prompt="Hello"), env=env))

    cursor, said = Cursor(home, session.cwd), []
    for label in ("cursor", "claude"):
        with late_at(module)(machine) if label == late else nullcontext():
            said.append(run(label, "sessionStart"))
    said += [run("cursor", "beforeSubmitPrompt") for _ in range(2)]
    assert "".join(said).count(RULE) == 1


def test_a_note_that_cannot_be_followed_holds_up_no_other_hook(home, machine, session):
    (folder := home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as database:
        database.execute("CREATE TABLE session (id, parent_id, time_created, time_updated)")
    garbled = {"hook_event_name": "Stop", "session_id": "a\ud800", "cwd": session.cwd}
    assert hook(machine, "opencode", garbled, env=ALONE) is None
    assert RULE in fire(machine, session, "start", ALONE)


def test_old_marks_go_without_a_daemon_too(machine, session):
    lose(late_at("re2"), machine, session, "start")
    old = [*machine.data.glob("told/*"), *machine.data.glob("lost/*")]
    assert {path.parent.name for path in old} == {"told", "lost"}
    for path in old:
        os.utime(path, (0, 0))
    fire(machine, session, "turn-end", ALONE)
    assert [path for path in old if path.exists()] == []


def test_what_a_killed_hook_did_not_deliver_comes_with_the_next_prompt(machine, session):
    (folder := machine.home / "killer").mkdir()
    (folder / "sitecustomize.py").write_text(KILLED_AS_IT_ANSWERS)
    done = subprocess.run(
        [sys.executable, "-c", "from recalletta import hook; hook.main()", session.agent],
        input=payload(session, "start").encode(),
        env=machine.env | ALONE | {"PYTHONPATH": str(folder)},
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"")
    for marker in (machine.data / "lost").glob("*"):  # the user types a little later
        os.utime(marker, (time.time() - 5,) * 2)
    assert ask(machine, session, ALONE).count(RULE) == 1
    assert ask(machine, session, ALONE) == ""
    assert len([*(machine.data / "lost").glob("*")]) == 1
