"""Locks between processes, held by the operating system so that a crash releases them."""

import os
import sys
import time

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    _lock_to_read = _lock
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _lock_to_read(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_taken(path: str) -> bool:
    """Whether someone holds the lock on this file. Asking needs no right to write."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        _lock_to_read(descriptor)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(descriptor)
    return False


class Lock:
    """An exclusive lock on a file. Leaving a `with` block releases it, if it was acquired."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, wait: float = 0) -> bool:
        """Take the lock, trying for up to `wait` seconds."""
        deadline = time.monotonic() + wait
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            while self._descriptor is None:
                try:
                    _lock(descriptor)
                    self._descriptor = descriptor
                except (BlockingIOError, PermissionError):
                    if time.monotonic() >= deadline:
                        return False
                    time.sleep(0.02)
            return True
        finally:
            if self._descriptor != descriptor:
                os.close(descriptor)

    def is_held(self) -> bool:
        """False also once the file is deleted, since anyone can then lock a new one of its name."""
        if self._descriptor is None:
            return False
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self._path))
        except OSError:
            return False

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
