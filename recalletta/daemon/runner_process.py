"""Starts the runner of commands (`cli/runner.py`) on demand, and passes clients on to it."""

import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

from recalletta.runner_protocol import DECLINED

_BUSY_SECONDS = 0.01  # the last command's client may be quicker than the end of its turn


class RunnerProcess:
    """The daemon's end of the runner. A client that it cannot take runs its command itself."""

    def __init__(self) -> None:
        """Begin with no runner, so that a daemon whose user types no commands stays small."""
        self._turn = threading.Lock()
        self._channel: socket.socket | None = None

    def serve(self, reader: BinaryIO, writer: BinaryIO) -> None:
        """Pass a client's connection to the runner, and wait until its command has ended.

        If the runner is busy, decline. If there is none, decline and start one for the next client.
        """
        if not self._turn.acquire(timeout=_BUSY_SECONDS):
            return
        try:
            if not self._pass_on(reader.fileno()):
                with suppress(OSError):
                    writer.write(DECLINED)
                    writer.flush()
                self._start()
        finally:
            self._turn.release()

    def _pass_on(self, connection: int) -> bool:
        """Send a connection to the runner and wait for its word. Return False if there is none."""
        if not self._channel:
            return False
        try:
            socket.send_fds(self._channel, [b"."], [connection])
        except OSError:  # it has exited since its last command
            self._channel.close()
            return False
        with suppress(OSError):
            self._channel.recv(1)
        return True

    def _start(self) -> None:
        """Start a runner, and wait until it is ready. It exits when our end of its socket closes."""
        self._channel, its_end = socket.socketpair()
        with its_end:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "recalletta.cli.runner"],
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # job control must not stop it for writing to a terminal
            )
        threading.Thread(target=child.wait, name="runner", daemon=True).start()
        self._channel.recv(1)
