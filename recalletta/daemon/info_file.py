"""What the daemon tells clients about itself. `client.info` reads it."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from recalletta import __version__, daemon_client, paths, times


class Presence:
    def __init__(self, socket: str) -> None:
        self._path = Path(paths.in_data(daemon_client.INFO_FILE))
        self._facts = [socket, os.getpid(), psutil.Process().create_time() - times.process_epoch()]
        self._installed_at = _installed_at()

    def announce(self, version: str = __version__) -> None:
        draft = self._path.with_suffix(".new")
        draft.write_bytes(os.fsencode("\n".join(map(str, [*self._facts, version]))))
        draft.replace(self._path)

    def notice_reinstall(self) -> None:
        """Give no version once our files are others, so that the next client replaces us.

        Most commits keep the version, and what is yet to be imported may not fit what is loaded.
        """
        if (now := _installed_at()) != self._installed_at:
            with suppress(OSError):  # the next round tries again
                self.announce("")
                self._installed_at = now

    def withdraw(self) -> None:
        if daemon_client.info()[1:3] == [
            str(fact) for fact in self._facts[1:]
        ]:  # else it is another's
            self._path.unlink(missing_ok=True)


def _installed_at() -> int | None:
    """Installers write or link every file anew, though some keep its modification time."""
    try:
        return os.stat(__file__).st_ctime_ns
    except OSError:
        return None
