"""Detects dead mounts: network and FUSE mounts that do not answer, on which any access would hang.

A child process probes them. A thread that waits on such a mount may be beyond killing, and would
keep this process from ending.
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

_PROBE_TIMEOUT_SECONDS = 0.5
_PROBE_CACHE_SECONDS = 2.0  # how long a probe's result is trusted
_TABLE_CACHE_SECONDS = 0.02
_MAY_HANG = re.compile(
    r"fuse|nfs|cifs|smb|9p|ceph|gluster|lustre|^afs|afp|dav|autofs|virtiofs|vboxsf|drvfs"
)
_OCTAL = re.compile(rb"\\([0-3][0-7]{2})")


@dataclass(frozen=True)
class _Mount:
    """A mount of a kind that may hang."""

    path: str
    identity: str  # differs from that of a later mount in the same place


@dataclass
class _Health:
    """The last result of probing a mount, and any probe that is still running."""

    answers: bool = True
    known_until: float = 0.0
    probe: "Popen[bytes] | None" = None


_health: dict[_Mount, _Health] = {}
_lock = threading.Lock()


def is_dead_mount_point(path: str) -> bool:
    """Return whether a mount that does not answer begins exactly at this absolute path."""
    mount = _mount_table().get(path.casefold())
    return mount is not None and not _is_responding(mount)


def find_dead_mount(path: str) -> str | None:
    """Return the path of the dead mount on which a canonical path lies, or None."""
    folded = path.casefold() + os.sep
    for name, mount in _mount_table().items():
        if folded.startswith(name.rstrip(os.sep) + os.sep) and not _is_responding(mount):
            return mount.path
    return None


def is_remote(path: str) -> bool:
    """Return whether a canonical path lies on a network or FUSE mount, be it the home folder's."""
    folded = path.casefold() + os.sep
    listed = _list_mounts(int(time.monotonic() / _TABLE_CACHE_SECONDS))
    return any(folded.startswith(mount.path.casefold().rstrip(os.sep) + os.sep) for mount in listed)


def _mount_table() -> dict[str, _Mount]:
    """Return the mounts that may hang, by case-folded path, from a cache at most 20 ms old."""
    return _read_table(int(time.monotonic() / _TABLE_CACHE_SECONDS))


@lru_cache(maxsize=1)
def _read_table(moment: int) -> dict[str, _Mount]:
    """Read the mounts that may hang, by case-folded path. Cached until `moment` changes.

    The mount of the home folder is left out, and so assumed to be alive.
    """
    home = os.path.expanduser("~") + os.sep
    return {
        mount.path.casefold(): mount
        for mount in _list_mounts(moment)
        if not home.startswith(mount.path.rstrip(os.sep) + os.sep)
    }


@lru_cache(maxsize=1)
def _list_mounts(_moment: int) -> list[_Mount]:
    """Return the network and FUSE mounts. Cached until `_moment` changes."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            return _parse_mountinfo(file.read())
    except OSError:
        return _list_mounts_with_psutil()


@lru_cache(maxsize=1)
def _parse_mountinfo(table: bytes) -> list[_Mount]:
    """Return the network and FUSE mounts that the text of `/proc/self/mountinfo` lists."""
    found = []
    for line in table.split(b"\n"):
        mount, separator, system = line.partition(b" - ")
        if separator and _MAY_HANG.search(os.fsdecode(system.partition(b" ")[0])):
            number, _, _, _, escaped, *_ = mount.split(b" ")
            path = _OCTAL.sub(lambda match: bytes([int(match[1], 8)]), escaped)
            found.append(_Mount(os.fsdecode(path), number.decode()))
    return found


def _list_mounts_with_psutil() -> list[_Mount]:
    """Return the network and FUSE mounts on a system without /proc.

    On Windows the list is empty, since asking for it can itself hang.
    """
    if sys.platform == "win32":
        return []
    import psutil

    try:
        partitions = psutil.disk_partitions(all=True)
    except OSError:
        return []
    return [_Mount(p.mountpoint, p.device) for p in partitions if _MAY_HANG.search(p.fstype)]


def _is_responding(mount: _Mount) -> bool:
    """Return whether a mount answers a child process within half a second. Success is cached
    briefly.

    Only the caller that first finds the mount dead waits, and it kills the child. Later callers
    poll the same child, or start another once it has ended.
    """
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
            was_killed = probe.wait(_PROBE_TIMEOUT_SECONDS if health.answers else 0) < 0
        except subprocess.TimeoutExpired:
            if health.answers:  # a command or a hook must leave no process behind
                probe.kill()
            health.answers = False
            return False
        health.probe = None
        health.answers = not was_killed and os.path.exists(mount.path)
        health.known_until = time.monotonic() + _PROBE_CACHE_SECONDS
        return health.answers


def _start_probe(path: str) -> "Popen[bytes]":
    """Start a process that reads a mount's free space, which no cache can answer.

    It is `df` where possible, which starts sooner than Python.
    """
    import shutil
    from subprocess import DEVNULL, Popen

    if df := shutil.which("df", path=os.defpath):
        command = [df, "-P", path]
    else:
        command = [sys.executable, "-ISc", "import os, sys; os.statvfs(sys.argv[1])", path]
    return Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, cwd=os.sep)
