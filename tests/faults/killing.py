"""SIGKILL for a process that is at work. A kill counts only if it met the process alive."""

import fcntl
import os
import struct
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.faults.workload import ROUTES

MOMENTS = ("transaction", "indexing", "other work")
_FLOCK = "hhqqi4x"
_WRITE_LOCK = 120  # the byte of a `-shm` file that SQLite's writer locks
_AIM_SECONDS = 4.0
_ALONE = {"RECALLETTA_NO_DAEMON": "1"}


class Killer:
    """Each public method makes one attempt, and may run beside the others."""

    def __init__(self, rig, workload, uploading):
        """The event `uploading` is set whenever an upload reaches the service."""
        self.kills = Counter()  # by victim and moment
        self._rig, self._workload, self._uploading = rig, workload, uploading
        self._missed = set()  # the victims that came through the last attempt
        self._store = rig.machine.data / "store.db"

    def count(self, victim):
        return sum(self.kills[victim, moment] for moment in MOMENTS)

    def daemon(self, chance):
        if not (process := self._rig.daemon()):
            return self._start_daemon()
        time.sleep(chance.choice([0, 0, 0.3, 1]))  # sometimes it gets as far as uploading
        self._workload.grow(chance, "watched", chance.randint(1, 12))
        return self._strike("daemon", process.pid, self._store, chance, 0.2)

    def _start_daemon(self):
        data = self._rig.machine.data
        started = self._rig.spawn("python", "-P", "-m", "recalletta.daemon", cwd=data)
        while started.poll() is None and not self._rig.daemon():
            time.sleep(0.02)

    def hook(self, chance):
        """One that asks the daemon, or starts it; or one that captures and indexes by itself."""
        is_alone = chance.random() < 0.7
        route = "hooked" if is_alone else chance.choice(ROUTES[:2])
        session = self._workload.grow(chance, route, chance.randint(1, 8))
        kind = "turn-end" if is_alone else chance.choice(["start", "prompt", "turn-end"])
        stdin, env = self._workload.payload(chance, session, kind), _ALONE if is_alone else None
        with self._rig.spawn(
            "recalletta-hook", session.transcript.agent, stdin=stdin, env=env
        ) as hook:
            self._strike("hook", hook.pid, self._store, chance, 0.4 if is_alone else 0.06, is_alone)

    def importer(self, chance):
        for _ in range(3):
            self._workload.grow(chance, "imported", chance.randint(1, 6))
        named = [self._rig.machine.home / "imported"] if chance.random() < 0.8 else []
        with self._rig.spawn("recalletta", "import", *named) as importer:
            self._strike("importer", importer.pid, self._store, chance, 0.8)

    def service(self, chance):
        """It is killed as it takes an upload, and started again."""
        service = self._rig.service
        if not self._start_service():
            return
        self._workload.grow(chance, "watched", chance.randint(1, 8))
        with self._rig.spawn("recalletta", "sync") as sync:  # the daemon may be waiting to retry
            self._uploading.clear()
            while not (is_asked := self._uploading.wait(0.05)) and sync.poll() is None:
                pass
            if is_asked and self._strike("service", service.pid, service.database, chance, 0.01):
                service.kill()
                self._start_service()
            sync.kill()

    def _start_service(self):
        try:
            return self._rig.service.start()
        except AssertionError:  # its disk is full; the comparison will need it to start
            return None

    def _strike(self, victim, pid, database, chance, spread, writes=True):
        """Wait for a moment of some kind, stop the process to see what it holds, and kill it."""
        aims = [_in_transaction, _in_transaction, _after_transaction(), _is_running]
        aim = (
            chance.choice(aims + [_is_indexing] * (victim != "service")) if writes else _is_running
        )
        if victim in self._missed:  # on a busy machine, a hook's deadline comes before its writes
            aim = _is_running
        self._missed.add(victim)
        if aim is _is_running:
            time.sleep(chance.uniform(0, spread))
        deadline = time.monotonic() + _AIM_SECONDS
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            process = psutil.Process(pid)
            while not aim(pid, database):
                if time.monotonic() > deadline or process.status() == psutil.STATUS_ZOMBIE:
                    return False
                time.sleep(0.001)
            time.sleep(chance.choice([0, chance.expovariate(1000), chance.expovariate(100)]))
            process.suspend()
            while (status := process.status()) != psutil.STATUS_STOPPED:
                if status == psutil.STATUS_ZOMBIE:
                    return False
                time.sleep(0.001)
            held = _in_transaction(pid, database), _is_indexing(pid, database), True
            process.kill()
            self._missed.remove(victim)
            self.kills[victim, MOMENTS[held.index(True)]] += 1
            return True
        return False


def _in_transaction(pid, database):
    """Closing the file drops this process's own locks, so no connection may be open here."""
    with suppress(FileNotFoundError), open(f"{database}-shm", "rb", buffering=0) as file:
        asked = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, _WRITE_LOCK, 1, 0)
        return struct.unpack(_FLOCK, fcntl.fcntl(file, fcntl.F_GETLK, asked))[4] == pid
    return False


def _after_transaction():
    has_begun = False

    def has_ended(pid, database):
        nonlocal has_begun
        is_inside = _in_transaction(pid, database)
        has_begun |= is_inside
        return has_begun and not is_inside

    return has_ended


def _is_indexing(pid, _):
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            if os.readlink(f"/proc/{pid}/fd/{descriptor}").endswith(".tantivy-writer.lock"):
                return True
    return False


def _is_running(pid, _):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "stat").read_text().rpartition(") ")[2].startswith("R"):
                return True
    return False
