"""A damaged store is reported and set aside, and the rebuilt one keeps every promise."""

import io
import os
import random
import shutil
import sqlite3
from contextlib import closing, nullcontext

import pytest

from recalletta import agents, config, redact, times
from recalletta.actions import history_import, rebuild_store
from recalletta.capture import discovery, pauses, refresh_derived
from recalletta.errors import RecallettaError
from recalletta.model import Usage
from recalletta.privacy_gaps import Gap
from recalletta.search.index import Index
from recalletta.store import (
    database,
    erasure,
    kb,
    meta,
    outbox,
    projects,
    responses,
    retellings,
    sessions,
    sqlite,
)
from recalletta.store.database import Store
from recalletta.store.privacy.policy import PAUSED_UNTIL
from recalletta.store.recovery import salvage
from recalletta.store.recovery.sqlite_pages import PAGE_SIZE, PageReader
from tests.support.hooks import fire
from tests.support.machine import eventually
from tests.support.memory import Memory
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

SECRET = "xylophone-hunter-42"


def no_bars(_):
    return nullcontext(lambda *_: None)


def rebuild():
    assert rebuild_store.is_needed()
    report = rebuild_store.run(config.load(), no_bars)
    assert not rebuild_store.is_needed()
    return report


def overwrite(path, at, count):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(random.Random(at).randbytes(count))


def root_of(path, table):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()[
            0
        ]


def spoil(path, *tables):
    for root in [root_of(path, table) for table in tables]:
        overwrite(path, (root - 1) * PAGE_SIZE, PAGE_SIZE)


def spoil_a_leaf(path):
    overwrite(path, path.read_bytes().index(b"step 77 ") // PAGE_SIZE * PAGE_SIZE, PAGE_SIZE)


HARMS = {
    "header": lambda path: overwrite(path, 0, 100),
    "first page": lambda path: overwrite(path, 0, PAGE_SIZE),
    "roots": lambda path: spoil(path, "meta", "messages", "tombstones", "projects", "periods"),
    "leaf": spoil_a_leaf,
    "half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "all": lambda path: overwrite(path, 0, path.stat().st_size),
    "empty": lambda path: os.truncate(path, 0),
    "deleted": lambda path: path.unlink(),
}
SPARING = ("header", "first page", "roots", "leaf")


class Past:
    """A store with one of each choice, and transcripts that would undo them all."""

    def __init__(self, home, memory):
        store, self.path = memory.store, memory.store.path
        self.unimported = Claude(home, home).turn("left for import")
        discovery.adopt_roots(store, agents.get_agent("claude"))
        meta.Key("hooked", None).set(store, ["claude"])
        self.gone = Claude(home, home).turn("its transcript is deleted")
        self.long = Claude(home, home)
        for step in range(150):
            self.long.turn(f"step {step} of the walrus")
        self.forgotten = Claude(home, home).turn("the quokka")
        self.paused = Claude(home, home).turn(f"before {SECRET}")
        for session in (self.gone, self.long, self.forgotten, self.paused):
            memory.take(session)
        self.gone.path.unlink()
        pauses.pause_until(store, config.load(), times.MAX_TIME)
        self.paused.turn("said in the pause")
        os.utime(self.paused.path, (1, 1))
        pauses.pause_until(store, config.load(), times.now())
        (project,) = projects.select(store)
        project.local_only = True
        projects.save(store, project)
        kb.add_version(store, None, "notes.md", "# Notes", "user", "notes")
        erasure.erase_sessions(store, [memory.session(self.forgotten.id).id])
        erasure.add_scrub(store, redact.make_scrub(SECRET))
        assert refresh_derived.refresh(store, config.load(), memory.index, 5)
        self.texts = {s.id: memory.texts(s.id) for s in (self.gone, self.long, self.paused)}
        self.machine = store.machine
        store.close()

    def check(self, *, is_spared):
        memory = Memory()
        with memory.store as store:
            for session in (self.long, self.paused, *[self.gone] * is_spared):
                assert memory.texts(session.id) == self.texts[session.id]
            assert not memory.session(self.forgotten.id) and not memory.session(self.unimported.id)
            assert [project.local_only for project in projects.select(store)] == [True]
            assert store.machine == self.machine and memory.found("walrus") == [self.long.id]
            assert (
                not is_spared or kb.get_by_path(store, None, "notes.md").version.text == "# Notes"
            )
            order = store.column("SELECT ordinal FROM messages ORDER BY session, number")
            assert order == store.column("SELECT ordinal FROM messages ORDER BY session, ordinal")


@pytest.fixture
def past(home, memory):
    return Past(home, memory)


@pytest.mark.parametrize("harm", HARMS)
def test_a_rebuild_keeps_the_sessions_the_promises_and_the_damaged_file(past, harm):
    HARMS[harm](past.path)
    damaged = past.path.read_bytes() if past.path.exists() else None
    report = rebuild()
    past.check(is_spared=harm in SPARING)
    assert report.safeguards
    assert [(folder / "store.db").read_bytes() for folder in database.damaged_folders()] == (
        [] if damaged is None else [damaged]
    )


def test_a_rebuild_with_no_transcript_left_knows_when_it_last_captured(home, memory):
    memory.take(session := Claude(home, home).turn("hello"))
    captured = meta.Key("captured:claude", None).get(memory.store)
    memory.store.close()
    session.path.unlink()
    HARMS["header"](memory.store.path)
    rebuild()
    with database.Store() as store:
        assert meta.Key("captured:claude", None).get(store) == captured is not None


def test_the_damaged_store_gives_the_promises_if_their_copy_is_lost(past):
    overwrite(past.path.with_name("safeguards"), 70, 10)
    spoil_a_leaf(past.path)
    assert rebuild().safeguards
    past.check(is_spared=True)


def test_without_the_promises_nothing_comes_back_until_an_import(past):
    with Store() as store:
        outbox.ACCOUNT.set(store, {"url": "u", "user": "dev", "epoch": "e", "key": "k"})
    past.path.with_name("safeguards").unlink()
    spoil(past.path, "tombstones", "periods", "meta")
    assert not rebuild().safeguards
    memory = Memory()
    with memory.store as store:
        assert outbox.ACCOUNT.get(store) is None and PAUSED_UNTIL.get(store) == times.MAX_TIME
        pauses.pause_until(store, config.load(), times.now())
        assert memory.take(past.forgotten) == []
        assert memory.take(past.paused) == past.texts[past.paused.id]
        history_import.import_history([], no_bars)
        assert memory.texts(past.unimported.id) and not pauses.is_past_paused(store)


@pytest.mark.parametrize(
    ("module", "step", "calls"),
    [
        (os, "replace", 0),
        (salvage, "_repair", 0),
        (os, "replace", -1),
        (os, "rename", 0),
        (refresh_derived, "refresh", 0),
    ],
)
def test_an_interrupted_rebuild_goes_on(past, monkeypatch, module, step, calls):
    real = getattr(module, step)

    def dies(*arguments):
        if calls and "draft" not in str(arguments[0]):
            return real(*arguments)
        raise KeyboardInterrupt

    overwrite(past.path, 0, 100)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, dies)
        rebuild()
    rebuild()
    past.check(is_spared=True)
    assert len(database.damaged_folders()) == 1


def test_the_wal_of_a_damaged_store_is_read_and_a_damaged_wal_loses_no_choice(past, home):
    with closing(Store()) as store:
        pauses.pause_until(store, config.load(), times.MAX_TIME)
        store.back_up_choices()
        kb.add_version(store, None, "late.md", "only in the WAL", "user", "")
        crashed = shutil.copytree(past.path.parent, home / "crashed")
    (crashed / "store.db-shm").unlink()
    shutil.copytree(crashed, past.path.parent, dirs_exist_ok=True)
    overwrite(past.path.with_name("store.db-wal"), 100, 50)
    with closing(Store()) as store:
        assert PAUSED_UNTIL.get(store) == times.MAX_TIME
    shutil.copytree(crashed, past.path.parent, dirs_exist_ok=True)
    os.truncate(past.path, 0)
    rebuild()
    assert (database.damaged_folders()[0] / "store.db-wal").read_bytes() == (
        crashed / "store.db-wal"
    ).read_bytes()
    with closing(Store()) as store:
        assert kb.get_by_path(store, None, "late.md").version.text == "only in the WAL"


def test_forgetting_deletes_the_damaged_store(past, machine):
    overwrite(past.path, 0, 100)
    rebuild()
    memory = Memory()
    with memory.store as store:
        erasure.erase_sessions(store, [memory.session(past.long.id).id])
        refresh_derived.refresh(store, config.load(), Index(), 5)
    assert not database.damaged_folders() and not machine.traces("walrus")


def test_a_locked_full_read_only_or_newer_store_is_not_damaged(memory):
    store = memory.store
    with closing(sqlite3.connect(store.path, timeout=0)) as other, store.transaction():
        assert not rebuild_store.is_needed()
        with pytest.raises(sqlite3.Error, match="locked") as locked:
            other.execute("DELETE FROM meta")
    store.run("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.Error, match="full") as full:
        meta.Key("large", None).set(store, "x" * 10**6)
    read_only = closing(sqlite3.connect(f"file:{store.path}?mode=ro", uri=True))
    with read_only as db, pytest.raises(sqlite3.Error, match="readonly") as refused:
        db.execute("DELETE FROM meta")
    assert not any(sqlite.is_damage(caught.value) for caught in (locked, full, refused))
    store.run("PRAGMA user_version = 999")
    with pytest.raises(RecallettaError, match="newer"):
        rebuild_store.run(config.load(), no_bars)
    assert store.is_file_current()


def test_pages_give_what_sqlite_gives_and_survive_any_damage(home):
    chance = random.Random(1)
    rows = [
        [f"{n:04}", chance.randint(-(2**63), 2**63 - 1) >> chance.randrange(64), blob, None, n / 7]
        for n in range(300)
        for blob in [chance.randbytes(chance.choice([0, 50, 980, 4040, 9000]) + n % 30)]
    ]
    with closing(sqlite3.connect(home / "a.db")) as db, db:
        for table, kind in (("a", ""), ("b", "WITHOUT ROWID")):
            db.execute(f"CREATE TABLE {table} (k TEXT PRIMARY KEY, i, b, n, f) {kind}")
            db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?)", rows)
    data, roots = (home / "a.db").read_bytes(), [root_of(home / "a.db", table) for table in "ab"]
    for root in roots:
        assert (
            sorted(values for _, values in PageReader(io.BytesIO(data), b"").table_rows(root))
            == rows
        )
    for _ in range(30):
        spoilt = bytearray(data)
        for page in chance.sample(range(len(data) // PAGE_SIZE), 100):
            spoilt[page * PAGE_SIZE + chance.choice([0, 3, 8, 12, 4000])] = chance.randrange(256)
        pages = PageReader(io.BytesIO(spoilt), chance.randbytes(5000))
        assert any([*pages.table_rows(roots[0]), *pages.table_rows(roots[1]), *pages.orphan_rows()])


def test_a_store_deleted_under_the_daemon_is_told_of_and_rebuilt(home, machine, service):
    private = machine.repository("private")
    machine.run("project", "set", "--local-only", cwd=private)
    local, synced = Claude(home, private).turn("the quokka"), Claude(home, home).turn("the walrus")
    machine.run("import")
    machine.log_in(service)
    machine.run("monitor", "claude")
    machine.run("sync")
    synced.path.unlink()
    (machine.data / "store.db").unlink()
    late = Claude(home, home).turn("said meanwhile")
    assert "recalletta doctor" in fire(machine, late, "start")
    assert fire(machine, late, "start") == ""
    assert "doctor --fix" in machine.run("status", code=1).stderr
    assert not (machine.data / "store.db").exists()

    report = machine.json("doctor", "--fix", code=None)
    found = {source: n["sessions"] for source, n in report["rebuilt"]["recovered"].items()}
    assert found == {"damaged_store": 0, "transcripts": 2, "service": 1}
    assert {s["session_id"] for s in machine.sessions()} == {local.id, synced.id, late.id}
    eventually(lambda: not machine.sql("SELECT 1 FROM outbox"))
    assert machine.found("meanwhile", "--remote") == [late.id]
    assert machine.found("quokka", "--remote") == []


@pytest.mark.parametrize("harm", ["deleted", "flipped"])
@pytest.mark.parametrize("is_wary", [True, False])
def test_the_index_heals_from_damage_to_any_file(home, memory, harm, is_wary):
    memory.index = Index(is_wary=is_wary)
    memory.take(session := Claude(home, home).turn("the walrus"))
    for kind in (
        "meta.json",
        ".managed.json",
        "*.idx",
        "*.pos",
        "*.term",
        "*.store",
        "*.fast",
        "*.fieldnorm",
        "*.del",
    ):
        assert memory.found("walrus") == [session.id]
        memory.take(Claude(home, home).turn("another"))
        assert memory.found("walrus") == [session.id]
        files = [*memory.index.folder.glob(kind)]
        assert files
        for file in files:
            if harm == "deleted":
                file.unlink()
            else:
                overwrite(file, 0, 3)
                os.utime(file, ns=(0, (times.now() + 1000) * 10**6))
        memory.index.release()  # as the daemon does when no agent is active
        assert memory.found("walrus") == [session.id]
        assert not Index().is_damaged() and Index().is_current(memory.store)


def test_tokens_and_gaps_outlive_a_rebuild_without_the_transcript(home):
    transcript = Claude(home, home).turn("Count the tokens")
    memory = Memory()
    with memory.store as store:
        memory.take(transcript)
        session = memory.session(transcript.id)
        session.usage = responses.save(store, session.id, {"first": Usage("opus", 1, input=7)})
        sessions.save(store, session)
        retellings.record_gap(store, session.id, Gap.TEXT)
    transcript.path.unlink()
    HARMS["header"](store.path)
    rebuild()
    with Store() as store:
        assert sessions.get(store, session.id).usage == session.usage
        assert responses.exists(store, session.id, "first")
        assert not retellings.record_gap(store, session.id, Gap.TEXT)
