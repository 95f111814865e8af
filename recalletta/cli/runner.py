"""The daemon's child that runs everyday commands for `command.py`, with everything loaded already.

It takes on each caller's variables, folder and streams, which belong to a whole process. So it is
a process of its own, and runs one command at a time. It exits with the daemon, or when long unused.

python -m recalletta.cli.runner, with a socket to the daemon as its standard input
"""

import gc
import marshal
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from recalletta import cli, paths, runner_protocol
from recalletta.cli import invoker

_IDLE_SECONDS = 1800.0
_REQUEST_SECONDS = 5.0
_INTERRUPT_SECONDS = 2.0


def main() -> None:
    """Load the commands, then serve each connection that the daemon passes on.

    A byte to the daemon says each time that the next may come.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    own = runner_protocol.describe_installation(), paths.data_dir()
    for name in ("search", "start", "show", "status", "history"):
        cli.load_command(name)
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as daemon, suppress(OSError):
        daemon.settimeout(_IDLE_SECONDS)
        _detach()
        while daemon.send(b".") and (passed := socket.recv_fds(daemon, 1, 1)[1]):
            os.set_inheritable(passed[0], False)
            with socket.socket(fileno=passed[0]) as client, suppress(OSError, EOFError):
                try:
                    _serve(client, own)
                finally:
                    client.shutdown(socket.SHUT_RDWR)  # closing would wait for `_interrupting`


def _serve(client: socket.socket, own: tuple[list[object], str]) -> None:
    """Run a client's command and send it the exit status, or decline if it would run otherwise.

    `own` describes our installation and names our data folder, which the client's must equal.
    """
    client.settimeout(_REQUEST_SECONDS)
    client.sendall(runner_protocol.READY)
    streams = socket.recv_fds(client, 1, 3)[1]
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        with client.makefile("rb") as request:
            installation, sys.argv, variables, cwd, parent, umask = marshal.load(request)
        client.settimeout(None)
        answer = runner_protocol.DECLINED
        if _take_on(variables, cwd, parent, umask) and (installation, paths.data_dir()) == own:
            with _interrupting(client):
                answer = b"%d" % _run()
    finally:
        _detach()
    client.sendall(answer)


def _take_on(variables: dict[str, str], cwd: str, parent: int, umask: int) -> bool:
    """Take on a client's surroundings, and return whether its folder could be entered."""
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    try:
        os.environ.update(variables)
        os.chdir(cwd)
    except (OSError, ValueError):
        return False
    time.tzset()
    os.umask(umask)
    invoker.stand_in_for_child_of(parent)
    return True


def _run() -> int:
    """Run the command line on the standard streams as a new interpreter would; return its status."""
    sys.stdin = open(0, closefd=False, encoding="utf-8")  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False, encoding="utf-8")  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, closefd=False, encoding="utf-8")  # noqa: SIM115
    try:
        cli.run()
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception:
        with suppress(OSError):  # the error may be that nothing can be printed
            traceback.print_exc()
        return 1
    return 0


@contextmanager
def _interrupting(client: socket.socket) -> Iterator[None]:
    """Raise KeyboardInterrupt in the block if the client leaves, and exit if that does not end it.

    An interrupted command may leave anything half done, so we exit after it in any case.
    """
    finished, interrupted = threading.Event(), threading.Event()
    running = threading.get_ident()

    def watch() -> None:
        """Wait for the client to close its half of the connection, then interrupt the command."""
        with suppress(OSError):
            client.recv(1)
        if not finished.is_set():
            interrupted.set()
            signal.pthread_kill(running, signal.SIGINT)
            time.sleep(_INTERRUPT_SECONDS)
            _exit()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        if interrupted.is_set():
            _exit()


def _detach() -> None:
    """Let go of a client's streams and folder, so that its pipes close and its disk can go."""
    with open(os.devnull, "r+b") as nothing:
        for number in range(3):
            os.dup2(nothing.fileno(), number)
    sys.stdout.flush()  # what a closed pipe left in the buffer must not reach the next client
    sys.stderr.flush()
    os.chdir("/")


def _exit() -> NoReturn:
    """Exit at once. The daemon starts another runner for the next command."""
    os._exit(0)


if __name__ == "__main__":
    main()
