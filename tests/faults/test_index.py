"""A deleted or damaged index heals by itself, and a sound one is never given up."""

import random
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
import tantivy

from recalletta.cli import open_store
from recalletta.locks import Lock
from recalletta.search.index import Index, IndexNotWritable
from recalletta.search.index_format import SCHEMA
from tests.support.machine import eventually
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


def delete(folder):
    shutil.rmtree(folder)


def damage(folder):
    for path in folder.glob("*.idx"):
        with path.open("r+b") as file:
            file.write(random.Random(1).randbytes(16))


@pytest.mark.parametrize("harm", [delete, damage])
def test_a_running_daemon_heals_the_index(harm, home, machine, memory):
    def is_sound():
        return Index(is_wary=True).is_current(memory.store)

    machine.run("monitor", "claude")
    (daemon,), session = machine.daemons(), Claude(home, home).prompt("the walrus")
    eventually(lambda: machine.stored() and is_sound())
    with Lock(str(machine.data / "index.lock")) as lock:  # a merge may still be removing files
        assert lock.acquire(30)
        harm(machine.data / "index")
    session.reply("the quokka")  # which spares the wait for its next look
    eventually(lambda: len(machine.stored()) == 2 and is_sound())
    assert machine.found("walrus") == machine.found("quokka") == [session.id]
    assert machine.daemons() == [daemon]


@pytest.mark.parametrize("harm", [delete, damage])
def test_without_a_daemon_a_search_heals_the_index(harm, home, machine, memory):
    memory.take(session := Claude(home, home).turn("the walrus"))
    Index().update(memory.store)
    eventually(lambda: (home / "now").touch() or _is_later(home / "now", machine.data / "index"))
    harm(machine.data / "index")
    assert machine.found("walrus") == [session.id]
    assert Index(is_wary=True).is_current(memory.store) and not machine.daemons()


def _is_later(path, index):
    """File times move in ticks, and damage in the tick of the commit is not seen."""
    return path.stat().st_mtime_ns > (index / "meta.json").stat().st_mtime_ns


@contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_on_a_full_disk_the_index_is_kept_and_searched(home, memory, capsys):
    memory.take(Claude(home, home).turn("the walrus"))
    memory.index.update(memory.store)
    memory.take(late := Claude(home, home).turn("the quokka"))
    with no_room():
        with pytest.raises(IndexNotWritable):
            memory.index.update(memory.store)
        kept = open_store.open_current_index(memory.store)
    assert "free space" in capsys.readouterr().err
    assert kept.searcher().doc_freq("said", "walrus") == 1
    assert memory.found("quokka") == [late.id]


def test_a_kill_inside_a_commit_costs_no_rebuild(home, memory, caplog):
    memory.take(Claude(home, home).turn("the walrus"))
    memory.index.update(memory.store)
    before = (meta := memory.index.folder / "meta.json").read_bytes()
    memory.take(late := Claude(home, home).turn("the quokka"))
    memory.index.update(memory.store)
    meta.write_bytes(before)  # a commit's last step is to replace this file
    assert memory.found("quokka") == [late.id]
    assert "rebuilding" not in caplog.text


def test_an_index_that_is_deleted_while_it_is_made_is_made_again(home, memory):
    memory.take(Claude(home, home).turn("the walrus"))

    def take_away(*_):
        if not (home / "gone").exists():
            memory.index.folder.rename(home / "gone")  # all at once: the writer is adding files

    assert memory.index.update(memory.store, progress=take_away)
    assert (home / "gone").exists() and memory.index.is_current(memory.store)


KILLED_BEFORE_MERGING = """
import os, sys
from recalletta.search.index import Index
from recalletta.store.database import Store

sys.setprofile(lambda _, __, f: getattr(f, "__name__", "") == "wait_merging_threads" and os._exit(9))
Index().update(Store())
"""


def test_a_kill_between_a_commit_and_its_merge_doubles_no_passage(home, memory):
    sessions = [Claude(home, home).turn(f"the quokka{n}") for n in range(8)]  # 8 segments merge
    for session in sessions:
        memory.index.update(memory.store)
        memory.take(session)
        for _ in range(1 if session is sessions[6] else 2):  # so that it neither empties nor leads
            memory.take(Claude(home, home).turn("the walrus"))
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_MERGING]).returncode == 9
    memory.take(sessions[6].turn("and more"))  # the killed commit deleted this segment's mark
    memory.index.update(memory.store)
    query = tantivy.Query.term_query(SCHEMA, "said", "quokka6")
    assert memory.index.searcher().search(query).count == 1
