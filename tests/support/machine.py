"""A user's machine: a scratch HOME in which the real programs run."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import tantivy

from recalletta import cli
from recalletta.store.sqlite import decompress_text
from tests.support import forkserver, in_process

BIN = Path(sys.executable).parent
# On a busy machine, hooks and relays would give up at their usual deadlines.
LONG_DEADLINES = {"RECALLETTA_HOOK_DEADLINE": "90", "RECALLETTA_DAEMON_START_TIMEOUT": "60"}


def eventually(check, seconds=30):
    """Wait until `check()` is true, and return it. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


def git(folder, *arguments, env=None):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=environment
    ).stdout.strip()


class Machine:
    def __init__(self, home):
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        self.data = self.home / "data"
        self.env = {"HOME": str(self.home), "RECALLETTA_DATA_DIR": str(self.data)}
        self.has_deadline = False
        # How `run` starts `recalletta`: "in process" where it can, "forked", or "as users do".
        self.starts = "in process" if forkserver.is_usable() else "as users do"

    @property
    def config(self):
        return self.data if "RECALLETTA_DATA_DIR" in self.env else self.home / ".config/recalletta"

    def environment(self, extra=None):
        """Return a program's environment, with long deadlines unless `has_deadline` is set."""
        deadlines = {} if self.has_deadline else LONG_DEADLINES
        return os.environ | deadlines | self.env | (extra or {})

    def command(self, program):
        """Return the command that starts one of our programs."""
        return [str(BIN / program)]

    def run(self, *arguments, code=0, cwd=None, env=None, stdin="", program="recalletta"):
        command = [*self.command(program), *map(str, arguments)]
        cwd, env = cwd or self.home, self.environment(env)
        if command[0] != str(BIN / "recalletta") or self.starts == "as users do":
            done = subprocess.run(
                command, input=stdin, capture_output=True, encoding="utf-8", cwd=cwd, env=env
            )
        elif self.starts == "in process" and in_process.is_usable(env):
            done = in_process.run(cli.main, command, stdin, cwd, env)
        else:
            done = forkserver.run(command, stdin, cwd, env)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def sessions(self, *arguments, **options):
        return self.json("history", "list", "-n", 1000, *arguments, **options)

    def found(self, *arguments, **options):
        """The agents' own ids of the sessions that a search returns."""
        return [hit["session_id"] for hit in self.json("search", *arguments, **options)]

    def texts(self, session):
        return [message["text"] for message in self.json("show", session)["messages"]]

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.data / "store.db", timeout=30)) as db, db:
            return db.execute(query, values).fetchall()

    def stored(self):
        """Every stored message's text, read without starting a command that might capture."""
        if not (self.data / "store.db").exists() or self.sql("PRAGMA user_version") == [(0,)]:
            return []  # a daemon may be making the store at this moment
        return [
            decompress_text(body)
            for (body,) in self.sql("SELECT body FROM messages WHERE NOT retracted")
        ]

    def traces(self, word):
        """Where a lower-case word survives: in any byte, in decompressed text or as an index term."""
        deadline = time.monotonic() + 30
        while True:
            try:
                return self._traces(word)
            except (FileNotFoundError, ValueError):  # a daemon has removed a file or the index
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _traces(self, word):
        files = (path for path in self.data.rglob("*") if path.is_file())
        places = [path.name for path in files if word.encode() in path.read_bytes().lower()]
        places += ["messages" for text in self.stored() if word in text.lower()]
        if (self.data / "index/meta.json").exists():
            index = tantivy.Index.open(str(self.data / "index"))
            meta = json.loads((self.data / "index/meta.json").read_text())
            fields = [field["name"] for field in meta["schema"] if field["type"] == "text"]
            places += [f for f in fields if index.searcher().terms_with_prefix(f, word[:-2])]
        return places

    def repository(self, name="shop", remote="git@example.com:acme/{}.git"):
        folder = self.home / "src" / name
        folder.mkdir(parents=True)
        git(folder, "init", "-q", "-b", "main")
        (folder / "README.md").write_text(f"# {name}\n")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "First commit")
        if remote:
            git(folder, "remote", "add", "origin", remote.format(folder.name))
        return folder

    def log_in(self, service, user="dev"):
        return self.log_in_at(service.url, service.create_key(user))

    def log_in_at(self, url, key):
        """It starts no daemon, so the test decides when to sync."""
        self.run("login", url, "--key", key, env={"RECALLETTA_NO_DAEMON": "1"})
        return key

    def daemons(self):
        """The daemons of this machine, known by their working folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):  # it has ended, or is another user's
                if process.cwd() == str(self.data) and "recalletta.daemon" in process.cmdline():
                    found.append(process)
        return found

    def kill_daemon(self):
        while running := self.daemons():
            for process in running:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            eventually(lambda: all(map(_has_ended, running)))


def _has_ended(process):
    """Return whether all its threads have ended, and so have let go of their locks."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True
