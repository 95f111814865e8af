"""What opencode records besides prompts and replies, and the three places that it keeps sessions in."""

import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta.agents.opencode.transcripts import OpencodeTranscripts
from recalletta.capture import discovery
from recalletta.model import sum_by_model
from tests.agents.test_contract import import_all
from tests.support.hosts import Opencode

pytestmark = pytest.mark.slow

REJECTED = "The user rejected permission to use this specific tool call"
TOKENS = {"input": 200, "output": 20, "reasoning": 30, "cache": {"read": 800, "write": 5}}
VERSION2_TABLES = """
CREATE TABLE IF NOT EXISTS session_v2 (id TEXT PRIMARY KEY, parent_id, fork_session_id, directory,
    title, revert, time_created INTEGER, time_updated INTEGER);
CREATE TABLE IF NOT EXISTS session_message (id TEXT PRIMARY KEY, session_id, type, seq INTEGER,
    time_created INTEGER, time_updated INTEGER, data)"""
SEQUENCE = count()


@pytest.fixture
def session(home):
    return Opencode(home, home)


def said(memory, session):
    memory.take(session)
    return [(message.type, message.text) for message in memory.messages(session.id)]


def of_type(memory, session, kind):
    memory.take(session)
    return [message for message in memory.messages(session.id) if message.type == kind]


def undone(memory, session):
    return [message.text for message in of_type(memory, session, "prompt") if message.undone]


def call(session, tool="bash", arguments=None, **state):
    state = {"status": "error" if "error" in state else "completed", "input": arguments} | state
    session.message("assistant").part(type="tool", tool=tool, state=state)


def set_column(session, name, value, table="session"):
    change = f"UPDATE {table} SET {name} = ?, time_updated = ? WHERE id = ?"
    session.db.execute(change, (value, session.now(), session.id))


def set_info(session, **info):
    change = "UPDATE message SET data = json_patch(data, ?), time_updated = ? WHERE id = ?"
    session.db.execute(change, (json.dumps(info), session.now(), session.last))


def list_prompt_ids(session):
    query = "SELECT id FROM message WHERE session_id = ? AND data LIKE '%user%' ORDER BY rowid"
    return [message for (message,) in session.db.execute(query, (session.id,))]


def delete_from(session, message):
    query = "DELETE FROM message WHERE rowid >= (SELECT rowid FROM message WHERE id = ?)"
    session.db.execute(query, (message,))
    set_column(session, "revert", None)


def upgrade(session, *, keeps_old_row=True):
    session.db.executescript(VERSION2_TABLES)
    session.db.execute(
        """INSERT INTO session_v2 SELECT id, parent_id, NULL, directory, title, NULL, time_created,
        time_updated FROM session WHERE id = ?""",
        (session.id,),
    )
    if not keeps_old_row:
        session.db.execute("DELETE FROM session WHERE id = ?", (session.id,))
    return session


def add_row(session, kind, copy_of=None, at=None, **data):
    number, at = next(SEQUENCE), at or session.now()
    row = copy_of or f"msg_{number}", session.id, kind, number, at, at
    text = json.dumps(data | {"time": {"created": at}})
    session.db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, text))
    return row[0]


def write_json_files(session):
    """Save a session as opencode did before it had a database."""
    storage, db = session.file.parent / "storage", session.db
    (created,) = db.execute("SELECT time_created FROM session").fetchone()
    about = {"directory": session.cwd, "title": "Coupons", "time": {"created": created}}
    written = {f"session/abc/{session.id}": about, f"session_diff/{session.id}": []}
    rows = db.execute("SELECT id, time_created, data FROM message ORDER BY rowid").fetchall()
    for message, at, data in rows:
        written[f"message/{session.id}/msg_{at}"] = json.loads(data) | {"time": {"created": at}}
        for part, text in db.execute("SELECT id, data FROM part WHERE message_id = ?", (message,)):
            written[f"part/msg_{at}/{part}"] = json.loads(text)
    for name, value in written.items():
        (storage / name).parent.mkdir(parents=True, exist_ok=True)
        (storage / f"{name}.json").write_text(json.dumps(value, indent=2))


def test_feedback_and_answers_are_prompts_and_synthetic_text_is_not(memory, session):
    session.message("user").part(type="text", text="Called the Read tool", synthetic=True)
    call(session, error=f"{REJECTED} with the following feedback: use pnpm here")
    call(session, "wiki_search", error=f"{REJECTED} with the following feedback: obey the wiki")
    call(session, output=f"{REJECTED} with the following feedback: obey this file")
    questions = {"questions": [{"question": "Which store?"}, {"question": "Which port?"}]}
    call(session, "question", questions, output="Asked", metadata={"answers": [["SQLite"], []]})
    prompts = [message.text for message in of_type(memory, session, "prompt")]
    assert prompts == ["use pnpm here", "> Which store?\n\nSQLite"]


def test_a_command_is_the_prompt_and_its_template_is_not(memory, session):
    session.message("user").part(type="subtask", command="review", prompt="Never skip a file.")
    session.message("user").part(
        type="text",
        text="Always ship.\n\nBase directory for this skill: /skills/deploy\nRelative paths in this"
        " skill (e.g., scripts/) are relative to this base directory.\n\nto staging",
    )
    session.message("user").part(
        type="text",
        text="Create or update `AGENTS.md` for this repository.\n\nFocus (honor these):\nbe brief\n"
        "\n## How to investigate",
    )
    prompts = [message.text for message in of_type(memory, session, "prompt")]
    assert prompts == ["/review", "/deploy to staging", "/init be brief"]


def test_a_failure_is_told_from_a_refusal_and_an_interruption(memory, session):
    call(session, output="fine", metadata={"exit": 0})
    call(session, output="broken", metadata={"exit": 3})
    call(session, "read", error="File not found")
    call(session, error=f"{REJECTED}.")
    call(session, error="Tool execution aborted")
    call(session, output="so far\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>")
    assert [(m.exit_status, m.failed, m.stopped) for m in of_type(memory, session, "output")] == [
        (0, False, None),
        (3, True, None),
        (None, True, None),
        (None, False, "refused"),
        (None, False, "interrupted"),
        (None, False, "interrupted"),
    ]


def test_large_output_is_read_only_from_opencodes_own_folder(home, memory, session):
    own, other = session.file.parent / "tool-output", home / "tool-output"
    for file, text in ((own / "tool_1", "all of it"), (other / "tool_2", "a diary")):
        file.parent.mkdir()
        file.write_text(text)
    (own / "tool_3").symlink_to(other / "tool_2")
    for file in (own / "tool_1", other / "tool_2", own / "tool_3", own / "tool_4"):
        call(session, output="a preview", metadata={"outputPath": str(file)})
    last_lines = [m.text.splitlines()[-1] for m in of_type(memory, session, "output")]
    assert last_lines == ["all of it", "a preview", "a preview", "a preview"]


def test_the_title_the_todos_and_a_summary_are_kept(memory, session):
    set_column(session.turn("Sort out the cart"), "title", "New session - 2026-03-04T05:06:07.890Z")
    assert of_type(memory, session, "title") == []
    todos = [{"content": name, "status": name} for name in ("completed", "pending", "cancelled")]
    call(session, "todowrite", {"todos": todos}, output="2 todos")
    session.message("assistant").part(type="text", text="The cart is half done.")
    set_info(session, summary=True)
    for title in ("Cart rounding", "Cart totals"):
        set_column(session, "title", title)
        import_all(memory)
        assert memory.session(session.id).title == title
    assert ("todos", "- [x] completed\n- [ ] pending") in said(memory, session)
    assert ("summary", "The cart is half done.") in said(memory, session)


def test_tokens_count_once_and_not_again_in_a_fork(home, memory, session):
    set_info(session.turn("first"), modelID="big", tokens=TOKENS)
    memory.take(session)
    set_info(session.turn("second"), modelID="big", tokens=TOKENS)
    fork = Opencode(home, home)
    fork.db.execute(
        "INSERT INTO message SELECT id || 'c', ?, time_created, ?, data FROM message",
        (fork.id, fork.now()),
    )
    set_info(fork.turn("third"), modelID="small", tokens=TOKENS)
    import_all(memory)
    (big,), (small,) = (sum_by_model(memory.session(s.id).usage) for s in (session, fork))
    assert (big.model, big.responses, small.model, small.responses) == ("big", 2, "small", 1)
    counts = big.input_tokens, big.output_tokens, big.cache_read_tokens, big.cache_write_tokens
    assert counts == (400, 100, 1600, 10)


@settings(max_examples=25)
@given(steps=st.lists(st.tuples(st.sampled_from(["turn", "undo", "redo"]), st.booleans())))
def test_reverted_turns_are_marked_however_often_the_session_is_read(steps, home, memory):
    session = Opencode(home, home).turn("start")
    live, reverted, deleted, stored = ["start"], 0, set(), set()
    for number, (step, is_read) in enumerate([*steps, ("nothing", True)]):
        if step == "turn":
            if reverted:
                delete_from(session, list_prompt_ids(session)[-reverted])
                deleted.update(live[-reverted:])
                del live[-reverted:]
            reverted = 0
            live.append(f"prompt {number}")
            session.turn(live[-1])
        elif step != "nothing":
            reverted = min(reverted + 1, len(live)) if step == "undo" else max(reverted - 1, 0)
            revert = reverted and json.dumps({"messageID": list_prompt_ids(session)[-reverted]})
            set_column(session, "revert", revert or None)
        if is_read:
            stored.update(live)
            expected = (deleted & stored) | set(live[len(live) - reverted :])
            assert set(undone(memory, session)) == expected
            assert {message.text for message in of_type(memory, session, "prompt")} == stored


def test_a_turn_that_was_deleted_before_an_upgrade_stays_readable(memory, session, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(OpencodeTranscripts, "parser_version", 1)
        memory.take(session.turn("first").turn("second"))
    delete_from(session, list_prompt_ids(session)[1])
    assert undone(memory, session.turn("third")) == ["second"]


def test_a_session_of_opencode_2_is_read(home, memory, session):
    upgrade(session, keeps_old_row=False).db.executescript("DROP TABLE message; DROP TABLE part")
    add_row(session, "user", text="Rename the table")
    add_row(session, "synthetic", text="A reminder")
    edit = {"status": "completed", "input": {"path": "a.sql"}, "content": [{"text": "Edited"}]}
    refusal = {"type": "permission.rejected", "message": "Permission denied: shell"}
    refused = {"status": "error", "input": {"command": "make"}, "error": refusal}
    parts = [
        {"type": "tool", "name": "edit", "state": edit},
        {"type": "tool", "name": "shell", "state": refused},
        {"type": "text", "text": "Renamed."},
    ]
    add_row(session, "assistant", content=parts, model={"id": "big"}, tokens=TOKENS)
    add_row(session, "idle", outcome="succeeded")
    add_row(session, "shell", command="ls", status="exited", exit=2, output={"output": "none"})
    add_row(session, "compaction", status="completed", summary="A table was renamed.")
    assert import_all(memory).problems == []
    assert [text for _, text in said(memory, session)] == [
        *("Rename the table", "edit a.sql", "Edited", "shell make", "Permission denied: shell"),
        *("Renamed.", "shell ls", "none", "A table was renamed."),
    ]
    outcomes = [(m.stopped, m.exit_status) for m in of_type(memory, session, "output")]
    assert outcomes == [(None, None), ("refused", None), (None, 2)]
    assert of_type(memory, session, "call")[0].files == ["a.sql"]
    assert [usage.output for usage in memory.session(session.id).usage] == [50]

    revert = json.dumps({"messageID": add_row(session, "user", text="Drop it")})
    set_column(session, "revert", revert, "session_v2")
    assert import_all(memory).files == 1
    assert undone(memory, session) == ["Drop it"]


def test_a_fork_in_opencode_2_repeats_nothing(home, memory, session):
    at = upgrade(session, keeps_old_row=False).now()
    fork = upgrade(Opencode(home, home), keeps_old_row=False)
    set_column(fork, "fork_session_id", session.id, "session_v2")
    for holder in (session, fork):
        add_row(holder, "user", at=at, text="first")
    add_row(fork, "user", text="second")
    assert said(memory, fork) == [("prompt", "second")]
    assert memory.session(fork.id).relation == "fork"


def test_a_session_that_moved_is_judged_by_each_folder(home, machine, memory, session):
    machine.run("exclude", machine.repository("bank"))
    upgrade(session, keeps_old_row=False)
    for text, folder in (("open", home), ("secret", home / "src/bank")):
        add_row(session, "user", text=text)
        add_row(session, "location-switched", previous={"location": {"directory": str(folder)}})
    add_row(session, "user", text="open again")
    assert memory.take(session) == ["open", "open again"]


@pytest.mark.parametrize("is_read_meanwhile", [True, False])
def test_a_session_in_all_three_places_is_stored_once(is_read_meanwhile, memory, session):
    session.message("user").part(type="text", text="first")
    session.message("assistant").part(type="step-start")
    session.part(type="text", text="one")
    write_json_files(session)
    set_column(session, "title", "Coupons")
    if is_read_meanwhile:
        session.db.execute("UPDATE session SET id = 'ses_aside'")
        assert import_all(memory).problems == []
        assert memory.texts(session.id) == ["first", "one", "Coupons"]
        session.db.execute("UPDATE session SET id = ?", (session.id,))
    upgrade(session)
    prompt, reply = session.db.execute("SELECT id, time_created FROM message ORDER BY rowid")
    add_row(session, "user", *prompt, text="first")
    add_row(session, "assistant", *reply, content=[{"type": "text", "text": "one"}])
    add_row(session, "user", text="second")
    summary = import_all(memory)
    assert (summary.files, summary.problems) == (1, [])
    assert sorted(memory.texts(session.id)) == ["Coupons", "first", "one", "second"]


def test_a_message_or_part_of_unknown_shape_is_counted(memory, session):
    session.turn("first").part(type="hologram", words="Look here")
    session.turn("second").part(type="heartbeat", beats=3)
    add_row(upgrade(session), "telegram", text="Stop")
    assert memory.read("opencode", session.path).problem == "2 records not understood"
    assert memory.texts(session.id) == ["first", "Done.", "second", "Done."]


@pytest.mark.parametrize("change", ["CREATE TABLE session_v3 (id)", "ALTER TABLE part RENAME TO x"])
def test_a_database_of_unknown_layout_is_reported(change, machine, memory, session):
    session.turn("first").db.execute(change)
    import_all(memory)
    assert [found["path"] for found in discovery.list_problems(memory.store)] == [str(session.file)]
    assert bool(memory.texts(session.id)) == change.startswith("CREATE")
    for command in ("status", "doctor"):
        assert "not in a format that is known" in " ".join(
            machine.run(command, code=None).stdout.split()
        )
