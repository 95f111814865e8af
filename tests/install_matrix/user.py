"""Someone who is not root, and the namespaces in which their agents run. It takes root to be them."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

ISOLATE = Path(__file__).resolve().parents[1] / "agents/real/isolate.sh"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_PATIENCE = 900


class Failure(Exception):
    pass


def check(condition, complaint):
    if not condition:
        raise Failure(complaint)


@dataclass(frozen=True)
class User:
    uid: int
    home: Path
    variables: dict = field(default_factory=dict)
    namespaces: int = 0  # the first process in those to enter

    def having(self, **variables):
        return replace(self, variables=self.variables | variables)

    def own(self, folder):
        """Hand over a folder that root has filled."""
        for path in [folder, *folder.rglob("*")]:
            os.lchown(path, self.uid, self.uid)

    def start(self, *command, cwd=None, **options):
        enter = ["nsenter", f"--target={self.namespaces}", "--net", "--pid", "--mount"]
        become = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        environment = {
            "HOME": self.home,
            "PATH": SYSTEM_PATH,
            "LANG": "C.UTF-8",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        words = [*(enter if self.namespaces else []), *become, "env", "-C", cwd or self.home]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen(
            [*words, *command], env=environment | self.variables, **pipes | options
        )

    def run(self, *command, cwd=None, codes=(0,)):
        """The command's output and its error output."""
        process = self.start(*command, cwd=cwd, stderr=subprocess.PIPE)
        shown = " ".join(map(str, command))
        try:
            output, errors = process.communicate(timeout=_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            raise Failure(f"{shown} hangs") from None
        check(process.returncode in codes, f"{shown} failed:\n{output[-2000:]}{errors[-3000:]}")
        return output, errors

    @contextmanager
    def offline(self):
        """The same user with no network. All that they start there ends with the block."""
        holder = [ISOLATE, "sh", "-c", "echo ready; exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(holder, env={"PATH": SYSTEM_PATH}, **pipes) as unshare:
            check(unshare.stdout.readline(), "namespaces need unshare and ip")
            (first,) = psutil.Process(unshare.pid).children()
            yield replace(self, namespaces=first.pid)

    def processes(self):
        """This user's, in the namespaces, as {pid: command line}."""
        namespace = os.readlink(f"/proc/{self.namespaces}/ns/pid")
        found = {}
        for process in psutil.process_iter():
            try:
                is_inside = os.readlink(f"/proc/{process.pid}/ns/pid") == namespace
                if is_inside and process.uids().real == self.uid and process.cmdline():
                    found[process.pid] = " ".join(process.cmdline())
            except (OSError, psutil.Error):
                continue
        return found
