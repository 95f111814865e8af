"""Removes deleted passages from the index's files, by rewriting only the segments that hold some.

tantivy keeps a deleted passage's terms until it merges that segment, and its Python binding cannot
ask for a merge. So each segment is opened as an index of its own, where the merge policy is led to
choose it, and the result takes its place in `meta.json`.
"""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

import tantivy

from recalletta import files
from recalletta.model import Json
from recalletta.search import checksums

_META = "meta.json"
_MANAGED = ".managed.json"  # the files that tantivy deletes once no commit needs them
_WORK_FOLDER = "purging"
_HEAP_BYTES = 15_000_000  # the least that tantivy accepts
# The policy merges a lone segment if it has more deleted documents than documents. The merge
# itself goes by the segment's file of deletions, and not by this count.
_MORE_THAN_ALL = 2**32 - 1


def purge(folder: Path, sessions: Collection[int]) -> None:
    """Rewrite without its deleted passages each segment that has one of these sessions'.

    `sessions` are row keys. The caller holds the index's lock, and has no writer open. Raise
    ValueError or OSError if this fails.
    """
    from concurrent.futures import ThreadPoolExecutor

    work = folder / _WORK_FOLDER
    shutil.rmtree(work, ignore_errors=True)  # left by a process that was killed
    meta = json.loads((folder / _META).read_bytes())

    def purge_segment(segment: Json) -> Json:
        """Return a segment's entry in `meta.json`, or that of its rewritten copy."""
        if not segment["deletes"]:
            return segment
        alone = work / _file_stem(segment)
        _link_as_index(folder, meta | {"segments": [segment]}, alone)
        index = tantivy.Index.open(str(alone))
        if _has_deleted_passage(index, sessions):
            return _rewrite(alone, index.searcher().num_docs)
        return segment

    try:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            segments = list(pool.map(purge_segment, meta["segments"]))
        new = {_file_stem(segment) for segment in segments if segment not in meta["segments"]}
        if made := [path for stem in new for path in work.glob(f"*/{stem}.*")]:
            _commit(folder, meta | {"segments": segments}, made)
    finally:
        if work.exists():
            shutil.rmtree(work)
    _delete_old_segments(folder)


def _file_stem(segment: Json) -> str:
    """Return how the names of a segment's files begin."""
    return str(segment["segment_id"]).replace("-", "")


def _link_as_index(source: Path, meta: Json, target: Path) -> None:
    """Make `target` an index with this `meta.json`, by linking to its segments' files in `source`."""
    target.mkdir(mode=0o700, parents=True)
    for segment in meta["segments"]:
        for path in source.glob(f"{_file_stem(segment)}.*"):
            os.link(path, target / path.name)
    (target / _META).write_text(json.dumps(meta))


def _has_deleted_passage(index: tantivy.Index, sessions: Collection[int]) -> bool:
    """Return whether an index's files hold more passages of these sessions than a search finds."""
    searcher = index.searcher()
    held = sum(searcher.doc_freq("session", key) for key in sessions)
    query = tantivy.Query.term_set_query(index.schema, "session", [*sessions])
    return bool(held > searcher.search(query, 1).count)  # type: ignore[attr-defined]


def _rewrite(folder: Path, passages: int) -> Json:
    """Merge the only segment of an index, and return the new segment's entry in `meta.json`.

    Raise ValueError unless that has exactly `passages` documents, and no deleted one.
    """
    if checksums.verify_files(folder, set()) is None:  # a merge would give damage a new checksum
        raise ValueError("a segment is damaged")
    meta = json.loads((folder / _META).read_bytes())
    meta["segments"][0]["deletes"]["num_deleted_docs"] = _MORE_THAN_ALL
    (folder / _META).write_text(json.dumps(meta))
    writer = tantivy.Index.open(str(folder)).writer(_HEAP_BYTES, 1)
    writer.commit()
    writer.wait_merging_threads()
    segments: list[Json] = json.loads((folder / _META).read_bytes())["segments"]
    [merged] = segments
    if merged["deletes"] or merged["max_doc"] != passages:
        raise ValueError("a segment was not rewritten")
    return merged


def _commit(folder: Path, meta: Json, new_files: list[Path]) -> None:
    """Move new files into the index, and then replace its `meta.json`.

    tantivy is told of the files first, so that it deletes them if this stops halfway.
    """
    managed = json.loads((folder / _MANAGED).read_bytes()) + [path.name for path in new_files]
    files.write_atomically(folder / _MANAGED, json.dumps(managed).encode())
    for path in new_files:
        path.replace(folder / path.name)
    files.write_atomically(folder / _META, json.dumps(meta).encode())


def _delete_old_segments(folder: Path) -> None:
    """Delete the files of every segment that the latest commit does not have.

    tantivy goes first, since it waits for readers that are opening them. But it deletes only the
    files that it has a record of, and ignores a failure.
    """
    writer = tantivy.Index.open(str(folder)).writer(_HEAP_BYTES, 1)
    writer.garbage_collect_files()
    writer.wait_merging_threads()
    current = set(map(_file_stem, json.loads((folder / _META).read_bytes())["segments"]))
    for path in folder.iterdir():
        stem = path.name.partition(".")[0]
        if stem and stem not in current and path.name != _META:
            path.unlink(missing_ok=True)
