"""A real PostgreSQL server of the tests' own, on a socket in a private folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import quote

import psycopg

PASSWORD = "hunter2-of-the-tests"
_PATIENCE = 120
_QUICK = ("fsync=off", "full_page_writes=off", "shared_buffers=32MB")


def _find_programs():
    """Those that scripts/test installed, those on the PATH, or Debian's newest."""
    on_path = shutil.which("initdb")
    folders = [
        Path(__file__).parents[2] / ".tools/postgres/bin",
        *([Path(on_path).resolve().parent] if on_path else []),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    found = (folder for folder in folders if (folder / "postgres").exists())
    if os.geteuid() == 0:  # `nobody` will run them, and cannot look into root's home
        found = (f for f in found if all(above.stat().st_mode & 0o001 for above in f.parents))
    return next(found, None)


PROGRAMS = _find_programs()


class Postgres:
    """Entering it makes a cluster and starts it; leaving it stops it and deletes the cluster."""

    def __init__(self, settings=_QUICK):
        self._settings = settings
        self._process = None
        self._account = {}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        # Not under pytest's folder: a socket's path is short, and `nobody` must reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="recalletta-pg-", dir="/tmp"))
        self.log = self.folder / "log"
        try:
            self._initialise()
            self.start()
            self._administer(f"CREATE ROLE service LOGIN PASSWORD '{PASSWORD}'")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    @property
    def pid(self):
        return self._process.pid

    def create_database(self, options=""):
        """The URL of a new database, for an owner who is not a superuser."""
        name = f"test_{uuid.uuid4().hex}"
        self._administer(f"CREATE DATABASE {name} OWNER service {options}")
        return f"postgresql://service:{PASSWORD}@{quote(str(self.folder), safe='')}/{name}"

    def start(self):
        settings = ("listen_addresses=", f"unix_socket_directories={self.folder}", *self._settings)
        self._process = self._spawn("postgres", *(f"--{setting}" for setting in settings))
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return self._administer("SELECT 1")
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise AssertionError(self.log.read_text()) from None
                time.sleep(0.05)

    def crash(self):
        """Stop without a checkpoint, so that the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(_PATIENCE)
            self._process = None

    def _initialise(self):
        if self._account:
            os.chown(self.folder, self._account["user"], self._account["group"])
        options = "--username=admin", "--encoding=UTF8", "--locale=C", "--auth=trust", "--no-sync"
        assert self._spawn("initdb", *options).wait(_PATIENCE) == 0, self.log.read_text()
        rules = "local all admin trust\nlocal all all scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)

    def _spawn(self, program, *arguments):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [PROGRAMS / program, "-D", self.folder / "data", *arguments],
                cwd=self.folder,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

    def _administer(self, statement):
        where = {"host": str(self.folder), "port": 5432, "user": "admin", "dbname": "postgres"}
        with psycopg.connect(**where, autocommit=True) as db:
            db.execute(statement)
