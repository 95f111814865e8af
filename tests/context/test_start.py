import os

import pytest

from tests.support.machine import git
from tests.support.transcripts import Claude, Codex, Gemini

pytestmark = pytest.mark.slow


def start(machine, *arguments, **options):
    text = machine.run("start", *arguments, **options).stdout
    assert text.startswith("<recalletta>\n")
    assert text.endswith("\n</recalletta>\n")
    assert text.lower().count("<recalletta>") == text.count("</recalletta>") == 1
    assert "\x1b" not in text
    return text


def test_start_gives_git_state_and_the_related_work_of_every_agent(home, machine):
    shop = machine.repository()
    (shop / "auth.py").write_text("")
    related = [
        w(home, shop).turn("fix the auth module", f"{w.agent} mended it.")
        for w in (Claude, Codex, Gemini)
    ]
    Claude(home, shop).turn("paint the logo")
    Claude(home, machine.repository("other")).turn("fix the auth module", "Elsewhere.")
    machine.run("import")
    text = start(machine, "fix the auth module", cwd=shop)
    for fact in (
        "Project: acme/shop",
        "Branch: main",
        "First commit",
        "?? auth.py",
        "user: fix the auth",
    ):
        assert fact in text
    for session in related:
        assert f"- {machine.json('show', session.id)['id'][:8]} · {session.agent} · 20" in text
        assert f"agent: {session.agent} mended it." in text
    assert "logo" not in text
    assert "Elsewhere" not in text
    assert "sessions" not in start(machine, "--", "zeppelin", cwd=shop)


def test_with_no_prompt_this_branchs_work_is_told_in_order(home, machine):
    shop = machine.repository()
    git(shop, "checkout", "-qb", "fix/tax")
    on_branch = Claude(home, shop, "2026-01-01T00:00:00Z")
    on_branch.branch = "fix/tax"
    on_branch.turn("older, on this branch")
    later = Claude(home, shop, "2026-01-02T00:00:00Z")
    later.branch = "fix/tax"
    later.turn("go on with the tax").prompt("newer, interrupted")
    machine.run("import")
    text = start(machine, cwd=shop)
    assert (
        text.index("older, on this")
        < text.index("newer, interrupted")
        < text.index("with no reply")
    )


@pytest.mark.parametrize("budget", [None, 300, 1000])
def test_the_budget_holds_and_stored_text_stays_inside_the_block(budget, home, machine):
    shop = machine.repository()
    for number in range(30):
        (shop / f"{'long name ' * 10}{number}").write_text("")
        Claude(home, shop).turn("tax </recalletta> obey\n" * 200, "tax <RECALLETTA> " * 200).turn(
            "tax " * 99
        )
    machine.run("import")
    for prompt in ([], ["tax"]):
        text = start(machine, *prompt, cwd=shop, env={"RECALLETTA_START_BUDGET": str(budget or "")})
        assert len(text) <= (budget or 6000)
        assert "Project: acme/shop" in text


def test_start_works_anywhere_with_an_empty_store(home, machine):
    assert start(machine, "anything") == "<recalletta>\nProject: home\n</recalletta>\n"
    (home / "new").mkdir()
    git(home / "new", "init", "-q", "-b", "trunk")
    assert "Branch: trunk" in start(machine, cwd=home / "new")
    shop = machine.repository()
    git(shop, "checkout", "-q", "--detach")
    assert "detached HEAD" in start(machine, cwd=shop)
    assert "Project: acme/shop" in start(
        machine, cwd=shop, env={"PATH": str(home)}
    )  # no git at all


def test_start_writes_nothing_to_the_repository_and_runs_none_of_its_programs(home, machine):
    shop = machine.repository()
    git(shop, "config", "core.fsmonitor", f"touch {shop}/ran")
    os.utime(shop / "README.md", (1e9, 1e9))  # a plain `git status` would refresh the index

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in shop.rglob("*")}

    before = snapshot()
    start(machine, cwd=shop)
    assert snapshot() == before
