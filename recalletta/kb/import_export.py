"""Importing a folder of Markdown files as entries, and exporting entries to one."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from recalletta import files
from recalletta.errors import RecallettaError
from recalletta.kb import changes, entries, paths
from recalletta.store import kb
from recalletta.store.database import Store
from recalletta.store.kb import Author, EntryRow
from recalletta.text import to_storable

_SUFFIXES = (".md", ".markdown")
_MAX_BYTES = entries.MAX_CHARACTERS * 4 + 4


@dataclass
class TransferReport:
    """The paths that an import or export wrote, left unchanged, proposed or skipped."""

    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)  # pinned, so they wait for the user
    skipped: list[dict[str, str]] = field(default_factory=list)

    def skip(self, path: str, why: object) -> None:
        """Record that a path was skipped, and why."""
        reason = why.strerror if isinstance(why, OSError) else why
        self.skipped.append({"path": to_storable(path), "problem": str(reason)})


def read_text(file: BinaryIO) -> str:
    """Read and decode a file. Raise if it is not text, or is larger than an entry can be."""
    if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise entries.too_long_error()
    try:
        return files.decode(data)
    except files.NotText as error:
        raise RecallettaError(f"Cannot read that: {error}. Nothing was saved.") from None


def import_folder(
    store: Store, redact: entries.Redact, project: str | None, folder: Path, author: Author
) -> TransferReport:
    """Save each Markdown file below a folder as an entry, or as a new version if it differs.

    The text is redacted, and an agent's change to a pinned entry becomes a proposal. A file that
    cannot be imported is reported as skipped. A `project` of None means global entries.
    """
    report = TransferReport()
    seen = set()
    for file in _find_markdown_files(folder, report):
        name = file.relative_to(folder).with_suffix(kb.SUFFIX).as_posix()
        try:
            path = entries.validate_path(redact, name)
            if kb.fold_path(path) in seen:
                raise RecallettaError("Another file has the same path, but for its spelling.")
            with file.open("rb") as opened:
                text = read_text(opened)
            before = kb.get_by_path(store, project, path)
            entry, proposal, _ = changes.write_or_propose(
                store, redact, project, path, text, author
            )
        except (RecallettaError, OSError) as error:
            report.skip(file.relative_to(folder).as_posix(), error)
        else:
            seen.add(kb.fold_path(path))
            if proposal:
                report.proposed.append(entry.path)
            elif entry == before:
                report.unchanged.append(entry.path)
            else:
                report.written.append(entry.path)
    return report


def _find_markdown_files(top: Path, report: TransferReport) -> Iterator[Path]:
    """Yield the Markdown files below a folder, and record everything else as skipped.

    Links that leave the folder are skipped: they may lead to a private file that the folder's
    author could not read.
    """
    unvisited = [top]
    inside = files.canonical(top)
    while unvisited:
        folder = unvisited.pop()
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
                unvisited.append(path)
            elif path.suffix.lower() in _SUFFIXES and os.path.isfile(path):
                yield path
            else:
                report.skip(name, "It is not a Markdown file.")


def export_folder(store: Store, exported: list[EntryRow], folder: Path) -> TransferReport:
    """Write each entry as a file below a folder, and report what was written, unchanged or skipped.

    An existing file is replaced only if it is empty or holds an old version. An entry that cannot
    be written is skipped.
    """
    report = TransferReport()
    inside = files.canonical(folder)
    for entry in exported:
        try:
            file = folder / paths.normalize(entry.path)
            if not files.is_within(files.canonical(file), inside):
                raise RecallettaError("A link there leaves the folder.")
            if (text := _read_existing(file)) == entry.version.text:
                report.unchanged.append(entry.path)
                continue
            if text and all(text != version.text for version in kb.list_versions(store, entry)):
                raise RecallettaError("The file there has other text. Import or delete it first.")
            files.write_atomically(file, f"{entry.version.text}\n".encode())
            report.written.append(entry.path)
        except (RecallettaError, OSError) as error:
            report.skip(entry.path, error)
    return report


def _read_existing(file: Path) -> str:
    """Return the normalized text of a file that an export would replace, or "" if there is none."""
    if not os.path.lexists(file):
        return ""
    if not os.path.isfile(file):
        raise RecallettaError("Something other than a file is there.")
    with file.open("rb") as opened:
        return entries.normalize_text(read_text(opened))
