"""A large import, in several processes or in another order, stores what a plain one does."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing, nullcontext

import psutil
import pytest

from recalletta import agents, config
from recalletta.actions import history_import
from recalletta.capture import import_workers, ingest, read_ahead
from recalletta.store import background_import, projects
from recalletta.store.database import Store
from recalletta.worker_pool import WorkerPool
from tests.agents.test_contract import install
from tests.support.machine import eventually
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

TOKEN = "ghp_" + "a1B2" * 9
SESSION = "(SELECT id FROM sessions WHERE pk = session)"
# Row keys, and a session's revision, which is a time, may differ.
CONTENT = {
    "sessions": {"pk", "revision", "project", "machine"},
    "messages": {"pk", "session", "source"},
    "responses": {"session"},
    "touched": {"session"},
    "sources": {"pk"},
}


def dump(data):
    with Store(path=data / "store.db") as store:
        found = {}
        for table, left_out in CONTENT.items():
            columns = [row[1] for row in store.rows(f"PRAGMA table_info({table})")]
            kept = [f'"{name}"' for name in columns if name not in left_out]
            kept += [SESSION] if "session" in columns else []
            kept += ["(SELECT name FROM projects WHERE id = project)"] * ("project" in columns)
            found[table] = sorted(map(repr, store.rows(f"SELECT {', '.join(kept)} FROM {table}")))
        return found


def import_all(**options):
    return history_import.import_history([], lambda _: nullcontext(lambda *_: None), **options)


@pytest.fixture
def expected(home, monkeypatch):
    """What a plain import stores of every agent's samples, and some bad files."""
    for data in ("plain", "data"):
        monkeypatch.setenv("RECALLETTA_DATA_DIR", str(home / data))
        for agent in agents.AGENTS:
            if data == "plain" or not agents.AGENTS[agent].transcripts.shares_files:
                install(agent, home)
    Claude(home, home).turn(f"Use {TOKEN} to push").raw(b"{broken\n")
    (Claude(home, home).path.with_name("loop.jsonl")).symlink_to("loop.jsonl")
    (home / ".gemini/tmp/cut/chats").mkdir(parents=True)
    (home / ".gemini/tmp/cut/chats/session-1.json").write_text('{"sessionId": "1", "mess')
    with monkeypatch.context() as patch:
        patch.setenv("RECALLETTA_DATA_DIR", str(home / "plain"))
        summary = import_all()
    assert summary.failed
    assert any("'fork'" in row for row in dump(home / "plain")["sessions"])
    return summary, dump(home / "plain")


@pytest.fixture
def parallel(monkeypatch):
    monkeypatch.setattr(import_workers, "_MIN_BYTES", 0)
    monkeypatch.setattr(import_workers, "_INDEX_STEP_BYTES", 100_000)
    monkeypatch.setattr(import_workers, "count_cores", lambda: 2)


@pytest.fixture
def large(monkeypatch):
    """`init` reads one transcript, and leaves the rest."""
    monkeypatch.setattr(history_import, "_LARGE_BYTES", 0)
    monkeypatch.setattr(history_import, "_FIRST_PART_SECONDS", 0)
    monkeypatch.setattr(history_import, "_NICENESS", 0)


@pytest.mark.parametrize("task_bytes", [1, 2**30], ids=["a task each", "all before their parents"])
def test_workers_store_what_one_process_does(expected, parallel, home, monkeypatch, task_bytes):
    monkeypatch.setattr(read_ahead, "_TASK_BYTES", task_bytes)
    read_here = []
    reader = ingest.TranscriptReader
    monkeypatch.setattr(ingest, "TranscriptReader", lambda *a: read_here.append(a) or reader(*a))
    summary = import_all()
    assert (summary, dump(home / "data")) == expected
    assert 0 < len(read_here) < summary.files / 2  # only forks and bad files
    assert not any("recalletta.worker_pool" in c.cmdline() for c in psutil.Process().children())


def test_an_import_is_whole_although_its_workers_die(expected, parallel, home, monkeypatch):
    monkeypatch.setattr(read_ahead, "_TASK_BYTES", 1)
    submit = WorkerPool.submit
    monkeypatch.setattr(WorkerPool, "submit", lambda pool, *_: submit(pool, os.abort))
    assert (import_all(), dump(home / "data")) == expected


def test_a_small_import_starts_no_worker(home, machine, memory, monkeypatch):
    monkeypatch.setattr(import_workers, "WorkerPool", None)
    Claude(home, home).turn("Hello")
    assert import_all().messages == 2


@pytest.mark.parametrize("change", ["pattern", "exclusion", "private project"])
def test_what_was_read_ahead_obeys_a_later_privacy_choice(home, machine, memory, change):
    shop, vault = machine.repository("shop"), machine.repository("vault")
    Claude(home, vault).turn("Hello")
    import_all()
    session = Claude(home, shop).prompt("Look").tool("Read", {"file_path": f"{vault}/a"}, "quokka")
    (early,) = read_ahead._read_task([("claude", str(session.path))])
    assert b"quokka" in early[0]
    reader = ingest.Ingest(memory.store, importing=True)
    if change == "pattern":
        config.save("redact.patterns", ["quokka"])
    elif change == "exclusion":
        config.save("capture.exclude", [str(vault)])
    else:
        (project,) = projects.select(memory.store)
        project.local_only = True
        projects.save(memory.store, project)
    reader.read(agents.AGENTS["claude"], str(session.path), early=map(pickle.loads, early))
    assert "Look" in machine.stored()
    assert machine.traces("quokka") in ([], ["config.toml"])


def test_a_long_transcript_is_finished_where_its_worker_stopped(home, memory, machine, monkeypatch):
    monkeypatch.setattr("recalletta.capture.transcript_reader._BATCH_BYTES", 1)
    monkeypatch.setattr(read_ahead, "_MAX_RESULT_BYTES", 1)
    session = Claude(home, home).turn("One", "Two").turn("Three", "Four")
    (early,) = read_ahead._read_task([("claude", str(session.path))])
    assert len(early) == 1
    reader = ingest.Ingest(memory.store, importing=True)
    reader.read(agents.AGENTS["claude"], str(session.path), early=map(pickle.loads, early))
    assert machine.stored() == ["One", "Two", "Three", "Four"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_busy_workers_end_with_their_parent(number):
    program = """if True:
        import contextlib, time
        from recalletta.worker_pool import WorkerPool
        with contextlib.closing(WorkerPool(2)) as pool:
            tasks = [pool.submit(time.sleep, 600) for _ in range(3)]
            print(flush=True)
            tasks[0].result()"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        assert len(workers) == 2
        parent.send_signal(number)
    eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))


def test_a_worker_loads_nothing_from_the_working_folder(home):
    (home / "pickle.py").write_text("raise SystemExit")
    with closing(WorkerPool(1)) as pool:
        assert pool.submit(abs, -3).result() == 3


def test_reading_the_newest_first_stores_the_same(expected, large, home):
    first = import_all(first=home)
    assert first.files == 1 < first.remaining
    assert history_import.finish_in_background() == ""
    assert dump(home / "data") == expected[1]


def test_a_fork_in_this_project_follows_its_parent_from_elsewhere(large, home, machine, memory):
    shop = machine.repository("shop")
    parent = Claude(home, home / "other").turn("Plan the tax change")
    fork = Claude(home, shop)
    copied = parent.path.read_text().replace(parent.id, fork.id).replace(parent.cwd, fork.cwd)
    fork.raw(copied.encode()).turn("Try it another way")
    Claude(home, home / "other").turn("The newest, but far away")
    os.utime(parent.path, (1, 1))
    assert import_all(first=shop).remaining == 2
    assert machine.stored() == ["Plan the tax change", "Done."]
    history_import.finish_in_background()
    assert machine.stored()[2::2] == ["Try it another way", "The newest, but far away"]


@pytest.fixture
def shop(home, machine, large):
    """A project with an old and a new session, beside a newer one that states a rule."""
    folder = machine.repository("shop")
    Codex(home, folder).turn("The old walrus job is stuck")
    Claude(home, folder).turn("The staging database is called quokka")
    Claude(home, machine.repository("blog")).turn("Always use pnpm, not npm.")
    for number, path in enumerate(sorted(home.glob(".c*/**/*.jsonl"), key=os.path.getmtime)):
        os.utime(path, (number + 1, number + 1))
    return folder


def test_init_reads_this_project_and_the_daemon_the_rest(machine, shop):
    imported = machine.json("init", "--yes", cwd=shop)["imported"]
    assert (imported["sessions"], imported["remaining"], imported["candidates"]) == (1, 2, 0)
    assert machine.stored()[0] == "The staging database is called quokka"
    assert machine.found("quokka", cwd=shop)
    eventually(lambda: machine.json("status")["importing"] is None)
    assert machine.found("walrus", cwd=shop)
    assert machine.sql("SELECT status FROM rules") == [("candidate",)]


def test_the_rest_waits_for_a_daemon_and_for_the_end_of_a_pause(machine, memory, shop):
    import_all(first=shop)
    assert machine.json("status")["importing"] == {"read": 1, "total": 3}
    assert "import waits: 1 of 3 transcripts" in machine.run("status").stdout
    assert "still being imported" in machine.run("forget", "--project", "shop", code=None).stderr
    machine.run("pause")
    assert "paused" in history_import.finish_in_background()
    machine.run("daemon", "start")
    machine.run("unpause")
    eventually(lambda: machine.json("status")["importing"] is None)
    assert len(machine.sessions()) == 3


def test_a_text_that_is_forgotten_before_its_import_is_never_stored(machine, memory, shop):
    import_all(first=shop)
    machine.run("forget", "--yes", "--text", stdin="walrus")
    assert history_import.finish_in_background() == ""
    assert len(machine.sessions()) == 3
    assert machine.traces("walrus") == []


def test_forgetting_a_project_ends_the_import_that_would_bring_more(machine, memory, shop):
    import_all(first=shop)
    machine.run("forget", "--yes", "--project", "shop")
    assert history_import.finish_in_background() == ""
    assert machine.sessions() == []


def test_import_finishes_what_init_left(machine, memory, shop):
    import_all(first=shop)
    assert machine.json("import")["sessions"] == 2
    assert background_import.get_progress(memory.store) is None


def test_init_without_a_daemon_imports_everything(machine, shop):
    imported = machine.json("init", "--yes", "--no-monitor", cwd=shop)["imported"]
    assert (imported["sessions"], imported["remaining"], imported["candidates"]) == (3, 0, 1)
