"""Becoming the daemon. The lock comes before any heavy import, so a spare one leaves at once."""

import os
import sys

from recalletta import client, paths
from recalletta.locks import Lock

_LOCK_TRIES = 20


def main(*, foreground: bool = False) -> int:
    os.umask(0o077)
    with Lock(paths.in_data(client.LOCK_FILE)) as lock:
        for _ in range(_LOCK_TRIES):  # a command may be holding it for an instant, to test it
            if lock.acquire(0.02):
                from recalletta.daemon.main import run

                return run(foreground=foreground)
            if client.ask("health", 0.05):
                break
    return 0


if __name__ == "__main__":
    sys.exit(main())
