"""The daemon's entry point. It locks before any heavy import, so a spare daemon exits at once.

python -m recalletta.daemon [--data-dir D] [--config-dir C] [--stay]
"""

import os
import sys
import time

from recalletta import daemon_client, paths
from recalletta.locks import Lock

_LOCK_SECONDS = 5.0  # the holder may be a daemon on its way out, or a command testing the lock
_HANDOVER_SECONDS = 20.0  # once we have stopped a daemon: giving up would leave none


def main(*, foreground: bool = False, stay: bool = False) -> int:
    """Acquire the daemon's lock, run the daemon and return its exit status, or 0 if another runs.

    `stay` keeps the daemon running when idle. `foreground` does too, and also logs to stderr. A
    running daemon is stopped and replaced if it is outdated, or if `stay` is set and that daemon
    would exit when idle.
    """
    os.umask(0o077)
    began = time.monotonic()
    timeout = _LOCK_SECONDS
    lock = Lock(paths.prepare_data_path(daemon_client.LOCK_FILE))
    startup_lock = Lock(paths.prepare_data_path(daemon_client.STARTUP_LOCK_FILE))
    with lock, startup_lock:
        # One at a time, so that the process that stops a daemon, and knows whether that daemon
        # was to stay, is its successor. Go on after a timeout, since the holder may be frozen.
        startup_lock.acquire(_LOCK_SECONDS)
        while not lock.acquire(0.02):
            if stays := daemon_client.try_call("stays", 1.0):
                if daemon_client.is_outdated() or (stay and stays == b"no"):
                    stay |= stays == b"yes"
                    daemon_client.try_call("stop")
                    timeout = _HANDOVER_SECONDS
                elif (
                    daemon_client.read_info_file()
                ):  # without the file, it has exited since it answered
                    return 0
            if time.monotonic() > began + timeout:
                return 0
        startup_lock.release()
        from recalletta.daemon.main import run

        return run(lock, foreground=foreground, stay=stay or foreground)


if __name__ == "__main__":
    sys.exit(main(stay="--stay" in daemon_client.apply_folder_flags(sys.argv[1:])))
