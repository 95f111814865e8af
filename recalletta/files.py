"""Decodes text files, writes files atomically, and makes and compares canonical paths."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from recalletta import mounts, path_resolution, paths

_MAX_TEMP_FILE_SECONDS = 3600
_MAX_MARK_BYTES = 3


class NotText(ValueError):
    """Bytes are not text in an encoding that recalletta reads."""

    def __init__(self) -> None:
        """Set the fixed message that the data is neither UTF-8 nor UTF-16 with a byte order mark."""
        super().__init__("it is neither UTF-8 text nor UTF-16 text with a byte order mark")


def _decode(data: bytes, errors: str) -> tuple[str, str]:
    """Return the text and its codec: the one that a byte order mark names, or else UTF-8."""
    if data.isascii():
        return data.decode(), "utf-8"
    import webencodings  # slow to load, and most files are ASCII

    text, used = webencodings.decode(data, webencodings.UTF8, errors)
    return text, used.name


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode a file or piped input as UTF-8, or as UTF-16 if a byte order mark says so.

    No encoding is guessed. With the default `errors`, raise `NotText` for invalid bytes and for
    NUL, which no text has but which fills UTF-16 that was saved without a mark.
    """
    try:
        text, _ = _decode(data, errors)
    except UnicodeDecodeError:
        raise NotText from None
    if errors == "strict" and "\0" in text:
        raise NotText
    return text


def bom_and_codec(data: bytes) -> tuple[bytes, str]:
    """Return the data's byte order mark (empty if it has none) and the codec that `decode` uses.

    An edited file is written back with both, so that its encoding does not change.
    """
    _, codec = _decode(data[:_MAX_MARK_BYTES], "ignore")
    mark = "\ufeff".encode(codec)
    return (mark if data.startswith(mark) else b""), codec


def write_atomically(path: Path, data: bytes) -> None:
    """Write a whole file or nothing, creating its folder (owner-only) if necessary."""
    path.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_atomically(path) as file:
        file.write(data)


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block succeeds, and is deleted otherwise.

    A symlink and the file's mode are preserved. A new file is owner-only.
    """
    import tempfile

    target = path.resolve()
    descriptor, temporary = tempfile.mkstemp(
        dir=target.parent, prefix=f".{target.name}.", suffix=paths.DRAFT_SUFFIX
    )
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        if target.exists():
            os.chmod(temporary, target.stat().st_mode)
        _rename_with_retries(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)


def write_atomically_unsynced(path: Path, data: bytes) -> None:
    """Replace a file atomically but without fsync, which is quick enough for a hook.

    No reader sees half of the file, but a power cut may lose it. Its folder must exist, and its old
    mode is not preserved.
    """
    temporary = path.with_name(f"{os.urandom(8).hex()}{paths.DRAFT_SUFFIX}")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def delete_stale_temp_files() -> None:
    """Delete our temporary files that are over an hour old from the data and config folders.

    Killed processes leave such files, which may hold a secret. Direct subfolders are searched too.
    """
    for folder in {paths.data_dir(), paths.config_dir()}:
        for pattern in (f"*{paths.DRAFT_SUFFIX}", f"*/*{paths.DRAFT_SUFFIX}"):
            for temporary in Path(folder).glob(pattern):
                with suppress(OSError):
                    if time.time() - temporary.stat().st_mtime > _MAX_TEMP_FILE_SECONDS:
                        temporary.unlink()


def _rename_with_retries(source: str, target: Path) -> None:
    """Move a file over the target, retrying for half a second if permission is denied.

    Windows refuses while another process has the target open, which is seldom for long.
    """
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

    Retrying(
        retry=retry_if_exception_type(PermissionError),
        stop=stop_after_attempt(10),
        wait=wait_fixed(0.05),
        reraise=True,
    )(os.replace, source, target)


def canonical(path: str | os.PathLike[str]) -> str:
    """Return the one absolute form of a path, whatever links, accents or letter case led to it.

    It never raises, and does not hang on a dead mount: a part that cannot be read stays as written.
    """
    name = os.fspath(path)
    with suppress(OSError, ValueError):  # a NUL in the path, or a working folder that is gone
        name = os.path.expanduser(name)
        if os.name != "posix":
            return path_resolution.compose_accents(os.path.normcase(os.path.realpath(name)))
        return path_resolution.resolve(
            name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        )
    return os.path.normpath(name)


def is_folder(path: str) -> bool:
    """Return whether a path, as the user types it, is a folder. One on a dead mount is not."""
    real = canonical(path)
    return bool(path) and not mounts.find_dead_mount(real) and os.path.isdir(real)


def folder_and_parents(folder: str) -> Iterator[str]:
    """Yield a canonical folder, then each folder above it up to the root."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        folder = parent
        yield folder


def is_within(path: str, folder: str) -> bool:
    """Return whether `path` is `folder` or lies below it.

    Both are canonical, or once were. If only letter case or accents differ, the disk decides.
    """
    prefix = folder.rstrip(os.sep) + os.sep
    if path == folder or path.startswith(prefix):
        return True
    if not (
        os.path.isabs(folder)
        and path_resolution.fold_name(path + os.sep).startswith(path_resolution.fold_name(prefix))
    ):
        return False
    return path_resolution.is_same_place(
        os.sep.join(path.split(os.sep)[: prefix.count(os.sep)]), folder
    )


def file_stamp(path: str | Path) -> tuple[int, int, int]:
    """Return a file's inode, size and modification time in nanoseconds, or zeros if it is missing.

    Caches use this to notice that a file has changed.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns
