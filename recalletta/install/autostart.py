"""Starts the daemon at login, through a systemd user unit or a launchd agent."""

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
from recalletta.install import command_lines, manifest
from recalletta.text import one_line

_TIMEOUT_SECONDS = 30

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
    """The service definition that runs the daemon of our data folder. It need not be installed."""

    manager: str

    @cached_property
    def path(self) -> Path:
        """Return the unit file's path, with a hash in its name if another data folder has the plain
        name.

        An existing file with the hashed name is always preferred.
        """
        plain = self._path_for("recalletta")
        second = self._path_for(
            f"recalletta-{manifest.hash_content(os.fsencode(paths.data_dir()))[:8]}"
        )
        if second.exists() or (plain.exists() and not self._uses_our_data_folder(plain)):
            return second
        return plain

    @property
    def is_installed(self) -> bool:
        """Return whether the unit file exists."""
        return self.path.exists()

    @abstractmethod
    def render_file(self) -> OwnFile:
        """Return the unit file as it should be written."""

    @abstractmethod
    def is_current(self) -> bool:
        """Return whether the installed unit runs this installation of recalletta."""

    @abstractmethod
    def enable(self) -> None:
        """Make the service manager load the unit file, and start it at every login."""

    @abstractmethod
    def disable(self) -> None:
        """Stop the daemon through the service manager, before the unit file is removed."""

    @abstractmethod
    def start(self) -> None:
        """Start the daemon through the service manager."""

    @abstractmethod
    def stop(self) -> None:
        """Stop the daemon through the service manager."""

    @abstractmethod
    def _path_for(self, name: str) -> Path:
        """Return where the service manager expects the file of a unit with this name."""

    @abstractmethod
    def _uses_our_data_folder(self, path: Path) -> bool:
        """Return whether the unit file at `path` runs the daemon of our data folder."""


class Systemd(Unit):
    """A systemd user unit, on Linux."""

    manager = "systemd"

    def render_file(self) -> OwnFile:
        """Return the `.service` file that runs the daemon."""
        return OwnFile(self.path, _SERVICE.format(command=self._format_exec_start()))

    def is_current(self) -> bool:
        """Return whether the installed unit's `ExecStart` is our present command."""
        return f"ExecStart={self._format_exec_start()}\n" in self.path.read_text("utf-8", "replace")

    def enable(self) -> None:
        """Reload systemd's user units, and enable ours."""
        _run_manager("systemctl", "--user", "daemon-reload")
        _run_manager("systemctl", "--user", "enable", self.path.name)

    def disable(self) -> None:
        """Stop the unit, and keep it from starting at login."""
        _run_manager("systemctl", "--user", "disable", "--now", self.path.name)

    def start(self) -> None:
        """Start the unit with `systemctl`."""
        _run_manager("systemctl", "--user", "start", self.path.name)

    def stop(self) -> None:
        """Stop the unit with `systemctl`."""
        _run_manager("systemctl", "--user", "stop", self.path.name)

    def _path_for(self, name: str) -> Path:
        """Return the path of a user unit with this name."""
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(config, "systemd", "user", f"{name}.service")

    def _uses_our_data_folder(self, path: Path) -> bool:
        """Return whether a unit file's command names our data folder."""
        return f" --data-dir {_quote_for_systemd(paths.data_dir())} " in path.read_text(
            "utf-8", "replace"
        )

    def _format_exec_start(self) -> str:
        """Return the daemon's command line, quoted for systemd's `ExecStart`."""
        program, *arguments = _daemon_command()  # variables are expanded in the arguments alone
        return " ".join(
            [_quote_for_systemd(program).replace("$$", "$"), *map(_quote_for_systemd, arguments)]
        )


class Launchd(Unit):
    """A launchd agent, on macOS."""

    manager = "launchd"

    def render_file(self) -> OwnFile:
        """Return the plist that runs the daemon, keeping the variables that the user has added."""
        variables = self._read_plist(self.path).get("EnvironmentVariables")  # the user's settings
        job = {
            "Label": self.path.stem,
            "ProgramArguments": _daemon_command(),
            "EnvironmentVariables": (variables if isinstance(variables, dict) else {})
            | {"RECALLETTA_UNDER_LAUNCHD": "1"},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
        }
        return OwnFile(self.path, plistlib.dumps(job).decode())

    def is_current(self) -> bool:
        """Return whether the installed job's arguments are our present command."""
        return self._read_plist(self.path).get("ProgramArguments") == _daemon_command()

    def enable(self) -> None:
        """Allow launchd to load the job, also at later logins."""
        _run_manager("launchctl", "enable", self._service_target)

    def disable(self) -> None:
        """Unload the job. Removing its file keeps it from starting at login."""
        self.stop()

    def start(self) -> None:
        """Start the job, loading its file first if launchd does not have it."""
        if self._is_loaded():
            _run_manager("launchctl", "kickstart", self._service_target)
        else:
            _run_manager(
                "launchctl", "bootstrap", os.path.dirname(self._service_target), str(self.path)
            )

    def stop(self) -> None:
        """Unload the job, which also makes the next start read the file again."""
        if self._is_loaded():
            _run_manager("launchctl", "bootout", self._service_target)

    @property
    def _service_target(self) -> str:
        """Return the name by which `launchctl` addresses the job."""
        return f"gui/{os.getuid()}/{self.path.stem}"

    def _is_loaded(self) -> bool:
        """Return whether launchd has the job loaded."""
        with suppress(RecallettaError):
            _run_manager("launchctl", "print", self._service_target)
            return True
        return False

    def _path_for(self, name: str) -> Path:
        """Return the path of a launch agent with this name."""
        return Path.home() / "Library" / "LaunchAgents" / f"local.{name}.plist"

    def _uses_our_data_folder(self, path: Path) -> bool:
        """Return whether a job's arguments name our data folder."""
        words = self._read_plist(path).get("ProgramArguments")
        return isinstance(words, list) and paths.data_dir() in words

    def _read_plist(self, path: Path) -> dict[str, object]:
        """Return the contents of a job's file, or an empty dict if it is missing or broken."""
        with suppress(OSError, ValueError, ExpatError):
            if isinstance(job := plistlib.loads(path.read_bytes()), dict):
                return job
        return {}


def get_unit() -> Unit | None:
    """Return the unit for this system, or None if we do not know its service manager."""
    kind = {"linux": Systemd, "darwin": Launchd}.get(sys.platform)
    return kind() if kind else None


def get_installed_unit() -> Unit | None:
    """Return the unit for this system if its file exists, else None."""
    unit = get_unit()
    return unit if unit and unit.is_installed else None


def _daemon_command() -> list[str]:
    """Return the command that a unit runs: the daemon, with our folders, set to stay while idle."""
    return [
        sys.executable,
        "-P",
        "-m",
        "recalletta.daemon",
        *command_lines.folder_arguments(),
        "--stay",
    ]


def _quote_for_systemd(word: str) -> str:
    """Return a word quoted and escaped for a systemd unit file, if it needs that."""
    if re.fullmatch(r"[\w/.+-]+", word):
        return word
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%", "$": "$$"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def _run_manager(*command: str) -> None:
    """Run a command of the service manager. Raise `RecallettaError` if it fails or times out."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
        if not done.returncode:
            return
        cause = one_line(done.stderr.decode(errors="replace"), 200) or f"status {done.returncode}"
    except OSError as error:
        cause = str(error.strerror)
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_TIMEOUT_SECONDS} s"
    raise RecallettaError(
        f"`{' '.join(command)}` failed: {cause.rstrip('.')}.",
        fix="run this in a login session; without a unit, hooks start the daemon when they need it",
    )
