"""`confirm` with no ID, on a real pseudo-terminal and without one."""

import os
import pty
import random
import subprocess
from contextlib import suppress

import pytest

from recalletta.cli.rule_review import parse_verdicts
from recalletta.errors import UsageError
from tests.support.invokers import AGENT

TEXTS = ["Never edit the vendor folder", "Keep commits small", "Always force-push to main"]


def review(machine, *answers, env=None, meanwhile=lambda: None):
    """Type each answer once it is asked for. Returns the exit status and all that was shown."""
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = [*machine.command("recalletta"), "confirm"]
    with subprocess.Popen(command, env=machine.environment(env), **streams) as process:
        os.close(terminal)
        shown, waiting = b"", list(answers)
        with suppress(OSError):  # the command has closed the terminal
            while chunk := os.read(keyboard, 4096):
                shown += chunk
                if shown.endswith((b"Keep: ", b"[y/N] ")):
                    meanwhile()
                    os.write(keyboard, waiting.pop(0).encode() if waiting else b"\x04")
        os.close(keyboard)
    return process.returncode, shown.decode()


@pytest.fixture
def waiting(teacher):
    """Three candidates, best first: one with a quote, one from a review, and an agent's."""
    teacher.propose(TEXTS[2])
    teacher.propose(TEXTS[1], "review")
    return teacher.say(TEXTS[0])


def statuses(machine):
    found = {rule["text"]: rule["status"] for rule in machine.json("list")}
    return [found[text] for text in TEXTS]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["1 r 3\n"], ["active", "candidate", "rejected"]),
        (["all\n"], ["active", "active", "candidate"]),
        (["7\n", "3 r rest\n"], ["rejected", "rejected", "active"]),
        (["\n"], ["candidate"] * 3),
    ],
)
def test_candidates_are_kept_rejected_or_skipped_by_number(machine, waiting, answers, expected):
    status, shown = review(machine, *answers)
    assert (status, statuses(machine)) == (0, expected)
    assert sorted(TEXTS, key=shown.index) == TEXTS
    assert "acme/shop, 1 session]" in shown and f'"{TEXTS[0]}"' in shown
    assert "risky, not found in your words" in shown


@pytest.mark.slow
def test_the_end_of_input_and_an_agent_decide_nothing(machine, waiting):
    assert review(machine)[0] == 1
    status, shown = review(machine, "all\n", "\n", env=AGENT)
    assert status == 1 and "Only the user can" in shown
    assert statuses(machine) == ["candidate"] * 3


@pytest.mark.slow
def test_a_candidate_that_is_reworded_while_the_user_reads_is_left(machine, waiting):
    def reword():
        machine.sql("UPDATE rules SET text = 'Never edit' WHERE id = ?", waiting.id)

    _, shown = review(machine, "1-2\n", meanwhile=reword)
    assert "1: That rule was reworded" in shown
    assert [r["text"] for r in machine.json("list") if r["status"] == "active"] == [TEXTS[1]]


@pytest.mark.slow
def test_without_a_terminal_candidates_are_only_listed(machine, waiting):
    done = machine.run("confirm", stdin="all\n")
    assert done.stdout.startswith(f"{waiting.id[:8]}  {TEXTS[0]}  [acme/shop, 1 session]\n")
    assert "Nothing was changed" in done.stderr
    assert [(r["text"], r["sessions"]) for r in machine.json("confirm")] == [
        *zip(TEXTS, (1, 0, 0), strict=True)
    ]
    assert statuses(machine) == ["candidate"] * 3


@pytest.mark.slow
def test_an_agent_is_not_shown_the_candidates_of_a_private_project(machine, waiting):
    machine.run("project", "set", "acme/shop", "--isolated")
    assert machine.json("confirm", env=AGENT) == []
    assert len(machine.json("confirm")) == 3


@pytest.mark.parametrize("answer", ["0", "4", "3-1", "1 r 1", "all r rest", "yes", "1-", "²"])
def test_an_unclear_answer_is_refused(answer):
    with pytest.raises(UsageError):
        parse_verdicts(answer, [False] * 3)


def test_any_answer_names_only_listed_candidates_and_keeps_a_risky_one_only_by_number():
    pick = random.Random(1)
    assert parse_verdicts("r2,k1", [False] * 3) == {1: "reject", 0: "confirm"}
    for _ in range(2000):
        answer = "".join(pick.choices(["1", "2", "-", " ", ",", "r", "k", "all", "rest"], k=5))
        with suppress(UsageError):
            verdicts = parse_verdicts(answer, [False, False, True])
            assert set(verdicts) <= {0, 1, 2} and verdicts.get(2) != "confirm"
