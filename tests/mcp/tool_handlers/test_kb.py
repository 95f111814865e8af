"""The MCP tools for entries, and `forget`."""

import re

import pytest

from recalletta.mcp.tool_declarations import TOOLS
from tests.support.commands import data, run

GLOBAL = {"global": True}


def test_writing_and_forgetting_are_declared_as_what_they_are():
    hints = [TOOLS[n].declaration["annotations"] for n in ("read_entry", "write_entry", "forget")]
    assert [(h["readOnlyHint"], h["destructiveHint"]) for h in hints] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_an_agents_write_is_a_marked_version_above_the_users(tool):
    made = data("kb", "add", "db", "It is blue.")
    assert "version 2" in tool("write_entry", path="DB.md", text="It is green.")
    assert "version 3" in tool("write_entry", path=made["id"][:8], text="It is red.")
    assert [v["author"] for v in data("kb", "history", "db")] == ["agent", "agent", "user"]
    assert "written by an agent" in tool("read_entry", path="db")
    first = tool("read_entry", path="db", version=1)
    assert "It is blue." in first and "written by an agent" not in first
    assert "db.md" in tool("read_entry")
    assert "begins with a dot" in tool("write_entry", True, path="../x", text="text")


def test_a_long_entry_comes_in_pages_that_leave_nothing_out(tool):
    words = [f"word{n}" for n in range(2000)]
    tool("write_entry", path="long", text=" ".join(words))
    pages = [tool("read_entry", path="long", page=n) for n in (1, 2, 3)]
    assert re.findall(r"word\d+", "".join(pages)) == words
    assert ["More remains" in page for page in pages] == [True, True, False]


def test_an_isolated_projects_entries_are_out_of_reach_and_stay_inside(tool, blog):
    hidden = data("kb", "add", "plan", "the quokka plan", "-r", blog)["id"]
    assert "quokka" in tool("read_entry", path=hidden)
    run("project", "set", blog, "--isolated")
    tool("read_entry", True, path=hidden), tool("forget", True, id=hidden)
    tool("write_entry", path=hidden, text="other")
    assert "quokka" in tool("read_entry", cwd=blog, path="plan")
    tool("write_entry", True, cwd=blog, path="plan", text="the quokka plan", **GLOBAL)
    assert data("kb", "search", "quokka") == []


def test_nothing_is_written_or_read_while_paused(tool):
    run("kb", "add", "db", "quokka")
    run("pause")
    assert "paused" in tool("write_entry", path="db", text="numbat")
    assert "quokka" not in tool("read_entry", path="db")
    assert len(data("kb", "history", "db")) == 1


def test_forget_erases_an_entry_or_a_session_and_never_guesses(tool, tell, memory, machine):
    session = tell("the quokka is asleep")
    assert memory.found("quokka")
    tool("write_entry", path="notes", text="the numbat")
    tool("write_entry", path="notes", text="the bilby", **GLOBAL)
    for vague in ("last", session[:3], "", "nothing"):
        assert "Nothing was erased" in tool("forget", True, id=vague)

    tool("forget", id="notes"), tool("forget", id=session[:8])
    tool("forget", True, id="notes")
    assert machine.traces("quokka") == machine.traces("numbat") == []
    assert machine.sql("SELECT id FROM tombstones") == [(session,)]
    assert "bilby" in tool("read_entry", path="notes")


@pytest.mark.slow
def test_forget_sends_the_deletion_to_the_service_at_once(tool, tell, machine, service):
    session = tell("the quokka is asleep")
    machine.log_in(service)
    run("sync")
    assert data("search", "--remote", "quokka")
    assert "queued" not in tool("forget", id=session)
    assert machine.sql("SELECT kind FROM outbox") == []
