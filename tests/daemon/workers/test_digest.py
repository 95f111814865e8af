import sqlite3
from contextlib import closing

from recalletta.daemon.priority import WorkerStore
from recalletta.daemon.workers import digest as digest_worker
from tests.support.machine import eventually
from tests.support.transcripts import Claude


def test_a_digest_is_saved_although_the_store_is_busy_at_that_moment(
    home, machine, memory, monkeypatch
):
    def open_traced_store():
        store = WorkerStore()
        store.db.set_trace_callback(statements.append)
        return store

    session = Claude(home, home).turn("Speed up the build", "The root cause was a cold cache.")
    memory.take(session)
    statements = []
    monkeypatch.setattr("recalletta.daemon.workers.worker.WorkerStore", open_traced_store)
    monkeypatch.setattr(digest_worker, "_DEBOUNCE_SECONDS", 0)
    digester = digest_worker.Digester()
    digester.worker.start()
    try:
        with closing(sqlite3.connect(machine.data / "store.db", timeout=30)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            digester.on_hook(memory.session(session.id).id, ends_turn=True)
            eventually(lambda: any("INTO digests" in statement for statement in statements))
            assert machine.sql("SELECT body FROM digests") == []
        eventually(lambda: "cold cache" in str(machine.sql("SELECT body FROM digests")))
    finally:
        digester.worker.stop().join()
