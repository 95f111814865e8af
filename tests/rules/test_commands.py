import pytest

from tests.support.hooks import fire
from tests.support.transcripts import Codex

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def test_a_rule_is_taught_given_reversed_and_reported_on(home, machine):
    old = machine.json("correct", "-r", "acme/shop", "Use pnpm, not npm")
    assert (old["status"], old["project"]) == ("active", "acme/shop")
    shop = machine.repository()
    compiled = machine.run("compile", cwd=shop).stdout
    injected = fire(machine, Codex(home, shop), "start", ALONE)
    assert injected.startswith(f"<recalletta>\n{compiled}\n") and "- Use pnpm, not npm" in compiled
    assert machine.run("start", cwd=shop).stdout.startswith(f"<recalletta>\n{compiled}\n")
    assert machine.json("compile") == []

    assert machine.json("correct", "Always", "use", "pnpm", cwd=shop)["id"] == old["id"]
    new = machine.json("review", "Use npm, not pnpm", cwd=shop)
    listed = machine.json("compile", "-r", "acme/shop", "--include-candidates")
    assert [rule["status"] for rule in listed] == ["active", "candidate"]
    assert f"Fix: recalletta confirm {new['id'][:8]}" in machine.run("health").stdout
    assert machine.json("confirm", new["id"][:6])["supersedes"] == [old["id"]]
    assert [(rule["id"], rule["status"]) for rule in machine.json("list", "-r", shop)] == [
        (new["id"], "active"),
        (old["id"], "superseded"),
    ]
    quality = machine.json("quality")
    assert [quality[key] for key in ("injected", "confirmed", "corrected_again")] == [1, 2, 1]
    assert machine.json("reject", new["id"])["status"] == "rejected"
    assert machine.json("compile", cwd=shop) == []


def test_compile_follows_the_query_and_the_pause(machine, teacher):
    teacher.correct("Always round invoice totals half up", everywhere=True)
    for number in range(20):
        teacher.correct(f"Never import module{number}")
    options = {"cwd": teacher.repo, "env": {"RECALLETTA_START_BUDGET": "400"}}
    assert "invoice" not in machine.run("compile", **options).stdout
    assert "invoice" in machine.run("compile", "--query", "fix invoice totals", **options).stdout
    machine.run("pause")
    assert machine.json("compile", **options) == []


def test_bad_input_is_explained_and_saves_nothing(machine):
    for code, words, arguments in [
        (2, "no words", ["correct", " "]),
        (2, "at most 500", ["review", "-r", "acme/new", "word " * 200]),
        (2, "not both", ["correct", "--global", "-r", "acme/new", "Use tabs"]),
        (1, "names no project", ["correct", "-r", "typo", "Use tabs"]),
        (1, "There is no rule", ["confirm", "%"]),
        (1, "not a folder", ["scan", "missing"]),
        (1, "no folder", ["publish", "missing/AGENTS.md"]),
    ]:
        assert words in machine.run(*arguments, code=code).stderr
    assert machine.json("list") == machine.json("project", "list") == []
