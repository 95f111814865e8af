"""Entries as a folder of Markdown files: reading one in, and writing one out."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from recalletta import files
from recalletta.errors import RecallettaError
from recalletta.kb import changes, paths
from recalletta.kb import entries as kb_entries
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import Author, Entry
from recalletta.text import storable

_SUFFIXES = (".md", ".markdown")
_MOST_BYTES = kb_entries.MOST_CHARACTERS * 4 + 4


@dataclass
class Report:
    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)  # pinned, so they wait for the user
    skipped: list[dict[str, str]] = field(default_factory=list)

    def skip(self, path: str, why: object) -> None:
        reason = why.strerror if isinstance(why, OSError) else why
        self.skipped.append({"path": storable(path), "problem": str(reason)})


def read(file: BinaryIO) -> str:
    """Text as people save it. More than an entry can hold is not read."""
    if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise kb_entries.too_long()
    try:
        return files.decode(data)
    except files.NotText as error:
        raise RecallettaError(f"Cannot read that: {error}. Nothing was saved.") from None


def take(
    store: Store, redact: kb_entries.Redact, project: str | None, folder: Path, author: Author
) -> Report:
    """Make an entry of each Markdown file, or a new version where the entry differs from it."""
    report, seen = Report(), set()
    for file in _markdown(folder, report):
        name = file.relative_to(folder).with_suffix(kb.SUFFIX).as_posix()
        try:
            path = kb_entries.new_path(redact, name)
            if kb.fold(path) in seen:
                raise RecallettaError("Another file has the same path, but for its spelling.")
            with file.open("rb") as opened:
                text = read(opened)
            before = kb.at(store, project, path)
            entry, proposal, _ = changes.write(store, redact, project, path, text, author)
        except (RecallettaError, OSError) as error:
            report.skip(file.relative_to(folder).as_posix(), error)
        else:
            seen.add(kb.fold(path))
            if proposal:
                report.proposed.append(entry.path)
            else:
                (report.unchanged if entry == before else report.written).append(entry.path)
    return report


def _markdown(top: Path, report: Report) -> Iterator[Path]:
    """A link may lead to a private file that whoever wrote the folder could not read."""
    waiting, inside = [top], files.canonical(top)
    while waiting:
        folder = waiting.pop()
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            report.skip(folder.relative_to(top).as_posix(), error)
            continue
        for path in (folder / name for name in names):
            name = path.relative_to(top).as_posix()
            if path.name.startswith("."):
                report.skip(name, "It is hidden.")
            elif not files.is_within(files.canonical(path), inside):
                report.skip(name, "It is a link that leaves the folder.")
            elif os.path.isdir(path) and not os.path.islink(path):
                waiting.append(path)
            elif path.suffix.lower() in _SUFFIXES and os.path.isfile(path):
                yield path
            else:
                report.skip(name, "It is not a Markdown file.")


def give(store: Store, entries: list[Entry], folder: Path) -> Report:
    """Write each entry's file. One is replaced only if the entry's history holds its text."""
    report, inside = Report(), files.canonical(folder)
    for entry in entries:
        try:
            file = folder / paths.path(entry.path)
            if not files.is_within(files.canonical(file), inside):
                raise RecallettaError("A link there leaves the folder.")
            if (text := _held(file)) == entry.version.text:
                report.unchanged.append(entry.path)
                continue
            if text and all(text != version.text for version in kb.versions(store, entry)):
                raise RecallettaError("The file there has other text. Import or delete it first.")
            files.replace(file, f"{entry.version.text}\n".encode())
            report.written.append(entry.path)
        except (RecallettaError, OSError) as error:
            report.skip(entry.path, error)
    return report


def _held(file: Path) -> str:
    if not os.path.lexists(file):
        return ""
    if not os.path.isfile(file):
        raise RecallettaError("Something other than a file is there.")
    with file.open("rb") as opened:
        return kb_entries.tidy(read(opened))
