"""`recalletta-hook AGENT --wait`: the process that wakes an idle session when it gets mail.

It writes the mail to stderr and exits with 2. In every other case it exits with 0 and prints
nothing.

Every idle session has one, so it uses only the standard library. It sleeps on a FIFO and holds no
connection, so daemons may come and go. `hooks.wait_handler` answers its requests.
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
_CHILD_SECONDS = 30.0
_RETRY_SECONDS = 5.0
_POLL_SECONDS = 3.0  # between checks that the FIFO and the agent still exist
_OPEN_ATTEMPTS = 3


def main(read_request: Callable[[], bytes]) -> None:
    """Read the hook's request, wait for mail, and exit: with 2 if mail was delivered, else 0."""
    status = 0
    try:
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGALRM):
            signal.signal(number, lambda *_: sys.exit())
        signal.alarm(_INPUT_SECONDS)
        request = read_request()
        signal.alarm(0)
        status = _wait_for_mail(request)
    finally:
        os._exit(status)


def _wait_for_mail(request: bytes) -> int:
    """Sleep until there is mail, deliver it and return 2; or return 0 once no waiter is needed.

    First ask the wait handler whether to wait. Meanwhile hold the session's FIFO, which dismisses
    any earlier waiter. Failed checks for mail are retried at growing intervals.
    """
    opened = _request_admission(b"open", request)
    if opened[0] == "later":
        time.sleep(float(opened[1]))
        opened = _request_admission(b"reopen", request)
    if opened[0] != "wait":
        return 0
    watch = _Watch(opened[1], int(opened[2]))
    try:
        delay = 0.0
        retry = _RETRY_SECONDS
        while watch.sleep(delay):
            head, _, text = (_call_handler(b"take", request) or b"").partition(b"\n")
            match head.decode().split("\t"):
                case ["mail", token] if watch.has_agent():
                    _deliver(text, token)
                    return 2
                case ["later", seconds]:
                    delay = float(seconds)
                    retry = _RETRY_SECONDS
                case [""]:  # the store or the settings are unusable, perhaps for long
                    delay = retry
                    retry *= 2
                case _:
                    break
        return 0
    finally:
        watch.close()


def _request_admission(step: bytes, request: bytes) -> list[str]:
    """Ask whether to wait for this session, in up to three attempts, and return the reply's fields."""
    answers = (_call_handler(step, request) for _ in range(_OPEN_ATTEMPTS))
    return next(filter(None, answers), b"").decode().split("\t")


def _deliver(text: bytes, token: str) -> None:
    """Write the mail to stderr for the agent, and leave its receipt.

    Signals are blocked from here on, or one could turn the exit status into one that the agent
    ignores.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP, signal.SIGINT})
    signal.alarm(_INPUT_SECONDS)
    while text:
        text = text[os.write(2, text) :]
    ipc.write_receipt(token)


def _call_handler(step: bytes, request: bytes) -> bytes | None:
    """Send a request to the wait handler, and return its reply or None if it failed.

    The daemon answers, or else a child process, so that this process never loads the store.
    """
    body = step + b"\n" + request
    if not daemon_client.is_disabled():
        try:
            return daemon_client.call("wait", body, _DAEMON_SECONDS)
        except OSError:
            pass
    import subprocess

    command = [sys.executable, "-P", "-m", "recalletta.hooks.wait_handler"]
    try:
        done = subprocess.run(command, input=body, capture_output=True, timeout=_CHILD_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout


class _Watch:
    """Watches the agent's process, and the session's FIFO, which it takes from any earlier waiter."""

    def __init__(self, session: str, pid: int) -> None:
        """Create the session's FIFO, dismissing any earlier waiter, and start watching the agent's
        `pid`.

        A `pid` of 0 means that only our parent process is watched.
        """
        self._path = ipc.get_fifo_path(session)
        self._pid = pid
        self._parent = os.getppid()
        draft = os.path.join(
            ipc.prepare_folder(ipc.FIFOS_FOLDER), f"{session}.{os.urandom(4).hex()}"
        )
        os.mkfifo(draft, 0o600)
        self._fifo = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        ipc.notify_waiter(session, dismiss=True)
        os.replace(draft, self._path)
        pidfd = _open_pidfd(pid)
        self._pidfds = [] if pidfd is None else [pidfd]

    def sleep(self, seconds: float) -> bool:
        """Sleep until notified or the time is up. Return False if dismissed or the agent is gone."""
        due = time.monotonic() + seconds
        while True:
            left = min(max(due - time.monotonic(), 0), _POLL_SECONDS)
            ready = select.select([self._fifo, *self._pidfds], [], [], left)[0]
            if not (self._owns_fifo() and self.has_agent()):
                return False
            if self._fifo in ready:
                os.read(self._fifo, 2**16)
            if ready or time.monotonic() >= due:
                return True

    def has_agent(self) -> bool:
        """Return whether the agent still runs and would read what is written to stderr."""
        if os.getppid() != self._parent or select.select(self._pidfds, [], [], 0)[0]:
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
        """Delete the session's FIFO, unless another waiter has taken it over."""
        try:
            if self._owns_fifo():
                os.unlink(self._path)
        except OSError:
            pass

    def _owns_fifo(self) -> bool:
        """Return whether the session's FIFO is still the one that this waiter made."""
        try:
            return os.path.samestat(os.stat(self._path), os.fstat(self._fifo))
        except OSError:
            return False


def _open_pidfd(pid: int) -> int | None:
    """Return a descriptor that becomes readable when the process ends, or None if unsupported."""
    try:
        return os.pidfd_open(pid) if pid else None
    except (AttributeError, OSError):
        return None
