"""`recalletta-hook AGENT --wait`: sleeps until its idle session has mail, writes that to stderr
and exits with 2. In every other case it exits with 0 and says nothing.

Every idle session has one, so it stays small: the standard library only. It sleeps on a bell and
holds no connection, so daemons may come and go. See `daemon.waiting` for what it asks.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Callable

from recalletta import daemon_client
from recalletta.mail import ipc

_INPUT_SECONDS = 10
_DAEMON_SECONDS = 3.0
_ALONE_SECONDS = 30.0
_RETRY_SECONDS = 5.0
_GLANCE_SECONDS = 3.0  # between looks at what may have gone without a sign
_OPENINGS = 3


def main(read_request: Callable[[], bytes]) -> None:
    status = 0
    try:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGALRM):
            signal.signal(number, lambda *_: sys.exit())
        signal.alarm(_INPUT_SECONDS)
        request = read_request()
        signal.alarm(0)
        status = _wait(request)
    finally:
        os._exit(status)


def _wait(request: bytes) -> int:
    if (opened := _open(b"open", request))[0] == "later":
        time.sleep(float(opened[1]))
        opened = _open(b"reopen", request)
    if opened[0] != "wait":
        return 0
    watch = _Watch(opened[1], int(opened[2]))
    try:
        delay, retry = 0.0, _RETRY_SECONDS
        while watch.sleep(delay):
            head, _, text = (_ask(b"take", request) or b"").partition(b"\n")
            match head.decode().split("\t"):
                case ["mail", token] if watch.has_agent():
                    _hand_over(text, token)
                    return 2
                case ["later", seconds]:
                    delay, retry = float(seconds), _RETRY_SECONDS
                case [""]:  # the store or the settings are unusable, perhaps for long
                    delay, retry = retry, retry * 2
                case _:
                    break
        return 0
    finally:
        watch.close()


def _open(step: bytes, request: bytes) -> list[str]:
    answers = (_ask(step, request) for _ in range(_OPENINGS))
    return next(filter(None, answers), b"").decode().split("\t")


def _hand_over(text: bytes, token: str) -> None:
    """From here on, a signal must not turn the status into one that the agent ignores."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP, signal.SIGINT})
    signal.alarm(_INPUT_SECONDS)
    while text:
        text = text[os.write(2, text) :]
    ipc.leave_receipt(token)


def _ask(step: bytes, request: bytes) -> bytes | None:
    """Ask the daemon; failing that, a child, so that this process never loads the store."""
    body = step + b"\n" + request
    if not daemon_client.is_disabled():
        try:
            return daemon_client.call("wait", body, _DAEMON_SECONDS)
        except OSError:
            pass
    import subprocess

    command = [sys.executable, "-P", "-m", "recalletta.hooks.wait_handler"]
    try:
        done = subprocess.run(command, input=body, capture_output=True, timeout=_ALONE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout


class _Watch:
    """The session's bell, taken over from any earlier waiter, and the agent's process."""

    def __init__(self, session: str, pid: int) -> None:
        self._path, self._pid, self._parent = ipc.bell(session), pid, os.getppid()
        draft = os.path.join(ipc.prepared("bells"), f"{session}.{os.urandom(4).hex()}")
        os.mkfifo(draft, 0o600)
        self._bell = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        ipc.ring(session, dismiss=True)
        os.replace(draft, self._path)
        self._ends = [descriptor] if (descriptor := _end_of(pid)) is not None else []

    def sleep(self, seconds: float) -> bool:
        """Until the bell rings or the time is up. False if there is no more reason to wait."""
        due = time.monotonic() + seconds
        while True:
            left = min(max(due - time.monotonic(), 0), _GLANCE_SECONDS)
            ready = select.select([self._bell, *self._ends], [], [], left)[0]
            if not (self._has_bell() and self.has_agent()):
                return False
            if self._bell in ready:
                os.read(self._bell, 2**16)
            if ready or time.monotonic() >= due:
                return True

    def has_agent(self) -> bool:
        if os.getppid() != self._parent or select.select(self._ends, [], [], 0)[0]:
            return False
        output = select.poll()
        output.register(2, select.POLLHUP)
        if any(events & (select.POLLHUP | select.POLLERR) for _, events in output.poll(0)):
            return False  # nobody would read the mail
        try:
            os.kill(self._pid or self._parent, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return True

    def close(self) -> None:
        try:
            if self._has_bell():
                os.unlink(self._path)
        except OSError:
            pass

    def _has_bell(self) -> bool:
        try:
            return os.path.samestat(os.stat(self._path), os.fstat(self._bell))
        except OSError:
            return False


def _end_of(pid: int) -> int | None:
    """A descriptor that becomes readable when the process ends, where the system has them."""
    try:
        return os.pidfd_open(pid) if pid else None
    except (AttributeError, OSError):
        return None
