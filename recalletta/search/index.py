"""The tantivy index. It is derived from the store, and is rebuilt when lost or outdated.

Any process may write it, one at a time under a lock, so nothing waits on a daemon. How far it
has got is a document in the index itself, which commits together with the passages.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import tantivy

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search import checksums
from recalletta.search.index_format import PROGRESS_MARK, SCHEMA, add_block, open_index
from recalletta.store import erasure, messages, search_queries
from recalletta.store.database import Store

VERSION = 5
_HEAP_BYTES = 48_000_000
_COMMIT_CHARACTERS = 24_000_000  # the writer's queue has no limit in bytes; commits give it one
_MIN_FREE_BYTES = 2**20
_MIRROR_ATTEMPTS = 3  # another process may merge files away while we link to them

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # only the daemon has a log
Progress = Callable[[int, int], None]


class _Mark(NamedTuple):
    """How far an index has got."""

    erasures: int  # it holds no text that was erased before the store counted this many
    sequence: int  # of the last block indexed


class DamagedIndex(RecallettaError):
    """The index cannot be used, and must be rebuilt."""


class IndexNotWritable(RecallettaError):
    """The index cannot be written, as on a full disk, but what it has can still be searched."""


@contextmanager
def translate_tantivy_errors() -> Iterator[None]:
    """Raise `DamagedIndex` in place of any error from tantivy inside the block.

    tantivy reports every fault as a ValueError, or as a Rust panic that has no class to name.
    """
    try:
        yield
    except BaseException as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
            raise
        raise DamagedIndex(
            f"The search index cannot be used: {error}. Your sessions are safe in the store.",
            fix=f"check the free space and permissions of {paths.data_dir()}",
        ) from error


class Index:
    """The full-text index of all sessions. It is safe to share between threads.

    Where the data folder is read-only, it updates a private copy, and the files stay as they are.
    """

    def __init__(self, *, is_wary: bool = False) -> None:
        """Locate the index, and test whether the data folder is writable. The index is not opened
        yet.

        With `is_wary`, later calls verify the checksum of every index file once. Otherwise they
        verify only files that changed after the last commit.
        """
        self._checked: set[checksums.Stamp] | None = set() if is_wary else None
        self.folder = Path(paths.data_dir(), "index")
        self._is_read_only = paths.is_read_only()
        self._opened: tuple[object, tantivy.Searcher] | None = None

    def searcher(self) -> tantivy.Searcher | None:
        """Return a cached searcher on the latest commit, or None if there is no index.

        Raise `DamagedIndex` if it cannot be opened. In a read-only data folder, the searcher is on
        a private copy, which only `update` refreshes.
        """
        if self._is_read_only:
            return self._private_searcher()
        try:
            status = os.stat(self.folder / "meta.json")
        except OSError:
            return None
        stamp = status.st_ino, status.st_mtime_ns, status.st_size
        opened = self._opened
        if opened is None or opened[0] != stamp:
            with translate_tantivy_errors():
                opened = self._opened = stamp, open_index(self.folder).searcher()
        return opened[1]

    def release(self) -> None:
        """Drop the cached searcher, whose mapped files count as this process's memory while open."""
        self._opened = None

    def backlog(self, store: Store) -> int:
        """Return how many blocks of messages wait to be indexed: all of them if the index is
        unusable.
        """
        return messages.count_blocks_after(store, self._indexed_sequence(store) or 0)

    def is_damaged(self) -> bool:
        """Return whether an index exists and fails its checksums. This reads every file."""
        return (self.folder / "meta.json").exists() and checksums.verify_files(
            self.folder, set()
        ) is None

    def is_current(self, store: Store) -> bool:
        """Return whether the index is usable and has every stored message."""
        reached = self._indexed_sequence(store)
        return reached is not None and not messages.count_blocks_after(store, reached)

    def update(
        self, store: Store, wait: float = 0, progress: Progress | None = None, anew: bool = False
    ) -> bool:
        """Index what is new in the store, or with `anew` everything, and purge what was erased.

        An unusable index is rebuilt. Return False if another process still held the index's lock
        after `wait` seconds, and otherwise True. `progress` is called with (blocks done, total). In
        a read-only data folder only a private copy is updated. Raise `IndexNotWritable` if the disk
        is full.
        """
        if not anew and self.is_current(store):
            return True
        if self._is_read_only:
            self._opened = None, self._update_privately(store, progress, anew)
            return True
        with Lock(paths.prepare_data_path("index.lock")) as lock:
            if not lock.acquire(wait):
                return False
            mark = None if anew else self._verified_mark(store)
            try:
                self._write(store, mark, progress)
            except DamagedIndex as error:
                # On a full disk, a rebuild would lose a usable index. Erased text must go anyway.
                if not mark or _is_purged(mark, store):
                    self._require_free_space(error)
                log.warning("rebuilding the index: %s", error.__cause__)
                self._write(store, None, progress)
        return True

    def _require_free_space(self, failure: DamagedIndex) -> None:
        """Raise `IndexNotWritable`, caused by `failure`, if a 1 MiB test write to the data folder
        fails.

        tantivy's errors do not always name their cause, so a full disk would pass for damage.
        """
        try:
            with tempfile.TemporaryFile(dir=self.folder.parent) as probe:
                probe.write(os.urandom(_MIN_FREE_BYTES))
        except OSError as error:
            raise IndexNotWritable(
                f"The search index cannot be written: {error.strerror}. Search misses the newest "
                "messages, which are safe in the store.",
                fix=f"check the free space and permissions of {paths.data_dir()}",
            ) from failure

    def _private_searcher(self) -> tantivy.Searcher | None:
        """Return a searcher for a read-only data folder, or None if it has no readable index.

        The searcher of the last private update is reused. Without one, the index is opened through
        a temporary mirror, and that searcher is cached.
        """
        from recalletta.search import readonly_index

        if (opened := self._opened) is None:
            with (
                suppress(OSError, DamagedIndex),
                readonly_index.temporary_mirror(self.folder) as folder,
                translate_tantivy_errors(),
            ):
                opened = self._opened = None, open_index(folder).searcher()
        return opened[1] if opened else None

    def _update_privately(
        self, store: Store, progress: Progress | None, anew: bool
    ) -> tantivy.Searcher:
        """Return an up-to-date searcher without writing to the data folder.

        What the index lacks is added to a temporary mirror. If that fails, or with `anew`,
        everything is indexed in memory. The store's view is refreshed if the index does not fit it.
        """
        from recalletta.search import readonly_index

        def catch_up(index: tantivy.Index, mark: _Mark) -> tantivy.Searcher:
            """Index the blocks after the mark, and return a searcher that sees them."""
            _index_blocks(index, store, mark, progress)
            index.reload()
            return index.searcher()

        attempts = 0 if anew else _MIRROR_ATTEMPTS
        for _ in range(attempts):
            with (
                suppress(OSError, DamagedIndex),
                readonly_index.temporary_mirror(self.folder) as folder,
                translate_tantivy_errors(),
            ):
                if checksums.verify_files(self.folder, None) is None:
                    continue
                index = open_index(folder)
                if not _is_purged(_read_mark(index.searcher(), store), store):
                    store.refresh()  # the daemon may have indexed more than our view holds
                mark = _read_mark(index.searcher(), store)
                if not (mark and _is_purged(mark, store)):
                    break
                return catch_up(index, mark)
        with translate_tantivy_errors():
            return catch_up(open_index(None), _Mark(erasure.count_indexed(store), 0))

    def _indexed_sequence(self, store: Store) -> int | None:
        """Return the sequence number of the last block indexed, or None if the index must be
        rebuilt or purged before it is used.
        """
        mark = self._verified_mark(store)
        return mark.sequence if mark and _is_purged(mark, store) else None

    def _verified_mark(self, store: Store) -> _Mark | None:
        """Return how far the index has got, or None if it must be rebuilt.

        It first verifies the checksums of new files, and may remember them as verified.
        """
        if (intact := checksums.verify_files(self.folder, self._checked)) is None:
            return None
        if self._checked is not None:
            self._checked = intact
        try:
            return _read_mark(searcher, store) if (searcher := self.searcher()) else None
        except DamagedIndex:
            return None

    def _write(self, store: Store, mark: _Mark | None, progress: Progress | None) -> None:
        """Index on disk the blocks of messages after the mark, purge what was erased since, and
        commit.

        With None, delete the index and build it from the start. The caller holds the lock.
        """
        # Read first, so that text erased after this forces another purge.
        erasures = erasure.count_indexed(store)
        if mark is None:
            self._opened = None
            if self.folder.is_file():
                self.folder.unlink()
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            mark = _Mark(erasures, 0)
        with translate_tantivy_errors():
            if mark.erasures == erasures:
                _index_blocks(open_index(self.folder), store, mark, progress)
            else:
                self._purge(store, mark, erasures, progress)

    def _purge(self, store: Store, mark: _Mark, erasures: int, progress: Progress | None) -> None:
        """Catch up, and remove from the files the text that was erased since the mark.

        The mark gets the new count of `erasures` last, so a purge that is interrupted is repeated.
        Raise ValueError if it fails, as tantivy does.
        """
        from recalletta.search import segment_purge

        self._opened = None
        dropped = erasure.find_dropped_since(store, mark.erasures)
        gone = [session for session, is_gone in dropped.items() if is_gone]
        reached = _index_blocks(open_index(self.folder), store, mark, progress, gone)
        try:
            segment_purge.purge(self.folder, dropped)
        except OSError as error:
            raise ValueError(error) from error
        _index_blocks(open_index(self.folder), store, _Mark(erasures, reached), None)


def _read_mark(searcher: tantivy.Searcher, store: Store) -> _Mark | None:
    """Return how far an index has got, or None if it must be rebuilt.

    It must if it is of another version or store, or is ahead of the store.
    """
    with translate_tantivy_errors():
        query = tantivy.Query.term_query(SCHEMA, "block", PROGRESS_MARK, "basic")
        hits = searcher.search(query, 1, count=False).hits
        text = searcher.doc(hits[0][1])["mark"][0] if hits else ""
    identity, *numbers = text.rsplit(" ", 2)
    if identity != _index_identity(store):
        return None
    mark = _Mark(*map(int, numbers))
    is_ahead = mark.sequence > messages.last_block_sequence(store)
    return mark if erasure.is_own_count(store, mark.erasures) and not is_ahead else None


def _is_purged(mark: _Mark | None, store: Store) -> bool:
    """Return whether an index with this mark is free of all that the store has erased."""
    return mark is not None and mark.erasures == erasure.count_indexed(store)


def _index_blocks(
    index: tantivy.Index,
    store: Store,
    mark: _Mark,
    progress: Progress | None,
    gone: Iterable[int] = (),
) -> int:
    """Index the blocks of messages after the mark, committing in batches, and delete the passages
    of the sessions that are `gone`. Return the sequence number of the last block.

    Each commit records how far the index has got. `progress` is called after each block. At the end
    it waits for tantivy's merges.
    """
    identity, reached = f"{_index_identity(store)} {mark.erasures}", mark.sequence
    total = messages.count_blocks_after(store, reached)
    writer = index.writer(_HEAP_BYTES, 1)

    def commit() -> None:
        """Commit the added passages together with the mark that says how far they go."""
        writer.delete_documents_by_term("block", PROGRESS_MARK)
        writer.add_document(tantivy.Document(block=PROGRESS_MARK, mark=f"{identity} {reached}"))
        writer.commit()

    try:
        writer.garbage_collect_files()  # files left by a killed commit would be in the way
        # tantivy gives a writer's first operation the last commit's number, so a merge that
        # was left undone may take it for applied, and drop it. Let it be one that is empty.
        writer.delete_documents_by_term("block", "")
        for session in gone:
            writer.delete_documents_by_query(tantivy.Query.term_query(SCHEMA, "session", session))
        queued = 0
        for done, block in enumerate(search_queries.changed_blocks(store, reached), 1):
            reached, session, number, project, agent = block
            queued += add_block(writer, store, session, number, project, agent)
            if queued > _COMMIT_CHARACTERS:
                commit()
                queued = 0
            if progress:
                progress(done, total)
        commit()
    finally:
        writer.wait_merging_threads()
    return reached


def _index_identity(store: Store) -> str:
    """Return a string that changes when the index must be rebuilt: by version or store."""
    return f"{VERSION} {store.machine}"
