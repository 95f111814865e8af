import shutil

import pytest

from tests.agents.test_contract import SAMPLES
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow


def test_a_forgotten_session_is_gone_everywhere_and_stays_gone(home, machine, service):
    client = service.client(machine.log_in(service))
    machine.run("monitor", "claude")
    session = Claude(home, home).turn("the axolotl plan").shell("cat", "axolotl notes\n" * 50)
    kept = Claude(home, home).turn("unrelated")
    eventually(lambda: len(client.get("/v1/sessions").json()["sessions"]) == 2)
    assert machine.json("forget", session.id, "--yes")["service"] == "erased"
    assert machine.traces("axolotl") == []
    assert client.get(f"/v1/sessions/{session.id}").status_code == 404

    session.turn("more axolotl")
    shutil.copy(session.path, home / "copy.jsonl")
    machine.run("import", home / "copy.jsonl", session.path)
    machine.run("sync")
    assert machine.traces("axolotl") == []
    assert (
        machine.found("unrelated axolotl")
        == machine.found("unrelated axolotl", "--remote")
        == [kept.id]
    )


def test_a_deletion_made_while_logged_out_reaches_the_service_later(home, machine, service):
    session = Claude(home, home).turn("uploaded")
    key = machine.log_in(service)
    for command in (["import"], ["sync"], ["logout"], ["forget", "last", "--yes"]):
        machine.run(*command)
    assert service.client(key).get(f"/v1/sessions/{session.id}").status_code == 200
    machine.log_in_at(service.url, key)
    machine.run("sync")
    assert service.client(key).get(f"/v1/sessions/{session.id}").status_code == 404


def test_forgetting_shows_what_goes_and_needs_a_yes(home, machine):
    Claude(home, home).turn("still here")
    machine.run("import")
    assert "still here" in machine.run("forget", "last", "--dry-run").stdout
    assert "--yes" in machine.run("forget", "last", code=2).stderr
    assert machine.stored() == ["still here", "Done."]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["ffffffff"], 1),
        (["--before", "2001-01-01"], 1),
        (["-r", "nowhere"], 1),
        (["--text"], 1),
        ([""], 1),
        ([], 2),
    ],
)
def test_matching_nothing_is_no_success(arguments, code, home, machine):
    Claude(home, home).turn("still here")
    machine.run("import")
    machine.run("forget", *arguments, "--yes", code=code, stdin="absent")
    assert len(machine.sessions()) == 1


def test_project_and_date_narrow_each_other(home, machine):
    for folder, day in (("a", "01"), ("a", "20"), ("b", "01")):
        Codex(home, home / folder, f"2026-03-{day}T12:00:00Z").prompt(folder + day)
    machine.run("import")
    machine.run("forget", "-r", "a", "--before", "10 March 2026", "--yes")
    assert sorted(machine.stored()) == ["a20", "b01"]
    machine.run("forget", "-r", "b", "--yes")
    assert machine.stored() == ["a20"]


def test_subagents_go_with_their_parent(home, machine):
    machine.run("import", SAMPLES)
    parents = [hit["id"] for hit in machine.json("search", "survey logging")]
    forgotten = machine.json("forget", *parents, "--yes")["sessions"]
    assert sorted(s["parent"] for s in forgotten if s["id"] not in parents) == sorted(parents)
    assert machine.traces("logging") == []


def test_a_scrubbed_string_is_gone_everywhere_and_kept_out(home, machine, service):
    client = service.client(machine.log_in(service))
    session = Claude(home, home)
    session.branch = "fix/capybara77"
    session.turn("log in with capybara77 please").edit("capybara77.txt")
    machine.run("import")
    machine.run("sync")
    done = machine.run("forget", "--text", "--yes", stdin="capybara77\r\n")
    assert "capybara" not in done.stdout + done.stderr
    assert machine.traces("capybara77") == []
    session.turn("again capybara77")
    machine.run("import")
    machine.run("sync")
    assert machine.traces("capybara77") == []
    assert machine.texts(session.id)[0] == "log in with [REDACTED:forgotten] please"
    assert "capybara" not in client.get(f"/v1/sessions/{session.id}").text


def test_no_page_keeps_a_copy_of_a_row_that_moved_before_it_was_forgotten(home, machine, memory):
    """Interleaved sessions split and rebalance the same pages."""
    secret, kept = Claude(home, home), Claude(home, home)
    for number in range(150):
        secret.edit(f"axolotl/{number * 7919 % 1000}{'x' * (number % 40)}.py")
        kept.edit(f"newt/{number * 104729 % 1000}.py")
        if number % 3 == 0:
            memory.take(secret), memory.take(kept)
    machine.run("forget", secret.id, "--yes")
    assert machine.traces("axolotl") == []
    assert machine.sql("PRAGMA freelist_count") == [(0,)]


def test_an_unmarked_copy_does_not_bring_back_a_forgotten_session(home, machine, memory):
    parent = Claude(home, home).turn("the quokka plan").shell("ls", "quokka.py")
    memory.take(parent)
    machine.run("forget", parent.id, "--yes")
    fork = Claude(home, home).raw(parent.path.read_bytes())
    fork.path.write_text(fork.path.read_text().replace(parent.id, fork.id))
    assert memory.take(fork) == []
    assert memory.take(fork.turn("another way", "Very well.")) == ["another way", "Very well."]
    assert machine.traces("quokka") == []


@pytest.mark.parametrize("typed", ["\n", "\r\n"])
def test_text_is_forgotten_whichever_way_its_lines_end(typed, home, machine, memory):
    memory.take(Claude(home, home).turn("a quokka\nwombat b", "c quokka\r\nwombat d"))
    machine.run("forget", "--text", "--yes", stdin=f"quokka{typed}wombat{typed}")
    assert machine.traces("quokka") == machine.traces("wombat") == []


def test_text_is_forgotten_in_a_tool_name(home, machine, memory):
    memory.take(Claude(home, home).tool("mcp__quokka__ask", {}, "fine"))
    machine.run("forget", "--text", "--yes", stdin="quokka")
    assert machine.traces("quokka") == []
