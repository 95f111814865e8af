"""The faults besides kills: of the disks, the network, the clock, the index and the store."""

import os
import random
import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

from recalletta.locks import Lock
from tests.faults.workload import SECRET

_PAGE = 4096
_JUMPS = (90, 3600, 3 * 86400, 400 * 86400)  # seconds


class Weather:
    """Each spell is a context, and lasts as long as its `with` block."""

    def __init__(self, rig, disks, chance):
        self.faults, self.leaks = Counter(), 0
        self.uploading = threading.Event()
        self._rig, self._disks, self._chance = rig, disks, chance
        self._network = None  # the chance that decides each request's fate, while it is bad
        rig.proxy.fault = self._relay

    def spells(self, *, harms_index):
        spells = [self.full_disk, self.full_service_disk, self.clock_forwards, self.clock_back]
        spells += [self.deleted_index, self.damaged_index] * harms_index
        return self._chance.sample(spells, len(spells))

    def full_disk(self):
        self.faults["full disk"] += 1
        return self._disks[0].full(self._chance.choice([0, _PAGE, 20 * _PAGE]))

    def full_service_disk(self):
        self.faults["full disk of the service"] += 1
        return self._disks[1].full(self._chance.choice([0, _PAGE, 20 * _PAGE]))

    def clock_forwards(self):
        return self._jump("clock jump forwards", 1)

    def clock_back(self):
        return self._jump("clock jump back", -1)

    @contextmanager
    def _jump(self, name, sign):
        self.faults[name] += 1
        self._rig.set_clock(sign * self._chance.choice(_JUMPS) * 10**9)
        try:
            yield
        finally:
            self._rig.set_clock(0)

    @contextmanager
    def deleted_index(self):
        self.faults["deleted index"] += 1
        shutil.rmtree(self._rig.machine.data / "index", ignore_errors=True)
        yield

    @contextmanager
    def damaged_index(self):
        data = self._rig.machine.data
        with Lock(str(data / "index.lock")) as lock:  # a merge would give damage a new checksum
            if lock.acquire(60):
                self.faults["damaged index"] += _damage_index(data / "index", self._chance)
        yield

    @contextmanager
    def bad_network(self):
        self._network = random.Random(self._chance.random())
        try:
            yield
        finally:
            self._network = None

    def _relay(self, body, forward):
        self.leaks += bool(SECRET.search(body))  # the service would hide it by redacting again
        fates = ["lost request", "lost reply", "delayed request", "delayed reply", *[None] * 6]
        chance = self._network
        fate, delay = (chance.choice(fates), chance.uniform(0, 3)) if chance else (None, 0)
        time.sleep(delay * (fate == "delayed request"))
        if fate != "lost request" and b'"changes"' in body:
            self.uploading.set()
        answer = None if fate == "lost request" else forward()
        time.sleep(delay * (fate == "delayed reply"))
        if fate:
            self.faults[fate] += 1
        return None if fate == "lost reply" else answer

    def damage_store(self, meanwhile):
        """Harm the store under the daemon, kill one `doctor --fix`, and run another to its end."""
        rig, chance = self._rig, self._chance
        store, before = rig.machine.data / "store.db", {*rig.machine.data.glob("damaged-*")}
        while rig.machine.sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            pass
        used = rig.machine.sql("SELECT pageno FROM dbstat WHERE pageno > 1")
        pages = [page for (page,) in chance.sample(used, len(used) // 20)]
        harm = chance.choice(["pages", "pages and header", "cut"])
        if harm == "cut":
            os.truncate(store, int(store.stat().st_size * chance.uniform(0, 0.9)))
        else:
            for page in pages + [1] * (harm != "pages"):
                _overwrite(store, (page - 1) * _PAGE, chance.randbytes(_PAGE))
        self.faults["damaged store"] += 1
        with rig.spawn("recalletta", "doctor", "--fix") as doctor:
            while doctor.poll() is None and not (rig.machine.data / "rebuilding").exists():
                time.sleep(0.005)
            meanwhile()
            time.sleep(chance.uniform(0, 1))
            doctor.kill()
        meanwhile()
        rig.run("doctor", "--fix", code=None)
        if not {*rig.machine.data.glob("damaged-*")} - before:
            return [f"the damaged store ({harm}) was not set aside"]
        return []


def _damage_index(folder, chance):
    """Overwrite part of one file, cut it short or delete it. False if there was none to harm."""
    with suppress(IndexError, OSError):
        path = chance.choice([p for p in sorted(folder.iterdir()) if p.stat().st_size > 8])
        size = path.stat().st_size
        match chance.choice(["overwritten", "overwritten", "cut", "deleted"]):
            case "overwritten":
                _overwrite(path, chance.randrange(size - 8), chance.randbytes(8))
            case "cut":
                os.truncate(path, chance.randrange(size))
            case "deleted":
                path.unlink()
        return True
    return False


def _overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)
