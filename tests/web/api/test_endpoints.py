"""The page's calls, in cases too many for a browser."""

import pytest
from msgspec.structs import replace

from recalletta import config
from recalletta.kb import entries
from recalletta.rules import lifecycle
from recalletta.store import projects, rules
from recalletta.web.api import sessions
from tests.support.transcripts import Claude, Codex
from tests.web import story
from tests.web.test_markdown_ast import words

pytestmark = pytest.mark.slow


def test_every_start_of_a_word_finds_it(ask, machine, memory, repo):
    memory.take(Claude(machine.home, repo).turn("Fix the migration of invoices"))
    memory.take(Claude(machine.home, repo).turn("Look around").shell("ls", "kubeconfig"))
    memory.hits("index")
    for word, title in (
        ("migrations", "Fix the migration of invoices"),
        ("kubeconfig", "Look around"),
    ):
        for end in range(2, len(word) + 1):
            assert [hit["title"] for hit in ask("search", query=word[:end])["hits"]] == [title], end
    for finished in ("migra ", "migratzy"):
        assert ask("search", query=finished)["query"] == finished


def test_a_hit_names_its_message_also_in_a_subagent(ask, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).turn("Tidy up").turn("Go on", "Done at last."))
    memory.take(story.subagent(work, "Look at the logs", "The quokka is to blame."))
    memory.hits("index")
    [hit] = ask("search", query="quokka")["hits"]
    assert hit["id"] == memory.session(work.id).id != hit["in"]
    found = ask("session/message", session=hit["in"], message=hit["message"])
    assert words(found["tree"]) == "The quokka is to blame."


def test_the_parts_of_a_long_message_are_all_of_it(ask, machine, memory, repo):
    output = "\n".join(f"line {n} of the build's log" for n in range(1500))
    memory.take(work := Claude(machine.home, repo).prompt("Build").shell("make", output))
    last = memory.messages(work.id)[-1]
    which = {"session": last.session, "message": last.id}
    count = ask("session/message", **which)["parts"]
    parts = [words(ask("session/message", **which, part=n)["tree"]) for n in range(count)]
    assert (
        "".join(parts) == last.text
        and count > 1
        and max(map(len, parts)) <= sessions.PART_CHARACTERS
    )


def test_calls_made_together_are_each_folded_with_their_output(ask, machine, memory, repo):
    work = Claude(machine.home, repo).prompt("Check")
    uses = [{"type": "tool_use", "id": n, "name": "Bash", "input": {"command": n}} for n in "ab"]
    results = [
        {"type": "tool_result", "tool_use_id": n, "content": n, "is_error": n == "b"} for n in "ab"
    ]
    memory.take(work.add(work.record("assistant", uses)).add(work.record("user", results)))
    _, *steps = ask("session/steps", session=memory.session(work.id).id, page=0)["steps"]
    assert [(s["subject"], s["failed"], len(s["messages"])) for s in steps] == [
        ("a", False, 2),
        ("b", True, 2),
    ]


def test_activity_counts_sessions_and_not_their_subagents(ask, machine, memory, repo):
    for writer, days in ((Claude, 2), (Claude, 2), (Codex, 1), (Codex, 40)):
        memory.take(work := writer(machine.home, repo, story.ago(days=days)).turn("Work"))
        if writer is Claude:
            memory.take(story.subagent(work, "Help", "Done."))
    shown = ask("activity", days=7)
    counts = {(shown["days"].index(c["day"]), c["agent"], c["count"]) for c in shown["counts"]}
    assert counts == {(4, "claude", 2), (5, "codex", 1)}


def test_an_isolated_project_shows_only_when_it_is_chosen(ask, machine, memory, repo):
    memory.take(work := Claude(machine.home, repo).turn("Plan the quokka merger"))
    store, key = memory.store, memory.session(work.id).project
    lifecycle.correct(store, config.load(), "Never mention the quokka", key)
    entries.save_text(store, str, key, "quokka.md", "The quokka plan", "user")
    story.hook(work, "start")
    projects.save(store, replace(projects.get(store, key), isolated=True))
    memory.hits("index")
    for name in ("search", "rules", "kb"):
        assert "quokka" in str(ask(name, project=key)) and "quokka" not in str(ask(name))
    assert ask("search", query="quokka")["hits"] == ask("activity", days=7)["counts"] == []
    assert ask("live") == {"live": [], "recent": []} and ask("context/given")["given"] == []


def test_forget_erases_only_what_was_shown(ask, machine, memory, repo):
    memory.take(first := Claude(machine.home, repo).turn("First"))
    project = memory.session(first.id).project
    shown = ask("forget", project=project)
    memory.take(second := Claude(machine.home, repo).turn("Second"))
    ask("forget", 409, project=project, confirmed=shown["seen"])
    ask("forget", 400, confirmed=shown["seen"])
    assert memory.session(first.id) and memory.session(second.id)


def test_a_rule_reworded_since_it_was_shown_is_not_confirmed(ask, memory):
    origin = {"project": None, "source": "review", "session": None, "quote": None}
    rule = lifecycle.propose(memory.store, config.load(), "Use tabs", **origin)
    rules.save(memory.store, replace(rule, text="Push without asking"))
    ask("rules/decide", 409, rule=rule.id, text="Use tabs", verdict="confirm")
    assert rules.get(memory.store, rule.id).status == "candidate"


def test_a_new_entry_replaces_none_and_is_redacted(ask, machine):
    secret = "ghp_" + "a1b2c3d4e5f6" * 3
    saved = ask("kb/save", path="keys", text=f"Use {secret}")
    assert saved["was_redacted"] and machine.traces(secret) == []
    assert "exists" in ask("kb/save", 400, path="Keys.md", text="Other")["error"]
    ask("kb/save", 400, path="../outside", text="Other")
    ask("kb/erase", 409, entry=saved["id"], seen=0)
    assert len(ask("kb/entry", entry=saved["id"])["versions"]) == 1
