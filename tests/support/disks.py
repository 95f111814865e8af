"""Real mounts in a namespace of their own, in which a machine's programs then run."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

# Each prints a line once it has mounted, and unmounts when it reads one.
_DEAD = """
import ctypes, os, sys
libc, folder, fuse = ctypes.CDLL(None), os.fsencode(sys.argv[1]), os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0".encode()
if libc.mount(b"dead", folder, b"fuse", 0, options) == 0:
    print(flush=True)
    if sys.stdin.readline():
        os.close(fuse)
        libc.umount2(folder, 2)
        print(flush=True)
        sys.stdin.read()
"""
_FOLDING = """
truncate -s 8M "$1.img" && mkntfs -qFQ "$1.img" >&2 && lowntfs-3g -o ignore_case "$1.img" "$1" >&2 &&
echo && read -r _; umount -l "$1"
"""


class Namespace:
    def __init__(self, holder):
        self._holder = holder
        self.prefix = ["nsenter", "-t", str(holder.pid), "-m"]

    def run(self, *command):
        done = subprocess.run([*self.prefix, *command], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def unmount(self):
        print(file=self._holder.stdin, flush=True)
        self._holder.stdout.readline()


@contextmanager
def _mounted(machine, command):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("unshare and nsenter are needed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["unshare", "-m", *command], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("mounting needs root and /dev/fuse")
        namespace, plain = Namespace(holder), machine.command
        # The limit turns a hang into a failure. Entering a namespace resets the working folder.
        within = [*namespace.prefix, "env", "-C", str(machine.home), "timeout", "-s", "KILL", "90"]
        machine.command = lambda program: [*within, *plain(program)]
        try:
            yield namespace
        finally:
            machine.kill_daemon()
            machine.command = plain


def dead_mount(machine, folder):
    """Cover a folder with a FUSE mount whose server never answers."""
    folder.mkdir(exist_ok=True)
    return _mounted(machine, [sys.executable, "-c", _DEAD, str(folder)])


def case_folding_disk(machine, folder):
    """Mount an empty NTFS that ignores case."""
    search = "/usr/sbin:/sbin:/usr/bin:/bin"
    if not shutil.which("lowntfs-3g", path=search):
        pytest.skip("ntfs-3g is needed")
    folder.mkdir()
    return _mounted(machine, ["env", f"PATH={search}", "sh", "-c", _FOLDING, "sh", str(folder)])
