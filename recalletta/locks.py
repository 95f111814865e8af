"""File locks between processes. The operating system holds them, so a crash releases them."""

import os
import sys
import time

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        """Lock the file exclusively, or raise PermissionError if it is locked."""
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    _lock_shared = _lock
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        """Lock the file exclusively, or raise BlockingIOError if it is locked."""
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _lock_shared(descriptor: int) -> None:
        """Lock the file shared, or raise BlockingIOError if it is locked exclusively."""
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)


def is_locked(path: str) -> bool:
    """Return whether a process holds the lock on this file. Checking needs no write permission."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        _lock_shared(descriptor)
    except (BlockingIOError, PermissionError):
        return True
    finally:
        os.close(descriptor)
    return False


class Lock:
    """An exclusive lock on a file. Leaving a `with` block releases it, if it was acquired."""

    def __init__(self, path: str) -> None:
        """Remember the path of the lock's file. Nothing is opened or locked yet."""
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, wait: float = 0) -> bool:
        """Try for up to `wait` seconds to acquire the lock, and return whether that succeeded.

        The lock's file is created if it is missing. By default there is only one attempt.
        """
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
        """Return whether this object holds the lock, and the lock's file has not been deleted.

        Once the file is deleted, anyone can lock a new file of the same name.
        """
        if self._descriptor is None:
            return False
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self._path))
        except OSError:
            return False

    def release(self) -> None:
        """Release the lock, if it is held."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def __enter__(self) -> "Lock":
        """Return this object without acquiring the lock: the caller must call `acquire`."""
        return self

    def __exit__(self, *_: object) -> None:
        """Release the lock, if it is held."""
        self.release()
