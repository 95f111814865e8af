"""Faults of a machine, each of which lasts as long as its `with` block."""

import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest


@contextmanager
def dead_daemon(machine):
    machine.kill_daemon()
    yield


@contextmanager
def frozen_daemon(machine):
    machine.run("daemon", "start")
    (daemon,) = machine.daemons()
    daemon.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        daemon.send_signal(signal.SIGCONT)


@contextmanager
def locked_store(machine):
    with closing(
        sqlite3.connect(machine.data / "store.db", timeout=30, isolation_level=None)
    ) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def corrupt_store(machine):
    """Mended as the error message says."""
    machine.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    database = machine.data / "store.db"
    with database.open("r+b") as file:
        file.write(b"not a database " * 3000)
    yield
    assert machine.json("doctor", "--fix", code=None)["rebuilt"]


@contextmanager
def full_disk(machine):
    """The data folder moves to a small disk of its own. Only for use under isolate.sh."""
    machine.kill_daemon()
    aside = machine.data.rename(machine.data.with_name("aside"))
    machine.data.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", machine.data], check=True)
    shutil.copytree(aside, machine.data, ignore=shutil.ignore_patterns("run"), dirs_exist_ok=True)
    filler = machine.data / "filler"
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(17 * 2**20))
    yield
    filler.unlink()


@contextmanager
def broken_config(machine):
    path = machine.config / "config.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else b""
    path.write_text("[hook\ninject = ")
    yield
    path.write_bytes(before)


ANYWHERE = [dead_daemon, frozen_daemon, locked_store, corrupt_store, broken_config]
