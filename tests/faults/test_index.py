"""A deleted or damaged index heals with no command that is meant to mend it."""

import random
import shutil

import pytest

from recalletta.search.index import Index
from tests.support.machine import eventually
from tests.support.transcripts import Claude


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
