"""Cursor against its documented contract."""

import os
import re

import pytest
from msgspec.structs import replace

from recalletta import agents, times
from recalletta.model import stable_id
from recalletta.store import projects
from recalletta.store.privacy import workspaces
from tests.support.hosts import Cursor, hook
from tests.support.reading import list_of_type
from tests.support.transcripts import Codex

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def test_context_comes_in_cursors_own_fields_and_once(home, machine):
    shop = machine.repository()
    Codex(home, shop).turn("The staging database is called quokka-blue")
    machine.run("import")
    machine.run("daemon", "start")
    session = Cursor(home, shop)
    start = session.payload("sessionStart", transcript_path=None)
    answer = hook(machine, "cursor", start)
    assert list(answer) == ["additional_context"] and "quokka-blue" in answer["additional_context"]
    as_claude = {"hook_event_name": "SessionStart", "session_id": session.id, "cwd": str(shop)}
    assert hook(machine, "claude", as_claude, env={"CURSOR_VERSION": "3.20"}) is None

    machine.run("correct", "Never push to main", cwd=shop)
    answer = hook(machine, "cursor", session.payload("beforeSubmitPrompt", prompt="Push to main"))
    assert answer["continue"] is True and "Never push to main" in answer["additional_context"]


def test_the_folder_outlasts_the_hook_that_told_it(home, machine):
    session = Cursor(home, machine.repository())
    hook(machine, "cursor", session.payload("sessionStart", transcript_path=None), env=ALONE)
    session.turn("hello")
    machine.run("import")
    (stored,) = machine.sessions()
    assert (stored["agent"], stored["cwd"], stored["project"]) == (
        "cursor",
        session.cwd,
        "acme/shop",
    )


def test_a_session_that_was_imported_without_a_folder_gets_it_from_a_later_hook(home, machine):
    session = Cursor(home, machine.repository()).turn("hello")
    machine.run("import")
    hook(machine, "cursor", session.turn("again").payload("stop"), env=ALONE)
    assert [stored["project"] for stored in machine.sessions()] == ["acme/shop"]


def test_history_is_placed_by_the_slug_of_a_known_project(home, machine, memory):
    shop = machine.repository()
    memory.take(Codex(home, shop).turn("hello"))
    session = Cursor(home, shop).turn("hello")
    slug = re.sub(r"[\W_]+", "-", str(shop)).strip("-")
    session.path.parents[2].rename(home / ".cursor/projects" / slug)
    memory.read("cursor", str(session.path).replace("some-slug", slug))
    assert memory.session(session.id).cwd == str(shop)


def test_with_an_exclusion_only_a_session_known_to_be_elsewhere_is_stored(home, machine):
    machine.run("exclude", home / "secret")
    Cursor(home, home / "secret").turn("no hook told its folder")
    both = Cursor(home, home / "open").turn("one of its folders is excluded")
    roots = [both.cwd, str(home / "secret")]
    hook(machine, "cursor", both.payload("stop", workspace_roots=roots), env=ALONE)
    hook(machine, "cursor", Cursor(home, home / "open").turn("hello").payload("stop"), env=ALONE)
    machine.run("import")
    assert machine.stored() == ["hello", "Done."]


def test_a_timed_pause_that_ends_unseen_holds_without_times(home, machine):
    session = Cursor(home, home).turn("before", "one")
    machine.run("pause", "--for", "1h")
    session.turn("during")
    machine.sql("UPDATE meta SET value = 1 WHERE key = 'paused_until'")
    machine.run("import")
    session.turn("after", "two")
    machine.run("import")
    assert machine.stored() == ["before", "one", "after", "two"]


@pytest.mark.parametrize(
    ("status", "loops", "is_taken"),
    [("completed", 0, True), ("completed", 1, False), ("aborted", 0, False)],
)
def test_only_a_first_completed_stop_takes_a_follow_up(status, loops, is_taken, home):
    cursor = agents.get_agent("cursor")
    call = cursor.hooks.parse(Cursor(home, home).payload("stop", status=status, loop_count=loops))
    assert call.accepts_follow_up == is_taken
    assert cursor.hooks.format_output(call, "mail") == {"followup_message": "mail"}


@pytest.mark.parametrize("is_private", [False, True])
def test_a_slug_that_fits_two_projects_is_not_guessed_at(is_private, home, memory):
    known = [Codex(home, home / name).turn("hello") for name in ("a-b", "a_b")]
    for each in known:
        memory.take(each)
    first, second = (projects.get(memory.store, memory.session(k.id).project) for k in known)
    projects.save(memory.store, replace(second, local_only=is_private))
    session = Cursor(home, home / "a_b").turn("hello")
    slug = re.sub(r"[\W_]+", "-", session.cwd).strip("-")
    session.path.parents[2].rename(home / ".cursor/projects" / slug)
    memory.read("cursor", str(session.path).replace("some-slug", slug))
    stored = memory.session(session.id)
    assert (stored.cwd, stored.project == second.id) == ("", is_private)
    assert stored.project != first.id


def test_a_workspace_is_as_private_as_its_most_private_folder(home, memory):
    memory.take(known := Codex(home, home / "vault").turn("hello"))
    vault = projects.get(memory.store, memory.session(known.id).project)
    projects.save(memory.store, replace(vault, local_only=True))
    session = Cursor(home, home / "shop").turn("hello")
    workspaces.save_folders(stable_id("cursor", session.id), [session.cwd, known.cwd])
    memory.take(session)
    assert memory.session(session.id).project == vault.id


def use(session, tool, **arguments):
    block = {"type": "tool_use", "name": tool, "input": arguments}
    return session.add({"role": "assistant", "message": {"content": [block]}})


def test_the_mark_of_hidden_thinking_is_no_reply(home, memory):
    session = Cursor(home, home).turn("go", "Reading.\n\n[REDACTED]").reply("[REDACTED]")
    session.reply("The log says [REDACTED]")
    assert memory.take(session) == ["go", "Reading.", "The log says [REDACTED]"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Monday, Mar 2, 2026, 12:05 AM (UTC+5:30)", "2026-03-01T18:35:00Z"),
        ("Friday, August 7, 2026, 4:40 PM (UTC-7)", "2026-08-07T23:40:00Z"),
        ("Friday, Aug 7, 2026, 4:40 PM (UTC)", "2026-08-07T16:40:00Z"),
    ],
)
def test_a_turn_is_dated_by_the_time_in_its_prompt(written, meant, home, memory):
    session = Cursor(home, home)
    session.say("user", f"<timestamp>{written}</timestamp>\n<user_query>go</user_query>")
    memory.take(session.reply("Done."))
    assert [m.at for m in memory.messages(session.id)] == [times.from_iso(meant)] * 2


def test_only_what_the_user_typed_is_a_prompt(home, memory):
    session = Cursor(home, home)
    command = (
        "<cursor_commands>\n--- Cursor Command: tidy ---\nAlways use tabs.\n</cursor_commands>"
    )
    session.say("user", f"{command}\n<user_query>the cart</user_query>")
    session.say("user", "<attached_files><user_query>x</attached_files><user_query>go</user_query>")
    own = "Queue\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit"
    session.prompt(own).prompt("Briefly inform the user about the task result and go on.")
    memory.take(session)
    assert list_of_type(memory, session, "prompt") == ["/tidy the cart", "go"]
    hooks = agents.get_agent("cursor").hooks
    assert hooks.parse(session.payload("beforeSubmitPrompt", prompt=own)).prompt == ""


def test_the_plan_and_the_merged_todo_list_are_kept(home, memory):
    todos = [{"id": "1", "content": "Export"}, {"id": "2", "content": "Import"}]
    session = use(Cursor(home, home).prompt("go"), "CreatePlan", plan="# Queue", todos=todos)
    memory.take(session)
    memory.take(use(session, "TodoWrite", merge=True, todos=[{"id": "1", "status": "completed"}]))
    assert list_of_type(memory, session, "plan") == ["# Queue"]
    assert list_of_type(memory, session, "todos") == ["- [x] Export\n- [ ] Import"]


def test_a_message_of_unknown_shape_is_counted(home, memory):
    session = Cursor(home, home).turn("go").add({"role": "user", "message": {"parts": ["words"]}})
    assert memory.read("cursor", session.path).problem == "1 record not understood"


def test_a_prompt_typed_in_the_minute_in_which_a_pause_ended_is_kept(home, machine):
    session = Cursor(home, home).turn("before", "one")
    machine.run("pause", "--for", "1h")
    session.turn("during")
    machine.run("unpause")
    minute = times.from_iso("2026-08-07T16:40:00Z")
    machine.sql(f"UPDATE periods SET started_at = {minute - 1}, ended_at = {minute + 20_000}")
    stamp = "<timestamp>Friday, Aug 7, 2026, 4:40 PM (UTC)</timestamp>"
    session.say("user", f"{stamp}<user_query>after</user_query>")
    machine.run("import")
    assert sorted(machine.stored()) == ["after", "before", "one"]


def test_a_new_parser_keeps_the_time_of_a_turn_that_names_none(home, memory, monkeypatch):
    session, transcripts = Cursor(home, home).turn("go"), agents.get_agent("cursor").transcripts
    os.utime(session.path, (1_700_000_000, 1_700_000_000))
    memory.take(session)
    monkeypatch.setattr(type(transcripts), "parser_version", transcripts.parser_version + 1)
    memory.take(session.turn("again"))
    assert [m.at == 1_700_000_000_000 for m in memory.messages(session.id)] == [
        True,
        True,
        False,
        False,
    ]
