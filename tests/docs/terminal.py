"""A shell command on a terminal, with someone there to answer its questions."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress

_PATIENCE = 120


class Terminal:
    """`answers` maps how a question ends to a function that gives what is typed."""

    def __init__(self, command, folder, environment, answers):
        self._answers, self._bytes, self._answered = answers, b"", 0
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        self._process = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            cwd=folder,
            env=environment | {"TERM": "dumb", "NO_COLOR": "1"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)

    @property
    def screen(self):
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    def finish(self):
        """Returns the exit status."""
        while self._read():
            pass
        return self._process.wait()

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.screen)):
            assert self._read(), f"it ended before it printed {pattern}:\n{self.screen}"
        return found

    def close(self):
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)
            self.finish()
        os.close(self._ours)

    def _read(self):
        """False once the command has ended and all of its output is here."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            has_ended = self._process.poll() is not None
            if select.select([self._ours], [], [], 0.05)[0]:
                break
            if has_ended:
                return False
            assert time.monotonic() < deadline, f"it waits for something:\n{self.screen}"
        try:
            more = os.read(self._ours, 65536)
        except OSError:  # how Linux says that the other end is closed
            return False
        self._bytes += more
        for ending, answer in self._answers.items():
            if self._bytes[self._answered :].endswith(f"{ending} ".encode()):
                self._answered = len(self._bytes)
                os.write(self._ours, f"{answer()}\n".encode())
        return bool(more)
