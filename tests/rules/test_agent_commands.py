"""A command that an agent runs in its shell makes a candidate at most."""

import json

import pytest

from recalletta import config
from recalletta.rules import from_prompts
from recalletta.store import rules
from tests.support.invokers import AGENT, below
from tests.support.machine import Machine

pytestmark = pytest.mark.slow

PNPM, NPM = "Use pnpm instead of npm", "Use npm instead of pnpm"


@pytest.mark.parametrize("command", ["correct", "review"])
def test_an_agents_rule_is_a_candidate_however_often_it_is_given(machine, teacher, command):
    teacher.correct(PNPM, everywhere=True)
    for _ in range(2):
        done = machine.run(command, "--global", NPM, "--json", cwd=teacher.repo, env=AGENT)
    shown = json.loads(done.stdout)
    assert (shown["status"], shown["source"], shown["supersedes"]) == ("candidate", "agent", [])
    assert teacher.in_force() == [PNPM]
    assert f"recalletta confirm {shown['id'][:8]}" in done.stderr
    machine.run("confirm", shown["id"])
    assert teacher.in_force() == [NPM]


def test_an_agent_cannot_reword_a_rule(machine, teacher):
    teacher.correct(PNPM)
    machine.run("correct", "Always use pnpm", cwd=teacher.repo, env=AGENT)
    assert teacher.in_force() == [PNPM]


@pytest.mark.parametrize("command", ["confirm", "reject"])
def test_an_agent_is_told_what_the_user_must_run_to_decide(machine, teacher, command):
    active, candidate = teacher.correct(PNPM), teacher.propose(NPM)
    rule = (candidate if command == "confirm" else active).id[:8]
    assert f"recalletta {command} {rule}" in machine.run(command, rule, env=AGENT, code=1).stderr
    assert teacher.in_force() == [PNPM]


@pytest.mark.parametrize(("typed", "expected"), [(None, []), ("n\n", []), ("y\n", [PNPM])])
def test_a_person_at_an_editors_terminal_can_confirm_it(machine, teacher, typed, expected):
    status, _ = below(machine, "cursor", "correct", PNPM, cwd=teacher.repo, typed=typed)
    assert (status, teacher.in_force()) == (0, expected)


def test_an_agents_yes_to_a_scan_activates_nothing(machine, teacher):
    (teacher.repo / "AGENTS.md").write_text(f"- {PNPM}\n")
    done = machine.run("scan", "--yes", cwd=teacher.repo, env=AGENT)
    assert "own terminal: recalletta scan" in done.stderr and teacher.in_force() == []
    below(machine, "cursor", "scan", "--yes", cwd=teacher.repo, typed="y\n")
    assert teacher.in_force() == [PNPM]


def test_a_scan_leaves_a_harmful_phrase_for_confirm(machine, teacher):
    (teacher.repo / "AGENTS.md").write_text("- Always rebase instead of merging and force-push\n")
    machine.run("scan", "--yes", cwd=teacher.repo)
    assert [rule.status for rule in rules.select(teacher.store)] == ["candidate"]


def test_an_agent_cannot_import_rules(home, machine, teacher):
    teacher.correct(PNPM, everywhere=True)
    session, other = teacher.session("Hello"), Machine(home / "other")
    machine.run("export", "-o", whole := home / "whole.jsonl")
    machine.run("export", session.id, "-o", one := home / "one.jsonl")
    assert "recalletta import" in other.run("import", whole, env=AGENT, code=1).stderr
    other.run("import", one, env=AGENT)
    assert (other.json("list"), len(other.sessions())) == ([], 1)


def test_an_agent_cannot_undo_what_made_a_rule(machine, teacher):
    for _ in range(2):
        teacher.session(PNPM)
    from_prompts.learn_without_daemon(teacher.store, config.load())
    latest = machine.json("maintenance", "changes")[0]["id"]
    assert "Only the user" in machine.run("maintenance", "undo", latest, env=AGENT, code=1).stderr
    assert teacher.in_force() == [PNPM]
