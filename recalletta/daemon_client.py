"""Finds, starts and calls the daemon.

Hooks run this on every prompt, so it imports next to nothing: `socket` alone would cost as much as
the interpreter's start. A request is a verb on one line, then a body up to the end of input.
"""

import _socket
import os
import sys
import time

from recalletta import __version__, paths

LOCK_FILE = "daemon.lock"
STARTUP_LOCK_FILE = "daemon.next.lock"  # lets one starting daemon at a time compete for LOCK_FILE
INFO_FILE = "daemon.info"  # lines: the socket, the pid, its start time, the version
UNANSWERED_FOLDER = "unanswered"  # the requests that hooks saved because no daemon answered
ATTENDANCE_FOLDER = "attendance"  # markers that say whether a person or a script drives a session
UNFINISHED_SUFFIX = (
    ".unfinished"  # ends the name of a file in LOST_FOLDER, until its run has delivered
)
LOST_FOLDER = "lost"  # an empty file for each run of a hook that could not deliver its context
HAS_SOCKETS = hasattr(_socket, "AF_UNIX")
HOOK_DEADLINE_SECONDS = 1.5  # unless RECALLETTA_HOOK_DEADLINE says otherwise

_MAX_TIMEOUT_SECONDS = 3600


def is_disabled() -> bool:
    """Return whether RECALLETTA_NO_DAEMON forbids starting or calling a daemon."""
    return os.environ.get("RECALLETTA_NO_DAEMON", "").lower() in ("1", "true", "yes", "on")


def read_timeout(variable: str, default: float) -> float:
    """Return the seconds in an environment variable, or the default if its value is unusable."""
    return parse_timeout(os.environ.get(variable, ""), default)


def parse_timeout(value: str, default: float) -> float:
    """Return a value as seconds if it is a number above 0 and at most an hour, else the default."""
    try:
        seconds = float(value)
    except ValueError:
        return default
    return seconds if 0 < seconds <= _MAX_TIMEOUT_SECONDS else default


def read_info_file(folder: str = "") -> list[str]:
    """Return the latest daemon's socket, pid, start time and version, or [] if there is no file.

    `folder` replaces the data folder. The file says nothing of whether that daemon still runs.
    """
    try:
        with open(os.path.join(folder or paths.data_dir(), INFO_FILE), "rb") as file:
            lines = os.fsdecode(file.read()).split("\n")
    except OSError:
        return []
    return lines if len(lines) >= 4 else []


def connect(seconds: float, folder: str = "") -> _socket.socket:
    """Return a connection to this user's daemon, with a timeout of `seconds`, or raise OSError.

    `folder` replaces the data folder.
    """
    if not (HAS_SOCKETS and (lines := read_info_file(folder))):
        raise ConnectionRefusedError("no daemon")
    # After a reboot, someone else may have made a folder of that name in a shared place.
    if os.stat(lines[0]).st_uid != os.getuid():
        raise ConnectionRefusedError("not our socket")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(seconds)
        connection.connect(lines[0])
    except OSError:
        connection.close()
        raise
    return connection


def call(verb: str, body: bytes = b"", seconds: float = 2.0) -> bytes:
    """Send a request to the daemon and return its reply.

    Raise TimeoutError if the daemon is slow, and another OSError if it is absent.
    """
    deadline = time.monotonic() + seconds
    connection = connect(seconds)
    try:
        connection.sendall(verb.encode() + b"\n" + body)
        connection.shutdown(_socket.SHUT_WR)
        answer = b""
        while True:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (chunk := connection.recv(65536)):
                break
            answer += chunk
    finally:
        connection.close()
    if not answer.startswith(b"+"):
        raise ConnectionResetError("the daemon did not answer")
    return answer[1:]


def try_call(verb: str, seconds: float = 2.0) -> bytes | None:
    """Send a verb to the daemon and return its reply, or None if it is absent or slow."""
    try:
        return call(verb, seconds=seconds)
    except OSError:
        return None


def is_socket_denied() -> bool:
    """Try to connect to the daemon, and return whether permission was denied, as in an agent's
    sandbox.
    """
    try:
        connect(0.5).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def spawn(environment: dict[str, str], *flags: str) -> None:
    """Start a daemon that shares no pipe, terminal or working folder with us, without waiting for
    it.

    It gets these flags and this environment, less the GIT_ variables and plus our data and config
    folders. A second daemon just exits.
    """
    import subprocess
    import warnings

    folders = {paths.DATA_VARIABLE: paths.data_dir(), paths.CONFIG_VARIABLE: paths.config_dir()}
    if sys.platform == "win32":
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        detached = 0
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # it outlives us
        subprocess.Popen(
            [sys.executable, "-P", "-m", "recalletta.daemon", *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=paths.prepare_data_path(""),
            env={k: v for k, v in environment.items() if not k.startswith("GIT_")} | folders,
            start_new_session=True,
            creationflags=detached,
        )


def start_on_demand() -> bool:
    """Start a daemon without waiting for it, and return False if no process could be made.

    The caller's RECALLETTA_ variables, PYTHONPATH and PYTHONHOME are left out, so that its settings
    do not become the daemon's.
    """
    foreign = ("RECALLETTA_", "PYTHONPATH", "PYTHONHOME")
    try:
        spawn({name: value for name, value in os.environ.items() if not name.startswith(foreign)})
    except OSError:
        return False
    return True


def is_outdated() -> bool:
    """Return whether the daemon is of an earlier version than ours. Starting another replaces it.

    A daemon whose files were replaced or removed gives no version, which is earlier than any.
    """

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".") if part.isdecimal()]

    return bool(lines := read_info_file()) and numbers(lines[3]) < numbers(__version__)


def apply_folder_flags(arguments: list[str]) -> list[str]:
    """Copy `--data-dir` and `--config-dir` to the environment, and return the other arguments.

    Our commands carry the folders as flags, because agents filter the environment.
    """
    flags = {"--data-dir": paths.DATA_VARIABLE, "--config-dir": paths.CONFIG_VARIABLE}
    rest = []
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in flags:
            os.environ[flags[flag]] = value if equals else next(words, "")
        else:
            rest.append(word)
    return rest
