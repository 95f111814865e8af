"""Running the daemon from login on: a systemd user unit, or a launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from xml.parsers.expat import ExpatError

from recalletta import paths
from recalletta.agents.settings import OwnFile
from recalletta.errors import RecallettaError
from recalletta.install import commands, manifest
from recalletta.text import one_line

_SECONDS = 30

_SERVICE = """\
# Written by `recalletta daemon install`. Keep your own settings in a drop-in: systemctl --user edit
[Unit]
Description=recalletta: one memory for every AI coding agent

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=5

[Install]
WantedBy=default.target
"""


class Unit(ABC):
    """The unit of our data folder, which need not be installed."""

    manager: str

    @cached_property
    def path(self) -> Path:
        """The plain name goes to the first data folder that asks for one."""
        plain = self._path("recalletta")
        second = self._path(f"recalletta-{manifest.digest(os.fsencode(paths.data_dir()))[:8]}")
        if second.exists() or (plain.exists() and not self._is_ours(plain)):
            return second
        return plain

    @property
    def is_installed(self) -> bool:
        return self.path.exists()

    @abstractmethod
    def file(self) -> OwnFile: ...

    @abstractmethod
    def is_current(self) -> bool:
        """Whether the installed unit runs this installation of recalletta."""

    @abstractmethod
    def enable(self) -> None:
        """Make the manager take up the file, for the next login too."""

    @abstractmethod
    def disable(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def _path(self, name: str) -> Path: ...

    @abstractmethod
    def _is_ours(self, path: Path) -> bool: ...


class Systemd(Unit):
    manager = "systemd"

    def file(self) -> OwnFile:
        return OwnFile(self.path, _SERVICE.format(command=self._command()))

    def is_current(self) -> bool:
        return f"ExecStart={self._command()}\n" in self.path.read_text("utf-8", "replace")

    def enable(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.path.name)

    def disable(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.path.name)

    def start(self) -> None:
        _run("systemctl", "--user", "start", self.path.name)

    def stop(self) -> None:
        _run("systemctl", "--user", "stop", self.path.name)

    def _path(self, name: str) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(config, "systemd", "user", f"{name}.service")

    def _is_ours(self, path: Path) -> bool:
        return f" --data-dir {_quoted(paths.data_dir())} " in path.read_text("utf-8", "replace")

    def _command(self) -> str:
        program, *arguments = _daemon()  # variables are expanded in the arguments alone
        return " ".join([_quoted(program).replace("$$", "$"), *map(_quoted, arguments)])


class Launchd(Unit):
    manager = "launchd"

    def file(self) -> OwnFile:
        variables = self._read(self.path).get("EnvironmentVariables")  # the user's settings
        job = {
            "Label": self.path.stem,
            "ProgramArguments": _daemon(),
            "EnvironmentVariables": (variables if isinstance(variables, dict) else {})
            | {"RECALLETTA_UNDER_LAUNCHD": "1"},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
        }
        return OwnFile(self.path, plistlib.dumps(job).decode())

    def is_current(self) -> bool:
        return self._read(self.path).get("ProgramArguments") == _daemon()

    def enable(self) -> None:
        _run("launchctl", "enable", self._job)

    def disable(self) -> None:
        self.stop()

    def start(self) -> None:
        if self._is_loaded():
            _run("launchctl", "kickstart", self._job)
        else:
            _run("launchctl", "bootstrap", os.path.dirname(self._job), str(self.path))

    def stop(self) -> None:
        """Unloading it also makes the next start read the file again."""
        if self._is_loaded():
            _run("launchctl", "bootout", self._job)

    @property
    def _job(self) -> str:
        return f"gui/{os.getuid()}/{self.path.stem}"

    def _is_loaded(self) -> bool:
        with suppress(RecallettaError):
            _run("launchctl", "print", self._job)
            return True
        return False

    def _path(self, name: str) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"local.{name}.plist"

    def _is_ours(self, path: Path) -> bool:
        words = self._read(path).get("ProgramArguments")
        return isinstance(words, list) and paths.data_dir() in words

    def _read(self, path: Path) -> dict[str, object]:
        with suppress(OSError, ValueError, ExpatError):
            if isinstance(job := plistlib.loads(path.read_bytes()), dict):
                return job
        return {}


def here() -> Unit | None:
    """None on a system whose service manager we do not know."""
    kind = {"linux": Systemd, "darwin": Launchd}.get(sys.platform)
    return kind() if kind else None


def installed() -> Unit | None:
    unit = here()
    return unit if unit and unit.is_installed else None


def _daemon() -> list[str]:
    return [sys.executable, "-P", "-m", "recalletta.daemon", *commands.folders(), "--stay"]


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.+-]+", word):
        return word
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%", "$": "$$"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def _run(*command: str) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
        if not done.returncode:
            return
        cause = one_line(done.stderr.decode(errors="replace"), 200) or f"status {done.returncode}"
    except OSError as error:
        cause = str(error.strerror)
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_SECONDS} s"
    raise RecallettaError(
        f"`{' '.join(command)}` failed: {cause.rstrip('.')}.",
        fix="run this in a login session; without a unit, hooks start the daemon when they need it",
    )
