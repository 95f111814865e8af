"""`.venv/bin/python -m tests.release.make` saves this release's data in stored/VERSION.

Run it once for each release. It needs Linux: it works in namespaces of its own, where there is no
network, the host has a made-up name and /home/dev is empty, so that the data names no real machine.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from recalletta import __version__
from tests.release import stored
from tests.release.story import Story
from tests.support.machine import BIN
from tests.support.service import Service

# Other homes stay in view, since the checkout or its Python may be in one.
_ISOLATE = """
hostname laptop
ip link set lo up
mount --rbind /home "$OLD_HOMES"
mount -t tmpfs none /home
for folder in "$OLD_HOMES"/*/; do
    name=$(basename "$folder")
    case $name in dev | mate | service | '*') continue ;; esac
    mkdir "/home/$name" && mount --rbind "$folder" "/home/$name"
done
exec "$@"
"""
_PASSING = shutil.ignore_patterns("*.lock", "*.log", "*-wal", "*-shm", "spool")


def main():
    target = stored.FOLDER / __version__
    if target.exists():
        sys.exit(f"{target} exists. A release's data is never made again: raise the version first.")
    with tempfile.TemporaryDirectory() as scratch:
        draft, old_homes = Path(scratch, "draft"), Path(scratch, "homes")
        old_homes.mkdir()
        environment = {
            "HOME": "/home/dev",
            "OLD_HOMES": str(old_homes),
            "PATH": f"{BIN}:/usr/bin:/bin:/usr/sbin:/sbin",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        inner = [sys.executable, "-c", f"import {__spec__.name} as m; m.fill({str(draft)!r})"]
        command = [
            "unshare",
            "--map-root-user",
            "--mount",
            "--net",
            "--uts",
            "sh",
            "-ec",
            _ISOLATE,
            "-",
        ]
        subprocess.run([*command, *inner], cwd=stored.PROJECT, env=environment, check=True)
        private = [scratch, stored.PROJECT, sys.prefix, sys.base_prefix]
        if found := stored.traces(draft, map(str, private)):
            sys.exit(f"Nothing was saved, since the data names this machine: {found}")
        shutil.copytree(draft, target)
    print(f"Saved {target}")


def fill(folder):
    (folder := Path(folder)).mkdir()
    with Service(Path("/home/service")) as service:
        story = Story(Path("/home"), service)
        dev, database = story.dev, ("--database", service.database)
        dev.service("backup", folder / "service-backup.db", *database)
        dev.run("export", "-o", folder / "export.jsonl")
        facts = {
            "keys": story.keys,
            "migrations": stored.migrations(),
            "commands": stored.printed(dev),
            "routes": stored.answered(story.http, story.assistant, story.documents),
        }
    for source in (dev.machine.data / "store.db", service.database):
        with closing(sqlite3.connect(source)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copytree(dev.machine.data, folder / "data", ignore=_PASSING)
    shutil.copy(service.database, folder / "service.db")
    text = json.dumps(facts, ensure_ascii=False, indent=1)
    (folder / "facts.json").write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    main()
