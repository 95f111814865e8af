"""opencode's sessions are rows that change in place, in a database that is not ours."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta import agents, times
from recalletta.agents.opencode import database
from recalletta.capture import discovery
from tests.agents.expected import CONVERSATIONS, PLAN
from tests.agents.test_contract import INDEX, conversation, import_all, install
from tests.support.hosts import SAMPLE, Opencode, hook
from tests.support.machine import eventually

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}
IDS = {s["scenario"]: s["session_id"] for s in INDEX if s["agent"] == "opencode"}


def test_rows_that_change_in_the_log_are_stored_once_in_their_last_form(home, memory):
    session = Opencode(home, home).turn("first", "one")
    session.message("user")
    assert memory.take(session) == ["first", "one"]
    session.part(type="text", text="second")
    reply = session.message("assistant").part(type="text", text="tw")
    state = {"status": "running", "input": {"command": "make"}}
    tool = session.part(type="tool", tool="bash", state=state)
    session.message("user").part(type="text", text="typed meanwhile")
    assert memory.take(session)[2:] == ["second", "tw", "bash make", "typed meanwhile"]
    assert import_all(memory).files == 0

    session.update(reply, type="text", text="two")
    session.update(tool, type="tool", tool="bash", state=state | {"status": "error", "error": "no"})
    assert import_all(memory).messages == 2
    assert memory.texts(session.id)[2:] == ["second", "two", "bash make", "no", "typed meanwhile"]


@pytest.mark.parametrize("is_running", [True, False])
def test_reading_changes_and_creates_no_file(is_running, home, memory):
    session = Opencode(home, home).turn("hello")
    if not is_running:
        session.db.close()

    def state():  # by `stat` alone: closing a file would drop this process's locks on it
        found = {p.name: p.stat() for p in session.file.parent.iterdir()}
        return {n: "-shm" in n or (s.st_size, s.st_mtime_ns) for n, s in found.items()}

    before = state()
    assert import_all(memory).messages == 2
    assert state() == before


def _watch_connections(monkeypatch, prepare):
    connect = sqlite3.connect

    def watched(*arguments, **options):
        db = connect(*arguments, **options)
        if "opencode.db" in str(arguments[0]):
            prepare(db)
        return db

    monkeypatch.setattr(database.sqlite3, "connect", watched)


def test_only_the_conversation_tables_are_read(home, memory, monkeypatch):
    tables = set()

    def note(action, table, *_):
        tables.update([table] if action == sqlite3.SQLITE_READ else [])
        return sqlite3.SQLITE_OK

    install("opencode", home)
    _watch_connections(monkeypatch, lambda db: db.set_authorizer(note))
    import_all(memory)
    assert tables == {"sqlite_master", "session", "message", "part", "session_message"}


def test_a_turn_costs_the_same_in_a_larger_database(home, memory, monkeypatch):
    steps, costs = [], []
    _watch_connections(monkeypatch, lambda db: db.set_progress_handler(lambda: steps.append(1), 1))
    for others in (0, 40):
        for _ in range(others):
            Opencode(home, home).turn("elsewhere")
        session = Opencode(home, home)
        for _ in range(40):
            session.turn("earlier")
        memory.take(session)
        session.turn("now")
        steps.clear()
        (found,) = discovery.list_in_file(
            agents.get_agent("opencode"), f"{session.file}-wal", just_written=True
        )
        assert memory.read("opencode", found.path).messages.total() == 2
        costs.append(len(steps))
    assert costs[1] < costs[0] * 1.1


def test_a_turn_after_an_undo_is_stored(home, memory):
    session = Opencode(home, home).turn("first").turn("second")
    memory.take(session)
    session.db.execute("DELETE FROM message")
    assert memory.take(session.turn("third"))[::2] == ["first", "second", "third"]


def set_clock(session, shift):
    session.now = lambda: Opencode.now(session) + shift


@pytest.mark.parametrize("is_read_meanwhile", [True, False])
def test_turns_after_the_clock_is_set_back_are_stored_once_in_order(
    is_read_meanwhile, home, memory
):
    session, said = Opencode(home, home), []
    for number, hours in enumerate([0, 0, -1, -1, -2, 0, 0]):
        set_clock(session, hours * times.HOUR)
        said += [f"prompt {number}", f"reply {number}"]
        session.turn(*said[-2:])
        if is_read_meanwhile or number in (1, 6):
            import_all(memory)
            assert memory.texts(session.id) == said
    assert import_all(memory).files == 0


def test_a_reply_that_grows_after_the_clock_is_set_back_is_stored_whole(home, memory):
    session = Opencode(home, home).turn("first", "one")
    reply = session.message("assistant").part(type="text", text="t")
    set_clock(session, -times.HOUR)
    for text in ("t", "tw", "two"):
        session.update(reply, type="text", text=text)
        import_all(memory)
        assert memory.texts(session.id) == ["first", "one", text]


def test_turns_after_an_undo_are_stored_with_the_clock_set_back(home, memory):
    session = Opencode(home, home).turn("first").turn("second")
    memory.take(session)
    session.db.execute("DELETE FROM message WHERE rowid > 2")
    set_clock(session, -times.HOUR)
    memory.take(session.turn("third").turn("fourth"))
    session.db.execute("DELETE FROM message WHERE rowid > 2")
    stored = memory.take(session.turn("fifth").turn("sixth"))
    prompts = sorted(text for text in stored if text != "Done.")
    assert prompts == ["fifth", "first", "fourth", "second", "sixth", "third"]


def test_a_fork_keeps_its_own_turns_after_the_clock_is_set_back(home, memory):
    parent, fork = Opencode(home, home).turn("first", "one"), Opencode(home, home)
    ((created,), _) = parent.db.execute("SELECT time_created FROM message").fetchall()
    fork.message("user").part(type="text", text="first")
    fork.db.execute("UPDATE message SET time_created = ? WHERE id = ?", (created, fork.last))
    set_clock(fork, -times.HOUR)
    fork.turn("second", "two")
    import_all(memory)
    assert memory.texts(fork.id) == ["second", "two"]
    assert memory.session(fork.id).parent == memory.session(parent.id).id


def test_rows_that_were_copied_in_out_of_order_are_read_by_time(home, memory):
    session = Opencode(home, home).turn("first", "one").turn("second", "two")
    session.db.execute("UPDATE message SET rowid = 100 - rowid, time_updated = ?", (session.now(),))
    assert memory.take(session) == ["first", "one", "second", "two"]


def test_a_fork_outlives_the_deletion_of_its_parent_without_doubling_it(home, memory):
    install("opencode", home)
    file = home / ".local/share/opencode/opencode.db"
    memory.read("opencode", file / IDS["resumed"])
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("DELETE FROM session WHERE id = ?", (IDS["resumed"],))
    import_all(memory)
    assert conversation(memory.messages(IDS["resumed"])) == PLAN
    assert conversation(memory.messages(IDS["forked"])) == CONVERSATIONS["forked"]
    assert memory.session(IDS["forked"]).parent == memory.session(IDS["resumed"]).id


def test_a_damaged_database_is_reported_until_it_is_sound(home, memory):
    file = home / ".local/share/opencode/opencode.db"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"not a database" * 100)
    assert import_all(memory).failed == 1
    assert [problem["path"] for problem in discovery.list_problems(memory.store)] == [str(file)]
    shutil.copyfile(SAMPLE, file)
    assert len(import_all(memory).sessions) == len(IDS)
    assert discovery.list_problems(memory.store) == []


@settings(max_examples=40)
@given(
    junk=st.sampled_from(["", "[]", "{", "null", '{"type": 7}', b"\xff\0", '{"role": []}'])
    | st.just('{"type": "tool", "state": {"status": "completed", "input": 3, "time": 1}}'),
    table=st.sampled_from(["message", "part"]),
)
def test_a_wrongly_shaped_row_never_costs_the_session(junk, table, home, memory):
    session = Opencode(home, home).turn("before").turn("spoilt")
    session.db.execute(
        f"UPDATE {table} SET data = ? WHERE rowid = (SELECT max(rowid) FROM {table})", (junk,)
    )
    memory.take(session)
    assert memory.take(session.turn("after"))[-2:] == ["after", "Done."]


def test_the_monitor_leaves_history_and_follows_a_running_opencode(home, machine):
    old, resumed = Opencode(home, home).turn("old", "one"), Opencode(home, home).turn("was", "two")
    machine.run("monitor", "opencode", env={"RECALLETTA_MONITOR_RESCAN_SECONDS": "0"})
    Opencode(home, home).turn("new", "three")
    eventually(lambda: machine.stored() == ["new", "three"])
    resumed.turn("is", "four")
    eventually(lambda: machine.stored()[2:] == ["was", "two", "is", "four"])
    assert machine.json("import")["sessions"] == 1
    assert machine.texts(old.id) == ["old", "one"]


def test_a_hook_stores_its_session_and_subagents_wherever_the_database_is(home, machine):
    session = Opencode(home / "moved", home).turn("mine", "one")
    Opencode(home / "moved", home, parent=session.id).turn("delegated", "two")
    Opencode(home / "moved", home).turn("another's")
    moved = {"XDG_DATA_HOME": os.path.dirname(session.file.parent)}
    machine.run("daemon", "start")
    assert hook(machine, "opencode", session.payload("Stop"), env=moved) is None
    eventually(lambda: sorted(machine.stored()) == ["delegated", "mine", "one", "two"])


def test_a_forgotten_session_stays_forgotten(home, machine):
    session = Opencode(home, home).turn("about numbats")
    hook(machine, "opencode", session.payload("Stop"), env=ALONE)
    machine.run("forget", session.id, "--yes")
    session.turn("more numbats")
    machine.run("import")
    assert machine.sessions() == machine.traces("numbats") == []


@pytest.mark.parametrize("is_hooked", [False, True])
def test_the_database_that_a_variable_names_is_read(is_hooked, home, machine):
    session = Opencode(home, home).turn("mine", "one")
    session.db.close()
    named = {"OPENCODE_DB": str(session.file.rename(home / "work.sqlite"))}
    if is_hooked:  # and only the agent has the variable
        machine.run("daemon", "start")
        hook(machine, "opencode", session.payload("Stop"), env=named)
    else:
        machine.run("import", env=named)
    eventually(lambda: machine.stored() == ["mine", "one"])
