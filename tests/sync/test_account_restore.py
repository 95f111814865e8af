"""The service is put back to an earlier state, and its clients send what it lacks."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sync.proxy import no_fault

pytestmark = pytest.mark.slow


class Backup:
    def __init__(self, service, machine):
        self._service, self._machine = service, machine
        self._path = machine.home / "backup"
        self._command("backup")

    def _command(self, *words):
        database = ["--database", self._service.database]
        self._machine.run(*words, self._path, *database, program="recalletta-service")

    def copy_back(self):
        self._service.stop()
        for path in self._service.database.parent.glob("service.db*"):
            path.unlink()
        shutil.copy(self._path, self._service.database)
        self._service.start()

    def restore(self):
        self._service.stop()
        self._command("restore", "--replace")
        self._service.start()


@pytest.mark.parametrize("put_back", [Backup.restore, Backup.copy_back])
def test_clients_send_what_it_lacks_and_nothing_forgotten_returns(
    put_back, a, b, laptop, service, key
):
    a.talk("old")
    forgotten = a.talk("forgotten")
    a.sync(), b.sync()
    backup = Backup(service, a)
    gone = laptop().join(service.url, key)
    gone.talk("of a laptop that is gone")
    a.talk("new on a")
    a.forget(forgotten)
    gone.sync(), a.sync()
    put_back(backup)

    b.talk(*(f"later {number}" for number in range(9)))
    b.sync()  # which knows of nothing that was lost, and writes past the others' places
    assert a.sync()
    b.sync()
    (new := laptop().join(service.url, key)).sync()
    later = [f"later {number}" for number in range(9)]
    assert (
        a.has() == b.has() == new.has() == [*later, "new on a", "of a laptop that is gone", "old"]
    )
    assert not any(machine.sync() for machine in (a, b, new))


def test_an_upload_after_the_last_pull_is_missed_too(a, b, service):
    a.sync()
    backup = Backup(service, a)
    a.talk("only uploaded")
    a.push()
    backup.copy_back()
    shown = a.json("sync")
    assert shown["restored"] and shown["pull"]["complete"]
    b.sync()
    assert b.has() == ["only uploaded"]


def test_the_mark_of_a_late_reply_does_not_hide_a_lost_write(a, b, service, network):
    written, overtaken = threading.Event(), threading.Event()

    def hold(body, forward):
        network.fault, answer = no_fault, forward()
        written.set()
        overtaken.wait(60)
        return answer

    a.talk("first")
    a.forget(a.talk("forgotten"))
    network.route, network.fault = "/v1/changes", hold
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(a.run, "forget", a.talk("forgotten too").id, "--yes")  # it does not pull
        assert written.wait(60)
        backup = Backup(service, b)
        (a.data / "upload.lock").unlink()  # spares the wait for a stalled turn
        assert a.push().sent
        overtaken.set()
        slow.result()
    backup.copy_back()
    assert a.sync()
    b.sync()
    assert b.has() == ["first"]


@pytest.mark.parametrize("route", ["/v1/changes", "/v1/feed"])
def test_a_service_that_always_says_it_was_restored_is_not_sent_all_for_ever(route, a, network):
    def always(body, forward):
        return 200, json.dumps(json.loads(forward()[1]) | {"restored": True}).encode(), {}

    a.talk("one")
    network.route, network.fault = route, always
    assert "keeps losing" in a.run("sync", code=1).stderr
    assert len(network.routes) < 20
