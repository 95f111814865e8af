"""The tantivy index. It is derived from the store, and is rebuilt when lost or outdated.

Any process may write it, one at a time under a lock, so nothing waits on a daemon. How far it
has got is a document in the index itself, which commits together with the passages.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import tantivy

from recalletta import paths
from recalletta.errors import RecallettaError
from recalletta.locks import Lock
from recalletta.search import analysis, checksums, passages
from recalletta.store import erasure, messages
from recalletta.store.database import Store

VERSION = 3
_HEAP_BYTES = 48_000_000
_COMMIT_CHARACTERS = 24_000_000  # the writer's queue has no limit in bytes; commits give it one
_PAGE = 200
_LEAST_ROOM_BYTES = 2**20

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # only the daemon has a log
Progress = Callable[[int, int], None]


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("said", tokenizer_name="stems")
    builder.add_text_field("typed", tokenizer_name="stems", index_option="freq")
    builder.add_text_field("tools", tokenizer_name="words", index_option="freq")
    for name in ("project", "agent", "block"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("session", indexed=True, fast=True)
    builder.add_integer_field("first", fast=True)
    builder.add_integer_field("at", fast=True)
    builder.add_boolean_field("is_tool", indexed=True, fast=True)
    builder.add_text_field("mark", stored=True, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _schema()
MARK = "mark"  # in place of a block's name


class DamagedIndex(RecallettaError):
    pass


class NoRoom(RecallettaError):
    """The index cannot be written, but what it has can still be searched."""


@contextmanager
def guarded() -> Iterator[None]:
    """tantivy reports every fault as a ValueError, or as a Rust panic that has no class to name."""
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
    """Safe to share between threads."""

    def __init__(self, *, is_wary: bool = False) -> None:
        """A wary one reads each file once to check it; any other, those changed since the commit."""
        self._checked: set[checksums.Stamp] | None = set() if is_wary else None
        self.folder = Path(paths.in_data("index"))
        self._opened: tuple[object, tantivy.Searcher] | None = None

    def searcher(self) -> tantivy.Searcher | None:
        """The latest commit, or None if there is no index."""
        try:
            status = os.stat(self.folder / "meta.json")
        except OSError:
            return None
        stamp, opened = (status.st_ino, status.st_mtime_ns, status.st_size), self._opened
        if opened is None or opened[0] != stamp:
            with guarded():
                opened = self._opened = stamp, self._open().searcher()
        return opened[1]

    def release(self) -> None:
        """Let go of the mapped files, whose pages count as our memory while they are open."""
        self._opened = None

    def backlog(self, store: Store) -> int:
        """How many blocks of messages the index lacks."""
        return messages.blocks_after(store, self._reached(store) or 0)

    def is_damaged(self) -> bool:
        """It reads every file."""
        return (self.folder / "meta.json").exists() and checksums.sound(self.folder, set()) is None

    def is_current(self, store: Store) -> bool:
        return self._reached(store) is not None and not self.backlog(store)

    def update(
        self, store: Store, wait: float = 0, progress: Progress | None = None, anew: bool = False
    ) -> bool:
        """Catch up with the store. False if another process was still at it after `wait` seconds."""
        if not anew and self.is_current(store):
            return True
        with Lock(paths.in_data("index.lock")) as lock:
            if not lock.acquire(wait):
                return False
            reached = None if anew else self._reached(store)
            try:
                self._write(store, reached, progress)
            except DamagedIndex as error:
                self._require_room(error)  # or a sound index would be given up for none
                log.warning("rebuilding the index: %s", error.__cause__)
                self._write(store, None, progress)
        return True

    def _require_room(self, failure: DamagedIndex) -> None:
        """tantivy's errors do not always name their cause, so try a write."""
        try:
            with tempfile.TemporaryFile(dir=self.folder.parent) as probe:
                probe.write(os.urandom(_LEAST_ROOM_BYTES))
        except OSError as error:
            raise NoRoom(
                f"The search index cannot be written: {error.strerror}. Search misses the newest "
                "messages, which are safe in the store.",
                fix=f"check the free space and permissions of {paths.data_dir()}",
            ) from failure

    def _open(self) -> tantivy.Index:
        index = tantivy.Index(SCHEMA, str(self.folder))
        index.config_reader("manual")
        index.register_tokenizer("stems", analysis.STEMS)
        index.register_tokenizer("words", analysis.WORDS)
        return index

    def _reached(self, store: Store) -> int | None:
        """The last block indexed, or None if the index is no use and must be made anew."""
        if (sound := checksums.sound(self.folder, self._checked)) is None:
            return None
        if self._checked is not None:
            self._checked = sound
        try:
            searcher = self.searcher()
            with guarded():
                query = tantivy.Query.term_query(SCHEMA, "block", MARK, "basic")
                hits = searcher.search(query, 1, count=False).hits if searcher else []
                mark = searcher.doc(hits[0][1])["mark"][0] if searcher and hits else ""
        except DamagedIndex:
            return None
        identity, _, sequence = mark.rpartition(" ")
        latest = messages.last_block(store)
        return int(sequence) if identity == _identity(store) and int(sequence) <= latest else None

    def _write(self, store: Store, reached: int | None, progress: Progress | None) -> None:
        identity = _identity(store)  # read first: text erased after this forces another rebuild
        if reached is None:
            # Deleting documents leaves their terms on disk, so erasing means starting over.
            self._opened = None
            if self.folder.is_file():
                self.folder.unlink()
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        reached = reached or 0
        total = messages.blocks_after(store, reached)
        with guarded():
            writer = self._open().writer(_HEAP_BYTES, 1)

            def commit() -> None:
                writer.delete_documents_by_term("block", MARK)
                writer.add_document(tantivy.Document(block=MARK, mark=f"{identity} {reached}"))
                writer.commit()

            try:
                writer.garbage_collect_files()  # a killed commit's would be in the way of ours
                # tantivy gives a writer's first operation the last commit's number, so a merge that
                # was left undone may take it for applied, and drop it. Let it be one that is empty.
                writer.delete_documents_by_term("block", "")
                queued = 0
                for done, block in enumerate(_blocks(store, reached), 1):
                    queued, reached = queued + _add_block(writer, store, *block[1:]), block[0]
                    if queued > _COMMIT_CHARACTERS:
                        commit()
                        queued = 0
                    if progress:
                        progress(done, total)
                commit()
            finally:
                writer.wait_merging_threads()


def _identity(store: Store) -> str:
    return f"{VERSION} {store.machine} {erasure.count(store)}"


def _blocks(store: Store, after: int) -> Iterator[tuple[int, int, int, str, str]]:
    """Changed blocks, a page at a time so that no read holds up the WAL."""
    while page := store.rows(
        """SELECT sequence, session, number, project, agent FROM blocks
        JOIN sessions ON sessions.pk = session WHERE sequence > ? ORDER BY sequence LIMIT ?""",
        *(after, _PAGE),
    ):
        yield from page
        after = page[-1][0]


def _add_block(
    writer: tantivy.IndexWriter, store: Store, session: int, number: int, project: str, agent: str
) -> int:
    name, parts = f"{session} {number}", passages.read(store, session, number)
    writer.delete_documents_by_term("block", name)
    for passage in passages.cut(parts):
        document = tantivy.Document(block=name, project=project, agent=agent)
        document.add_integer("session", session)
        document.add_integer("first", passage.first)
        document.add_integer("at", passage.at)
        document.add_boolean("is_tool", bool(passage.tools))
        for field, texts in (("said", passage.said), ("typed", passage.typed)):
            if texts:
                document.add_text(field, analysis.with_parts(analysis.prepare("\n".join(texts))))
        for text in passage.tools:
            document.add_text("tools", analysis.prepare(text))
        writer.add_document(document)
    return sum(len(part.text) for part in parts)
