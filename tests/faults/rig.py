"""The place where a campaign or a soak runs: namespaces, a scratch home, a service and a proxy."""

import os
import shutil
import site
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.machine import BIN, Machine
from tests.support.service import Service
from tests.sync import proxy

PROJECT = Path(__file__).parents[2]
_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_INSIDE = "RECALLETTA_TEST_RIG"
_ISOLATE = PROJECT / "tests/agents/real/isolate.sh"  # it also makes a mount namespace


def obstacle():
    """Why the namespaces cannot be made here, or None."""
    probe = subprocess.run([_ISOLATE, "true"], capture_output=True, text=True, env={"PATH": _PATH})
    if probe.returncode:
        return f"needs Linux namespaces, unshare and ip: {probe.stderr.strip()}"
    return None


def isolated_folder(module):
    """Run `module` again in namespaces and a cleared environment. Only there does this return."""
    if folder := os.environ.get(_INSIDE):
        return Path(folder)
    if reason := obstacle():
        sys.exit(f"This {reason}")
    folder = Path(tempfile.mkdtemp(prefix="rcl-")).resolve()
    environment = {
        _INSIDE: str(folder),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder),
        "PATH": _PATH,
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }
    command = [_ISOLATE, sys.executable, "-u", "-m", module, *sys.argv[1:]]
    if status := subprocess.run(command, cwd=PROJECT, env=environment).returncode:
        print(f"The files are kept in {folder}", file=sys.stderr)
    else:
        shutil.rmtree(folder)
    sys.exit(status)


class Rig(ExitStack):
    """A machine that is logged in to a service, and whose processes all load `patches`."""

    def __init__(self, folder, patches=()):
        super().__init__()
        self.folder, self.output = folder, folder / "output.log"
        self.bin = _patched_programs(folder / "python", ["movable_clock", *patches])
        self.clock_offset = 0
        self.machine = Machine(folder / "home")
        self.machine.has_deadline = True
        self.machine.data.mkdir(mode=0o700)
        os.environ.update(self.machine.env)
        (served := folder / "service/data").mkdir(parents=True)
        program = self.bin / "recalletta-service"
        self.service = Service(served.parent, program, served / "service.db")
        self.repositories = [self.machine.repository(name) for name in ("shop", "blog")]

    def connect(self):
        self.enter_context(self.service)
        self.proxy = self.enter_context(proxy.before(self.service))
        key = self.machine.log_in_at(self.proxy.url, self.service.create_key("dev"))
        self.client = self.service.client(key)
        self.callback(self.machine.kill_daemon)

    def now(self):
        """The nanoseconds that our processes see."""
        return time.time_ns() + self.clock_offset

    def set_clock(self, offset):
        self.clock_offset = offset
        with (self.bin.parent / "clock").open("r+b", buffering=0) as file:
            file.write(offset.to_bytes(8, "little", signed=True))

    def spawn(self, program, *arguments, stdin="", env=None, cwd=None):
        """Start one of our programs. What it prints is kept in `output`."""
        with self.output.open("ab") as output:
            process = subprocess.Popen(
                [self.bin / program, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=cwd or self.machine.home,
                env=self.machine.environment(env),
            )
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(stdin.encode())
        return process

    def run(self, *arguments, **options):
        return self.machine.run(*arguments, program=self.bin / "recalletta", **options)

    def daemon(self):
        """The daemon that holds the lock and listens, or None."""
        with suppress(OSError, IndexError, ValueError, psutil.Error):
            pid = (self.machine.data / "daemon.info").read_text().split("\n")[1]
            if "recalletta.daemon" in (process := psutil.Process(int(pid))).cmdline():
                return process
        return None


def _patched_programs(folder, patches):
    """Our programs on a Python of their own, as a daemon that a hook starts has no PYTHONPATH."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (folder / "clock").write_bytes(bytes(8))
    lines = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    for name in patches:
        shutil.copy(Path(__file__).with_name("patches") / f"{name}.py", packages)
        lines.append(f"import {name}")
    (packages / "patches.pth").write_text("\n".join(lines))
    for program in BIN.glob("recalletta*"):
        script = folder / "bin" / program.name
        script.write_text(f"#!{folder}/bin/python\n{program.read_text()}")
        script.chmod(0o755)
    return folder / "bin"


class Disk:
    """A tmpfs on a folder. Leaving it puts its files in the folder itself, to be looked at."""

    _ROOMY = 2**32

    def __init__(self, folder):
        self.folder = folder

    def __enter__(self):
        options = f"size={self._ROOMY},mode=700"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.folder], check=True)
        return self

    def __exit__(self, *_):
        copy = self.folder.with_name("copy")
        subprocess.run(["cp", "-a", self.folder, copy], check=True)
        subprocess.run(["umount", "--lazy", self.folder], check=True)
        copy.replace(self.folder)

    @contextmanager
    def full(self, spare):
        """It shrinks to what it holds and `spare` bytes, so the kernel itself refuses writes."""
        while not self._resize(shutil.disk_usage(self.folder).used + spare):
            pass  # it grew meanwhile
        try:
            yield
        finally:
            assert self._resize(self._ROOMY)

    def _resize(self, size):
        command = ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", self.folder]
        return not subprocess.run(command, capture_output=True).returncode
