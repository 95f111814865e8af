"""`recalletta`: hands an everyday command to the daemon's runner, or else runs it in this process.

Imports are most of a command's time, so this module loads next to nothing. `cli/runner.py` is the
other end, and runs the same code with our arguments, variables, folder and streams.
"""

import _socket
import marshal
import os
import sys

from recalletta import __version__, daemon_client, paths
from recalletta.runner_protocol import DECLINED, READY, describe_installation

# These only read, and start no editor, agent or keychain dialog, which would need our terminal.
_HANDED_OVER = (
    *("--help", "-h", "search", "start", "show", "status", "history", "why", "list", "sessions"),
    *("kb show", "kb list", "kb search", "kb history", "project list", "project show", "hook"),
    *("compile", "health", "quality", "config get", "config list", "queue list"),
)
_GREETING_SECONDS = 0.25
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 100_000  # about what the imports make, none of it garbage
_CUT_OFF = """Error: The daemon ended before the command did. Nothing was changed.
Next: run the command again"""


def main() -> None:
    """Run the command line, and exit with its status."""
    if sys.argv[1:] == ["--version"]:
        print(f"recalletta {__version__}")
    elif _may_hand_over(sys.argv[1:]) and (status := _hand_over()) is not None:
        os._exit(status)
    else:
        import gc

        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        from recalletta import cli

        cli.main()


def _may_hand_over(arguments: list[str]) -> bool:
    """Return whether the runner may take a command line: an everyday read, or a call for help."""
    is_listed = any(" ".join(arguments[:count]) in _HANDED_OVER for count in (1, 2))
    is_help = len(arguments) == 2 and arguments[1] in ("--help", "-h")
    return (
        (is_listed or is_help) and "--remote" not in arguments and not daemon_client.is_disabled()
    )


def _hand_over() -> int | None:
    """Have the runner run the command, and return its exit status, or None if it did not begin.

    Ctrl-C is passed on by closing our half of the connection.
    """
    try:
        connection = _send_request()
    except OSError:  # no daemon, a runner that is busy or starting, or a folder that is gone
        return None
    try:
        answer = connection.recv(16)
    except KeyboardInterrupt:
        try:
            connection.shutdown(_socket.SHUT_WR)
            connection.recv(16)  # it restores the terminal first
        except (KeyboardInterrupt, OSError):
            pass
        return _INTERRUPTED
    except OSError:
        answer = b""
    if not answer:
        print(_CUT_OFF, file=sys.stderr, flush=True)
        return 1
    return None if answer == DECLINED else int(answer)


def _send_request() -> _socket.socket:
    """Wait until the runner is ready, then send it the command and our three standard streams.

    Return the connection, or raise OSError. Nothing is sent earlier, so that a runner that answers
    late cannot run the command a second time.
    """
    connection = daemon_client.connect(_GREETING_SECONDS, _guess_data_dir())
    try:
        connection.sendall(b"command\n")
        if connection.recv(1) + connection.recv(1) != b"+" + READY or connection.fileno() <= 2:
            raise ConnectionRefusedError("no runner")
        os.umask(umask := os.umask(0o077))
        request = describe_installation(), sys.argv, dict(os.environ), os.getcwd(), os.getppid()
        streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        connection.sendall(marshal.dumps((*request, umask)))
        connection.settimeout(None)
    except OSError:
        connection.close()
        raise
    return connection


def _guess_data_dir() -> str:
    """Return the data folder without loading platformdirs, which takes as long as the command.

    The runner asks platformdirs, and declines if the guess was wrong.
    """
    if os.environ.get(paths.DATA_VARIABLE):
        return paths.data_dir()
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser(usual), "recalletta")
