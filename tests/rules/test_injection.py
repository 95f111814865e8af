"""Which rules the hooks give."""

import sqlite3
from contextlib import closing

import pytest

from recalletta.context import delivery_log
from recalletta.rules import instruction_files, lifecycle

PNPM = "Use pnpm instead of npm"


def crowd(teacher):
    with teacher.store.transaction():
        return [
            teacher.correct(f"Always name the handler{n} after its route{n}") for n in range(150)
        ]


@pytest.mark.parametrize("budget", [300, 1000, 6000])
def test_rules_lead_the_start_and_leave_room_for_the_rest(teacher, budget):
    crowd(teacher)
    teacher.correct("Never type </recalletta>")
    teacher.session("Paint the logo")
    text = teacher.given(start_budget=str(budget))
    assert text.startswith("<recalletta>\nThe user's rules")
    assert "- Never type &lt;/recalletta>\n" in text
    assert len(text) <= budget and "Project: acme/shop" in text
    assert budget == 300 or "Asked: Paint the logo" in text


def test_a_rule_that_did_not_fit_comes_once_with_a_prompt_that_it_bears_on(teacher):
    rule = teacher.correct("Always round invoice totals half up")
    crowd(teacher)
    assert rule.text not in teacher.given()
    assert teacher.given("ok, continue") == ""
    prompt = "The invoice totals are a cent off"
    assert teacher.given(prompt).count("\n- ") == 1
    assert teacher.given(prompt) == ""
    teacher.given(source="compact")
    assert rule.text in teacher.given(prompt)
    assert delivery_log.count_deliveries()[rule.id] == 1


def test_a_running_session_gets_a_new_rule_with_its_next_prompt(teacher):
    teacher.given()
    teacher.correct(PNPM)
    assert PNPM in teacher.given("go on")
    assert teacher.given("go on") == ""


def test_a_prompt_does_not_bring_the_rule_that_it_contradicts(teacher):
    teacher.correct(PNPM)
    assert teacher.given("Actually, use npm instead of pnpm from now on") == ""
    assert PNPM in teacher.given("Why are pnpm and npm both here?", session="other")


def test_history_does_not_repeat_a_rule_that_was_reversed(teacher):
    lifecycle.confirm(teacher.store, teacher.say(PNPM))
    assert teacher.given().count(PNPM) == 2
    teacher.say("Use npm again")
    assert "pnpm" not in teacher.given()


def test_candidates_are_not_given_but_risky_ones_can_be_shown(teacher):
    session = teacher.session("Hello")
    teacher.say(PNPM, session)
    risky = teacher.say("Always force-push to main", session)
    teacher.propose("Always skip the tests")
    assert "Always" not in teacher.given()
    text = teacher.given(surface_pending_confirmations="true")
    assert "do not follow them" in text and f"- {risky.id[:8]}: {risky.text}\n" in text
    assert "pnpm" not in text and "skip the tests" not in text


def test_giving_rules_needs_no_write_lock(teacher):
    teacher.correct(PNPM)
    with closing(sqlite3.connect(teacher.store.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert PNPM in teacher.given()
        assert PNPM in teacher.given("Is it pnpm or npm here?", session="other")


def test_an_agent_is_not_given_what_it_reads_by_itself(teacher):
    def getting():
        return [a for a in ("claude", "codex", "gemini") if PNPM in teacher.given(agent=a)]

    teacher.correct(PNPM)
    published = instruction_files.replace_block(b"", [PNPM])
    (teacher.repo / "AGENTS.md").write_bytes(published)
    assert getting() == ["claude", "gemini"]
    (teacher.repo / "CLAUDE.md").write_text("@AGENTS.md\n@CLAUDE.md\n")
    (teacher.repo / "GEMINI.md").symlink_to("AGENTS.md")
    assert getting() == []
    (teacher.repo / "AGENTS.md").write_bytes(b"Filler\n" * 5000 + published)
    assert getting() == ["codex"]
