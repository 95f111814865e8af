"""Becoming the daemon. The lock comes before any heavy import, so a spare one leaves at once.

python -m recalletta.daemon [--data-dir D] [--config-dir C] [--stay]
"""

import os
import sys
import time

from recalletta import daemon_client, paths
from recalletta.locks import Lock

_LOCK_SECONDS = 5.0  # the holder may be a daemon on its way out, or a command testing the lock
_LEAVING_SECONDS = 20.0  # once we have stopped a daemon: giving up would leave none


def main(*, foreground: bool = False, stay: bool = False) -> int:
    os.umask(0o077)
    began, patience = time.monotonic(), _LOCK_SECONDS
    lock, turn = (
        Lock(paths.in_data(daemon_client.LOCK_FILE)),
        Lock(paths.in_data(daemon_client.QUEUE_FILE)),
    )
    with lock, turn:
        # One at a time, so that the one which stops a daemon, and knows if it stayed, follows it.
        turn.acquire(_LOCK_SECONDS)  # and without it after that, since its holder may be frozen
        while not lock.acquire(0.02):
            if stays := daemon_client.ask("stays", 1.0):
                if daemon_client.is_outdated() or (stay and stays == b"no"):
                    stay |= stays == b"yes"
                    daemon_client.ask("stop")
                    patience = _LEAVING_SECONDS
                elif daemon_client.info():  # or else it has left since it answered
                    return 0
            if time.monotonic() > began + patience:
                return 0
        turn.release()
        from recalletta.daemon.main import run

        return run(lock, foreground=foreground, stay=stay or foreground)


if __name__ == "__main__":
    sys.exit(main(stay="--stay" in daemon_client.take_folders(sys.argv[1:])))
