"""Finds damage in the index's files. tantivy gives each a checksum, but reads them unchecked."""

import json
import os
import zlib
from pathlib import Path

_CHUNK_BYTES = 2**20
_MAX_FOOTER_BYTES = 1000

Stamp = tuple[str, int, int]  # a file's name, size and time


def verify_files(folder: Path, known: set[Stamp] | None) -> set[Stamp] | None:
    """Verify the index's checksums. Return each file's (name, size, time), or None for damage.

    A missing index gives None too. Files in `known`, an earlier result, are not read again. If
    `known` is None, only files that have changed since the last commit are read.
    """
    try:
        with (folder / "meta.json").open("rb") as file:
            committed_at = os.fstat(file.fileno()).st_mtime_ns
            segments = {s["segment_id"].replace("-", "") for s in json.load(file)["segments"]}
        names = [name for name in os.listdir(folder) if name.partition(".")[0] in segments]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    found = set()
    for name in names:
        try:
            status = os.stat(folder / name)
            stamp = name, status.st_size, status.st_mtime_ns
            is_new = status.st_mtime_ns > committed_at if known is None else stamp not in known
            if is_new and not _checksum_matches(folder / name, status.st_size):
                if name.endswith(".del") and _is_uncommitted(folder, name):
                    continue
                return None
        except FileNotFoundError:  # merged away; if it is really lost, tantivy will report that
            continue
        except (OSError, ValueError):
            return None
        found.add(stamp)
    return found


def _is_uncommitted(folder: Path, name: str) -> bool:
    """Return whether a deletions file, `SEGMENT.OPSTAMP.del`, is not part of the latest commit.

    It is the one kind of file that a committed segment may gain, so it may still be half written.
    """
    segment, opstamp, _ = name.split(".")
    return not any(
        s["segment_id"].replace("-", "") == segment and str(s["deletes"]["opstamp"]) == opstamp
        for s in json.loads((folder / "meta.json").read_bytes())["segments"]
        if s["deletes"]
    )


def _checksum_matches(path: Path, size: int) -> bool:
    """Return whether an index file's content matches the CRC-32 in its footer.

    The footer is JSON with the checksum, then that JSON's length, then four more bytes.
    """
    with path.open("rb") as file:
        file.seek(max(0, size - _MAX_FOOTER_BYTES))
        tail = file.read()
        length = int.from_bytes(tail[-8:-4], "little")
        try:
            expected = json.loads(tail[-8 - length : -8])["crc"]
        except (ValueError, LookupError, TypeError):
            return False
        file.seek(0)
        crc = 0
        left = size - 8 - length
        while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
            crc = zlib.crc32(chunk, crc)
            left -= len(chunk)
    return bool(crc == expected)
