"""Mirrors an index in a read-only folder into a writable one: tantivy writes a lock even to read."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_META = "meta.json"


@contextmanager
def temporary_mirror(index: Path) -> Iterator[Path]:
    """Yield an owner-only temporary folder with links to the files of the index's latest commit.

    A searcher that was opened on the folder works on after it is removed, since it has mapped the
    files. Raises OSError if the index cannot be read, or if there is no place for the folder.
    """
    with tempfile.TemporaryDirectory(prefix="recalletta-", dir=_temporary_parent()) as name:
        folder = Path(name)
        shutil.copyfile(index / _META, folder / _META)
        for file in _committed_files(folder / _META, os.listdir(index)):
            (folder / file).symlink_to(index / file)
        yield folder


def _committed_files(meta: Path, names: list[str]) -> list[str]:
    """Return the file names that belong to the commit in `meta.json`, or raise OSError.

    For each segment these are `SEGMENT.KIND`, and at most one `SEGMENT.OPSTAMP.del`.
    """
    stems = set()
    try:
        for segment in json.loads(meta.read_bytes())["segments"]:
            stems.add(stem := segment["segment_id"].replace("-", ""))
            if segment["deletes"]:
                stems.add(f"{stem}.{segment['deletes']['opstamp']}")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise OSError(f"{_META} is damaged") from error
    return [name for name in names if name.rpartition(".")[0] in stems]


def _temporary_parent() -> str:
    """Return a writable folder for temporary files, in memory if possible, or raise OSError.

    `tempfile` alone might choose the working folder, which is the user's project.
    """
    for folder in ("/dev/shm", os.environ.get("TMPDIR"), os.environ.get("TEMP"), "/tmp"):
        if folder and os.access(folder, os.W_OK):
            return folder
    raise OSError("there is no writable temporary folder")
