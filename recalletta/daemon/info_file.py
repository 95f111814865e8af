"""Writes daemon.info, from which clients learn the daemon's socket, pid and version."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from recalletta import __version__, daemon_client, paths, times


class InfoFile:
    """This daemon's info file, which `daemon_client` reads."""

    def __init__(self, socket: str) -> None:
        """Gather the socket's path, our pid and start time, and when our code was installed.

        The data folder is created if needed, but the file is not written yet.
        """
        self._path = Path(paths.prepare_data_path(daemon_client.INFO_FILE))
        started = psutil.Process().create_time() - times.process_clock_offset()
        self._lines = [socket, os.getpid(), started]
        self._read_install_time = _read_install_time()

    def write(self, version: str = __version__) -> None:
        """Write the socket's path, our pid and start time, and this version to the file,
        atomically.
        """
        draft = self._path.with_suffix(".new")
        draft.write_bytes(os.fsencode("\n".join(map(str, [*self._lines, version]))))
        draft.replace(self._path)

    def mark_outdated_if_reinstalled(self) -> None:
        """Rewrite the file with a blank version if recalletta was reinstalled or removed meanwhile.

        The next client then replaces this daemon. Most commits keep the version, and modules that
        are yet to be imported may not fit those loaded. A failed write is retried by the next call.
        """
        if (now := _read_install_time()) != self._read_install_time:
            with suppress(OSError):  # the next round tries again
                self.write("")
                self._read_install_time = now

    def remove(self) -> None:
        """Delete the file, unless another daemon has written it since."""
        pid_and_start = [str(line) for line in self._lines[1:]]
        if daemon_client.read_info_file()[1:3] == pid_and_start:
            self._path.unlink(missing_ok=True)


def _read_install_time() -> int | None:
    """Return the change time of this source file, or None if the file is gone.

    Installers write or link every file anew, though some keep its modification time.
    """
    try:
        return os.stat(__file__).st_ctime_ns
    except OSError:
        return None
