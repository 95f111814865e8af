"""Commands in an agent's sandbox, where the data folder is read-only."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from recalletta.mail import ipc
from recalletta.store import mail, readonly, schema, sqlite
from tests.support.hooks import fire
from tests.support.machine import eventually
from tests.support.readonly import ReadOnlyMachine, confined, require_mounts
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}
_RUN_ALL = """
import json, sys
from typer.testing import CliRunner
from recalletta import cli
runs = [CliRunner().invoke(cli.build_app(words[0]), words) for words in json.loads(sys.argv[1])]
print(json.dumps([[run.exit_code, run.output, repr(run.exception)] for run in runs]))
"""


@pytest.fixture
def inside(home):
    return ReadOnlyMachine(home)


def remember(memory, prompt):
    transcript = Claude(Path.home(), Path.home()).turn(prompt)
    memory.take(transcript)
    return transcript.id


def outputs(machine, commands, cwd, prefix=()):
    """Run many commands in one process, which is quicker than one for each."""
    words = json.dumps([command.split() for command in commands])
    done = subprocess.run(
        [*prefix, sys.executable, "-P", "-c", _RUN_ALL, words],
        env=machine.environment(),
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(commands, json.loads(done.stdout), strict=True))


@pytest.mark.parametrize("has_daemon", [False, True])
def test_every_reading_command_answers_as_it_does_outside(machine, has_daemon):
    require_mounts(machine.home)
    repo = machine.repository()
    Claude(machine.home, repo).prompt("Add the walrus exporter").edit("README.md").reply("Added.")
    setup = ["import", "correct Use pnpm", "kb add walrus.md Tusks"]
    assert [run[0] for run in outputs(machine, setup, repo).values()] == [0, 0, 0]
    if has_daemon:
        machine.run("daemon", "start")
    reading = """search walrus; search --file README.md; show last; start; start walrus; list
        why README.md; why README.md:1; history list -r .; history search walrus; resume last
        kb list; kb show walrus.md; kb search tusks; kb history walrus.md; pin --list; compile
        quality; health; sessions; inbox; project list; project show; queue list; hook stats
        maintenance list; maintenance stats; maintenance changes; maintenance usage; config list
        exclude --list; daemon status; embeddings info; export; status"""
    commands = [words.strip() for words in reading.replace("\n", ";").split(";")]
    confined_runs = outputs(machine, commands, repo, confined(machine.home))
    assert {name: run for name, run in confined_runs.items() if run[0]} == {}
    assert "walrus exporter" in confined_runs["search walrus"][1]
    assert ("not running" in confined_runs["status"][1]) != has_daemon
    timeless = [
        c for c in commands if c.split()[0] in ("show", "start", "why", "resume", "compile")
    ]
    assert outputs(machine, timeless, repo) == {name: confined_runs[name] for name in timeless}


@pytest.mark.parametrize("log", ["in use", "absent", "left by a crash", "without its index"])
def test_search_sees_the_latest_commit_whatever_the_state_of_the_wal(memory, inside, log):
    remember(memory, "An old note about a heron")
    assert memory.found("heron")
    latest = remember(memory, "A new note about a walrus")
    files = {path: path.read_bytes() for path in inside.data.glob("store.db*")}
    if log != "in use":
        memory.store.close()
    if log not in ("in use", "absent"):
        for path, content in files.items():
            path.write_bytes(content)
    if log == "without its index":
        (inside.data / "store.db-shm").unlink()
    assert (inside.data / "store.db-wal").exists() == (log != "absent")
    assert inside.found("walrus") == [latest]


@pytest.mark.parametrize(
    "index", ["missing", "damaged", "stale", "stale, with no temporary folder"]
)
def test_search_is_complete_whatever_the_state_of_the_index(memory, home, index):
    transcript = Claude(home, home).turn("A note about a walrus")
    memory.take(transcript)
    first = remember(memory, "Another walrus")
    assert len(memory.found("walrus")) == 2
    memory.take(transcript.turn("And about a narwhal"))
    scratch = ["/dev/shm", "/tmp"] if "no temporary" in index else []
    inside = ReadOnlyMachine(home, *scratch)
    if index == "missing":
        shutil.rmtree(inside.data / "index")
    elif index == "damaged":
        max((inside.data / "index").glob("*.term"), key=os.path.getsize).write_bytes(b"rubbish")
    assert inside.found("narwhal walrus") == [transcript.id, first]


def test_a_store_that_the_last_release_left_is_read_before_it_is_migrated(memory, home, tmp_path):
    require_mounts(home)
    remember(memory, "A note about a walrus")
    newer = shutil.copytree(schema.MIGRATIONS_FOLDER, tmp_path / "migrations")
    (newer / "9999_next.sql").write_text("CREATE TABLE next AS SELECT count(*) FROM sessions;\n")
    source = f"""
from recalletta.store import database, schema
schema.MIGRATIONS_FOLDER = database.Path({str(newer)!r})
with database.Store() as store:
    print(store.value("SELECT * FROM next"))
"""
    done = subprocess.run([*confined(home), sys.executable, "-c", source], capture_output=True)
    assert (done.stdout, done.stderr) == (b"1\n", b"")


def test_search_finds_nothing_before_there_is_a_data_folder(inside):
    assert inside.found("walrus") == []


def test_the_inbox_counts_a_receipt_that_it_cannot_enter(memory, machine, inside):
    fire(machine, Claude(machine.home, machine.home).turn("Hello"), "start", env=ALONE)
    (session,) = machine.json("sessions")
    message = mail.add(memory.store, None, None, session["id"], "Rebase, please")
    ipc.write_receipt(mail.lease(memory.store, [message], 5, wakes=False))
    assert [message["state"] for message in inside.json("inbox")] == ["delivered"]


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("correct Use pnpm", "report_correction"),
        ("kb add walrus.md Tusks", "write_entry"),
        ("pause", None),
        ("config set hook.resume_hint false", None),
        ("daemon start", None),
    ],
)
def test_a_writing_command_says_why_it_fails_and_names_the_tool(memory, inside, command, tool):
    memory.store.close()
    said = " ".join(inside.run(*command.split(), code=1).stderr.split())
    assert "read-only" in said.lower() and "sandbox" in said and "Nothing was changed" in said
    assert (f"MCP tool `{tool}`" in said) if tool else ("MCP" not in said)


def test_a_copy_that_a_writer_overlaps_is_taken_again(home, monkeypatch):
    with closing(sqlite.connect(path := home / "a.db")) as db:
        db.execute("CREATE TABLE notes AS SELECT 'old' AS text")
    copy_to_memory, writes = readonly.copy_to_memory, ["UPDATE notes SET text = 'new'"]

    def overlapped(source):
        copy = copy_to_memory(source)
        if writes:
            with closing(sqlite.connect(path)) as writer:
                writer.execute(writes.pop())
        return copy

    def unshared(_):
        raise sqlite3.OperationalError("unable to open database file")

    monkeypatch.setattr(readonly, "copy_to_memory", overlapped)
    monkeypatch.setattr(readonly, "_open_snapshot", unshared)
    with closing(readonly.connect(path)) as db:
        assert db.execute("SELECT text FROM notes").fetchall() == [("new",)]


def test_no_read_is_torn_while_writers_come_and_go(home):
    require_mounts(home)
    with closing(sqlite.connect(path := home / "a.db")) as db:
        db.execute("CREATE TABLE rows (version, filler)")
        db.executemany("INSERT INTO rows VALUES (0, zeroblob(3000))", [()] * 200)
    source = """
import sys
from pathlib import Path
from recalletta.store import readonly
seen = []
while len(set(seen)) < 40:
    db = readonly.connect(Path(sys.argv[1]))
    [(version,)] = db.execute("SELECT DISTINCT version FROM rows")
    seen.append(version)
    db.close()
assert seen == sorted(seen)
"""
    with subprocess.Popen([*confined(home), sys.executable, "-c", source, path]) as reader:

        def write():
            for _ in range(5):
                with closing(sqlite.connect(path)) as db:
                    db.execute("UPDATE rows SET version = version + 1")
                    sqlite.empty_wal(db)
            return reader.poll() is not None

        eventually(write, 120)
    assert reader.returncode == 0
