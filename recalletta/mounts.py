"""Which network and FUSE mounts do not answer. Any look at a file on one would hang.

A child process does the asking: a thread that waits on such a mount may be beyond killing, and
would keep this process from ending.
"""

import os
import re
import sys
import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_PATIENCE_SECONDS = 0.5
_ANSWER_SECONDS = 2.0  # how long a probe's result is trusted
_TABLE_SECONDS = 0.02
_MAY_HANG = re.compile(
    r"fuse|nfs|cifs|smb|9p|ceph|gluster|lustre|^afs|afp|dav|autofs|virtiofs|vboxsf|drvfs"
)
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


@dataclass(frozen=True)
class _Mount:
    path: str
    identity: str  # differs from that of a later mount in the same place


@dataclass
class _Health:
    answers: bool = True
    known_until: float = 0.0
    probe: "Popen[bytes] | None" = None


_health: dict[_Mount, _Health] = {}
_lock = threading.Lock()


def is_dead(path: str) -> bool:
    """Return whether a mount that does not answer begins exactly at this absolute path."""
    mount = _table().get(path.casefold())
    return mount is not None and not _answers(mount)


def dead_above(path: str) -> str | None:
    """Return the dead mount on which a canonical path lies, if there is one."""
    folded = path.casefold() + os.sep
    for name, mount in _table().items():
        if folded.startswith(name.rstrip(os.sep) + os.sep) and not _answers(mount):
            return mount.path
    return None


def _table() -> dict[str, _Mount]:
    return _read_table(int(time.monotonic() / _TABLE_SECONDS))


@lru_cache(maxsize=1)
def _read_table(_moment: int) -> dict[str, _Mount]:
    """Return the mounts that may hang, by folded path. That of home is taken to be alive."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            listed = _parse_mountinfo(file.read())
    except OSError:
        listed = _partitions()
    home = os.path.expanduser("~") + os.sep
    return {
        mount.path.casefold(): mount
        for mount in listed
        if not home.startswith(mount.path.rstrip(os.sep) + os.sep)
    }


@lru_cache(maxsize=1)
def _parse_mountinfo(table: bytes) -> list[_Mount]:
    found = []
    for line in table.split(b"\n"):
        mount, separator, system = line.partition(b" - ")
        if separator and _MAY_HANG.search(os.fsdecode(system.partition(b" ")[0])):
            number, _, _, _, escaped, *_ = mount.split(b" ")
            path = _OCTAL.sub(lambda match: bytes([int(match[1], 8)]), escaped)
            found.append(_Mount(os.fsdecode(path), number.decode()))
    return found


def _partitions() -> list[_Mount]:
    """Ask psutil where there is no /proc. On Windows the asking itself can hang."""
    if sys.platform == "win32":
        return []
    import psutil

    try:
        partitions = psutil.disk_partitions(all=True)
    except OSError:
        return []
    return [_Mount(p.mountpoint, p.device) for p in partitions if _MAY_HANG.search(p.fstype)]


def _answers(mount: _Mount) -> bool:
    """Probe a mount. Only the caller that finds it dead waits; later ones just look in."""
    import subprocess

    with _lock:
        health = _health.setdefault(mount, _Health())
        if time.monotonic() < health.known_until:
            return health.answers
        try:
            health.probe = probe = health.probe or _start_probe(mount.path)
        except OSError:  # no process can be started at present
            return health.answers
        try:
            was_killed = probe.wait(_PATIENCE_SECONDS if health.answers else 0) < 0
        except subprocess.TimeoutExpired:
            if health.answers:  # a command or a hook must leave no process behind
                probe.kill()
            health.answers = False
            return False
        health.probe = None
        health.answers = not was_killed and os.path.exists(mount.path)
        health.known_until = time.monotonic() + _ANSWER_SECONDS
        return health.answers


def _start_probe(path: str) -> "Popen[bytes]":
    """Ask for the free space, which no cache answers. `df` starts sooner than Python."""
    import shutil
    from subprocess import DEVNULL, Popen

    if df := shutil.which("df", path=os.defpath):
        command = [df, "-P", path]
    else:
        command = [sys.executable, "-ISc", "import os, sys; os.statvfs(sys.argv[1])", path]
    return Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, cwd=os.sep)
