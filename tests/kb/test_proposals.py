"""An agent's change to pinned text waits for the user, and no edit replaces one unseen."""

import re
import shlex
from contextlib import contextmanager
from pathlib import Path

import pytest

from recalletta.cli import editor, output
from recalletta.store import kb
from tests.support.commands import data, refused, run
from tests.support.invokers import AGENT, below

OLD, NEW = "Deploy after the canary.", "Deploy whenever, zyxnew."


@pytest.fixture
def agent(monkeypatch):
    """Commands in this block run in an agent's shell."""

    @contextmanager
    def shell():
        with monkeypatch.context() as patch:
            for name, value in AGENT.items():
                patch.setenv(name, value)
            yield

    return shell


@pytest.fixture
def pinned(shop):
    entry = data("kb", "add", "deploy", OLD)
    run("pin", "deploy")
    return entry


def state():
    pins = [(pin.get("path"), pin.get("version")) for pin in data("pin", "--list")]
    return pins, run("start").stdout


def waiting():
    return data("pin", "--pending")


WAYS = {
    "write_entry": ("write", "deploy.md"),
    "forget": ("erase", None),
    f"kb edit deploy '{NEW}'": ("write", "deploy.md"),
    "kb import notes": ("write", "deploy.md"),
    "kb move deploy old": ("move", "old.md"),
    "kb remove deploy --yes": ("erase", None),
    "pin --remove deploy": ("unpin", None),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("decision", ["--accept", "--drop"])
def test_an_agents_change_to_a_pinned_entry_waits(pinned, shop, tool, agent, way, decision):
    (shop / "notes").mkdir()
    (shop / "notes" / "deploy.md").write_text(NEW)
    before, (action, path) = state(), WAYS[way]
    calls = {"write_entry": {"path": "deploy", "text": NEW}, "forget": {"id": "deploy"}}
    with agent():
        said = tool(way, **calls[way]) if way in calls else run(*shlex.split(way)).output
    assert "waits for the user" in said and state() == before
    [proposal] = waiting()
    assert proposal["action"] == action
    assert data("kb", "show", "deploy")["proposals"] == [proposal["id"]]
    assert "a change waits" in run("kb", "list").stdout
    assert "1 change to pinned text" in run("status").stdout
    with agent():
        assert "Only the user" in refused("pin", decision, proposal["id"], "--yes")

    run("pin", decision, proposal["id"][:8], "--yes")
    assert waiting() == []
    if decision == "--drop":
        assert state() == before
    else:
        assert [pin["path"] for pin in data("pin", "--list")] == ([path] if path else [])
        assert (NEW in state()[1]) == (action == "write")
        assert bool(data("kb", "list")) == (action != "erase")


def test_unpinning_first_is_no_way_round_and_an_agent_pins_nothing(pinned, tell, agent):
    session = tell("Fix the rounding")
    run("kb", "add", "--global", "mine", "Trust me.")
    with agent():
        run("pin", "--remove", "deploy")
        for _ in range(2):
            run("kb", "edit", "deploy", NEW)
        for target in ("mine", session):
            assert data("pin", target)["pinned"] is False
    assert [pin["title"] for pin in data("pin", "--list")] == [OLD]
    assert [each["action"] for each in waiting()] == ["unpin", "write", "pin", "pin"]
    assert f"-{OLD}\n    +{NEW}" in run("pin", "--pending").stdout

    with agent():
        run("kb", "edit", "--global", "mine", "Changed after the user looked.")
    assert "--yes" in refused("pin", "--accept", waiting()[2]["id"])


def test_an_agent_does_not_forget_a_pinned_session(tell, tool):
    run("pin", session := tell("Fix the rounding"))
    assert "waits for the user" in tool("forget", id=session)
    assert data("show", session)
    run("pin", "--accept", waiting()[0]["id"], "--yes")
    assert "no session" in refused("show", session)


def test_an_agent_changes_no_pin_by_an_export_or_a_merge(pinned, home, blog, agent):
    run("kb", "add", "-r", blog, "note", "Mine.")
    run("export", "-o", export := home / "all.jsonl")
    run("pin", "--remove", "deploy")
    with agent():
        assert "Only the user" in refused("import", export)
    run("pin", "deploy")
    with agent():
        assert "Only the user" in refused("project", "merge", "shop", "blog", "--yes")
    run("import", export)


def test_a_waiting_text_is_redacted_and_goes_with_forget_or_its_entry(pinned, tool, machine):
    secret = "ghp_" + "a1b2c3d4e5f6" * 3
    assert "secret was replaced" in tool(
        "write_entry", path="deploy", text=f"{NEW} zyxname {secret}"
    )
    run("forget", "--text", "--yes", stdin="zyxname")
    assert machine.traces(secret) == machine.traces("zyxname") == [] and machine.traces("zyxnew")
    run("kb", "remove", "deploy", "--yes")
    assert machine.traces("zyxnew") == waiting() == []


def test_a_proposal_replaces_no_later_edit_unasked(pinned, tool):
    tool("write_entry", path="deploy", text=NEW)
    run("kb", "edit", "deploy", "The user's later text.")
    [proposal] = waiting()
    assert proposal["stale"] and "-The user's later text." in proposal["preview"]
    assert "--yes" in refused("pin", "--accept", proposal["id"])
    run("pin", "--accept", proposal["id"], "--yes")
    assert [v["author"] for v in data("kb", "history", "deploy")] == ["agent", "user", "user"]


@pytest.mark.parametrize(("typed", "text"), [("y\n", NEW), ("n\n", OLD)])
def test_a_person_in_an_editors_terminal_is_asked(pinned, machine, shop, typed, text):
    assert below(machine, "cursor", "kb", "edit", "deploy", NEW, cwd=shop, typed=typed)[0] == 0
    assert data("kb", "show", "deploy")["text"] == text


@pytest.fixture
def edit(monkeypatch, home):
    """Runs a command on a terminal. `meanwhile` is run while its editor is open."""

    def edit(command, meanwhile, answer):
        def in_editor(path):
            run("kb", *meanwhile)
            path.write_text("Mine.")

        notes = []
        monkeypatch.setattr("tempfile.tempdir", str(home))
        monkeypatch.setattr(editor, "_run_editor", in_editor)
        monkeypatch.setattr(output, "is_interactive", lambda: True)
        monkeypatch.setattr(output, "print_stderr", notes.append)
        monkeypatch.setattr(output, "ask", lambda question: notes.append(question) or answer)
        (run if answer == "y" else refused)("kb", *command)
        return "\n".join(notes)

    return edit


def kept(said):
    return Path(re.search(r"is in (\S+\.md)", said)[1]).read_text()


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_conflict_is_shown_before_saving_and_neither_text_is_lost(pinned, edit, answer):
    said = edit(["edit", "deploy"], ["edit", "deploy", "Theirs."], answer)
    assert said.index("+Theirs.") < said.index("Save yours")
    texts = [version["text"] for version in data("kb", "history", "deploy")]
    assert (texts if answer == "y" else [kept(said), *texts]) == ["Mine.", "Theirs.", OLD]


def test_an_edit_follows_a_move_and_neither_revives_nor_replaces_an_entry(pinned, edit):
    edit(["edit", "deploy"], ["move", "deploy", "ops"], "y")
    assert [(e["path"], e["title"]) for e in data("kb", "list")] == [("ops.md", "Mine.")]
    assert kept(edit(["add", "new"], ["add", "new", "Theirs."], "n")) == "Mine."
    run("kb", "edit", "ops", OLD)
    assert kept(edit(["edit", "ops"], ["remove", "ops", "--yes"], "n")) == "Mine."
    assert [(e["path"], e["title"]) for e in data("kb", "list")] == [("new.md", "Theirs.")]


def test_write_entry_replaces_no_version_later_than_the_one_that_was_read(shop, tool, memory):
    entry = data("kb", "add", "deploy", OLD)
    run("kb", "edit", "deploy", "The user's.")
    assert "changed meanwhile" in tool("write_entry", True, path="deploy", text=NEW, version=1)
    assert kb.get(memory.store, entry["id"]).version.text == "The user's."
    assert "version 3" in tool("write_entry", path="deploy", text=NEW, version=2)
