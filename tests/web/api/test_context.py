"""What the dashboard says that an agent gets is what the hooks give."""

from pathlib import Path

import pytest

from recalletta import config
from recalletta.actions import forget
from recalletta.kb import entries
from recalletta.rules import lifecycle
from recalletta.store import injections
from recalletta.store.injections import Injection
from tests.support.hooks import fire, without_own_id
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Codex
from tests.web.story import hook

pytestmark = pytest.mark.slow

PROMPT = "The zyxcart total is rounded wrongly when a coupon applies"


@pytest.fixture
def past(machine, memory):
    repo = machine.repository()
    memory.take(work := Claude(machine.home, repo).turn(PROMPT, "Rounded once, in cents."))
    project = memory.session(work.id).project
    lifecycle.correct(memory.store, config.load(), "Use pnpm, not npm", project)
    entries.save_text(memory.store, str, project, "money.md", "# Money\n\nAlways cents.", "user")
    memory.hits("index")
    return work


def test_the_preview_is_the_real_hooks_text_and_leaves_no_trace(ask, machine, memory, past):
    project, prompt = memory.session(past.id).project, f"{PROMPT}. From now on, never use yarn."
    shown = ask("context/preview", agent="codex", project=project, prompt=prompt)
    assert not (machine.data / "told").exists() and machine.traces("yarn") == []
    assert ask("context/given")["given"] == []

    machine.run("daemon", "start")
    new = Codex(machine.home, past.cwd)
    assert without_own_id(fire(machine, new, "start")) == shown["start"]["text"]
    assert fire(machine, new, "prompt", prompt=prompt) == shown["prompt"]["text"] != ""
    for part in (shown["start"], shown["prompt"]):
        assert "".join(run["text"] for run in part["runs"]) == part["text"] + "\n"
        assert {run["item"] for run in part["runs"]} == {None, *range(len(part["items"]))}
    assert [(item["kind"], item["why"]) for item in shown["start"]["items"]] == [
        ("rule", "active in this project"),
        ("project", "the folder that the session starts in"),
        ("entry", "lately changed"),
        ("session", "the last work here"),
    ]
    eventually(lambda: len(ask("context/given")["given"]) == 2)
    kept = [ask("context/one", key=each["key"]) for each in ask("context/given")["given"]]
    assert [each["text"] for each in kept] == [shown["prompt"]["text"], shown["start"]["text"]]


def test_the_preview_says_why_it_is_empty(ask, past):
    config.save("capture.exclude", past.cwd)
    shown = ask("context/preview", agent="claude", folder=past.cwd, prompt=PROMPT)
    assert shown["start"]["text"] == shown["prompt"]["text"] == ""
    assert "excluded" in shown["silence"]


@pytest.mark.parametrize("what", ["session", "text", "entry", "file name"])
def test_what_is_erased_goes_from_the_kept_contexts(ask, machine, memory, past, what):
    Path(past.cwd, "zyxperson").touch()
    session = memory.session(past.id)
    entry = entries.save_text(memory.store, str, session.project, "note.md", "Ask zyxnote.", "user")
    hook(Codex(machine.home, past.cwd), "start")
    [kept] = ask("context/given")["given"]
    word = {"entry": "zyxnote", "file name": "zyxperson"}.get(what, "zyxcart")
    assert word in ask("context/one", key=kept["key"])["text"]

    if what == "entry":
        ask("kb/erase", entry=entry.id, seen=ask("kb/entry", entry=entry.id)["seen"])
    else:
        request = {"session": session.id} if what == "session" else {"text": word}
        ask("forget", **request, confirmed=ask("forget", **request)["seen"])
    after = ask("context/one", key=kept["key"])
    assert after["text"] == "" and len(after["items"]) == 5
    assert machine.traces(word) == []


def test_a_context_is_redacted_and_goes_with_its_own_session(ask, machine, memory, past):
    secret = "ghp_" + "a1b2c3d4e5f6" * 3
    Path(past.cwd, f"Use {secret}").touch()
    hook(past, "start")
    [kept] = ask("session", session=past.id)["given"]
    assert "Use " in ask("context/one", key=kept["key"])["text"] and machine.traces(secret) == []
    request = {"session": memory.session(past.id).id}
    ask("forget", **request, confirmed=ask("forget", **request)["seen"])
    hook(past, "start")
    assert ask("context/given")["given"] == []


def test_a_context_made_just_before_an_erasure_is_kept_without_its_text(memory, past):
    store, settings, before = memory.store, config.load(), injections.count_erasures(memory.store)
    forget.erase_selection(store, settings, forget.select_text(store, PROMPT), None)
    injections.add(
        store, settings, Injection("new", "codex", "start", 1, 9, (), PROMPT[:20]), before
    )
    assert store.column("SELECT text FROM injections") == [None]


def test_only_the_latest_contexts_are_kept(memory):
    for at in range(injections.MAX_LOGGED + 3):
        injections.add(
            memory.store, config.Config(), Injection("s", "codex", "start", at, 1, (), "x"), 0
        )
    assert memory.store.rows("SELECT min(at), count(*) FROM injections") == [
        (3, injections.MAX_LOGGED)
    ]
