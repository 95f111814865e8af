"""Pending edits to several settings files, which can be shown as diffs before they are written."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

from recalletta import files
from recalletta.agents.settings import ListSetting, OwnFile, Setting, SettingPath, TableSetting
from recalletta.install import manifest, settings_file
from recalletta.install.settings_file import Draft, UnusableFile

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_AFTER_KEY = re.compile(r"\s*[:=]")


class FileChange(NamedTuple):
    """A file's content before and after our edits. None means that the file does not exist."""

    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        """Return "create", "remove" or "change"."""
        if self.before is None:
            return "create"
        return "remove" if self.after is None else "change"

    def diff(self) -> str:
        """Return a unified diff in which the string values that stay the same are hidden.

        Those may be passwords of other servers, which no redaction pattern is sure to know.
        """
        old, new = (files.decode(content or b"").splitlines() for content in self[1:])
        was, now = (os.devnull if content is None else str(self.path) for content in self[1:])
        lines = list(difflib.unified_diff(old, new, was, now, n=0, lineterm=""))
        head, body = lines[:2], lines[2:]
        removed, added = (
            {text for line in body if line[0] == sign for text in _STRING.findall(line)}
            for sign in "-+"
        )
        staying = removed & added

        def hide(found: re.Match[str]) -> str:
            """Return a placeholder for a string value that the edit leaves unchanged."""
            is_key = _AFTER_KEY.match(found.string, found.end())
            return '"..."' if found[0] in staying and not is_key else found[0]

        return "\n".join([*head, *(_STRING.sub(hide, line) for line in body)])


class Edits:
    """Collects edits to files in memory. Only `write` and `clean_up` touch the disk.

    Files are keyed by their real paths, since profiles often share one through a link.
    """

    def __init__(self) -> None:
        """Load the manifest of earlier set-ups, and begin with no pending edits."""
        self.manifest = manifest.load()
        self._on_disk: dict[str, tuple[Path, bytes | None]] = {}
        self._drafts: dict[str, Draft] = {}
        self._whole_files: dict[str, bytes | None] = {}

    def open(self, place: SettingPath) -> Draft:
        """Return the cached, editable draft of a settings file, which is empty if the file is
        missing.

        Raise `UnusableFile` if it cannot be read or parsed.
        """
        real = self._load_file(place.path)
        if real not in self._drafts:
            self._drafts[real] = Draft(place.path, place.syntax, self._on_disk[real][1])
        return self._drafts[real]

    def read(self, place: SettingPath) -> Any:
        """Return a value as the pending edits leave it, or None if it is missing or its file unusable."""
        try:
            return self.open(place).get(place.keys)
        except UnusableFile:
            return None

    def read_whole_file(self, path: Path) -> bytes | None:
        """Return the pending content of a file that is written whole, or None if it will not exist."""
        real = self._load_file(path)
        return self._whole_files.get(real, self._on_disk[real][1])

    def has(self, setting: Setting) -> bool:
        """Return whether a setting is in place, counting the pending edits."""
        match setting:
            case TableSetting(place, members):
                return all(self.read(place.at(key)) == value for key, value in members.items())
            case ListSetting(place, items):
                listed = self.read(place)
                return isinstance(listed, list) and all(item in listed for item in items)
            case OwnFile(path, text):
                try:
                    return self.read_whole_file(path) == text.encode()
                except UnusableFile:
                    return False

    def add(self, setting: Setting) -> None:
        """Plan the edits that put a setting in place."""
        match setting:
            case TableSetting(place, members):
                file = self.open(place)
                if not file.get_container(place.keys, dict) and file.get(place.keys) is None:
                    file.put(place.keys, members)
                for key, value in members.items():
                    file.put((*place.keys, key), value)
            case ListSetting(place, items):
                file = self.open(place)
                for item in items:
                    if item not in (listed := file.get_container(place.keys, list)):
                        file.put((*place.keys, len(listed)), item)
            case OwnFile(path, text):
                self._set_whole_file(path, text.encode())

    def remove(self, setting: Setting) -> None:
        """Plan the edits that remove a setting: the whole table, the list's items, or the file."""
        match setting:
            case TableSetting(place, _):
                self.remove_value(place)
            case ListSetting(place, items):
                listed = self.open(place).get(place.keys)
                for index in reversed(range(len(listed) if isinstance(listed, list) else 0)):
                    if listed[index] in items:
                        self.remove_value(place.at(index))
            case OwnFile(path, _):
                self._set_whole_file(path, None)

    def remove_value(self, place: SettingPath) -> None:
        """Plan to remove a value, and the tables and lists that were there only to hold it."""
        file, keys = self.open(place), place.keys
        if file.get(keys) is None:
            return
        file.drop(keys)
        original = self.read_original(place)
        while (keys := keys[:-1]) and not file.get(keys):
            if original and original.get(keys) in ({}, []):
                break
            file.drop(keys)

    def read_original(self, place: SettingPath) -> Draft | None:
        """Return a file as it was before our first edit, or None if there is no usable record of that."""
        real = os.path.realpath(place.path)
        with suppress(UnusableFile):
            if edited := self.manifest.files.get(real):
                content = (
                    settings_file.read(manifest.backup_path(real, "first"))
                    if edited.existed
                    else b""
                )
                return None if content is None else Draft(place.path, place.syntax, content)
        return None

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Undo all edits that were planned inside this block if it raises `UnusableFile`."""
        drafts = {real: copy(file) for real, file in self._drafts.items()}
        own = dict(self._whole_files)
        try:
            yield
        except UnusableFile:
            self._drafts, self._whole_files = drafts, own
            raise

    def list_changes(self) -> list[FileChange]:
        """Return a change for each file whose content the pending edits would alter."""
        wanted = {real: self._final_content(real) for real in self._drafts} | self._whole_files
        found = (FileChange(*self._on_disk[real], after) for real, after in wanted.items())
        return [change for change in found if change.before != change.after]

    def write(self, change: FileChange) -> None:
        """Back up a file, record the edit in the manifest, and then write or delete the file.

        That order loses nothing in a crash. Raise `UnusableFile` if writing fails, or another
        program has changed the file meanwhile.
        """
        real = os.path.realpath(change.path)
        first = manifest.backup_path(real, "first")
        edited = self.manifest.files.get(real)
        try:
            if change.before is not None:
                files.write_atomically(manifest.backup_path(real, "last"), change.before)
                if not edited:
                    files.write_atomically(first, change.before)
            is_ours = not edited or edited.digest == manifest.hash_content(change.before)
            existed = edited.existed if edited else change.before is not None
            written = manifest.hash_content(change.after) if is_ours else None
            self.manifest.files[real] = manifest.EditedFile(existed, written)
            self.manifest.folders += (str(p) for p in Path(real).parents if not p.exists())
            self.manifest.save()
            if settings_file.read(change.path) != change.before:
                raise UnusableFile(
                    change.path, "another program was writing to it", "wait a moment"
                )
            if change.after is None:
                os.unlink(real)
            else:
                files.write_atomically(change.path, change.after)
        except OSError as error:
            why, fix = f"writing failed ({error.strerror})", "check permissions and free space"
            raise UnusableFile(change.path, why, fix) from None

    def clean_up(self, in_use: Iterable[Path]) -> None:
        """Remove the empty folders that we created, forget the files that no set-up needs, and save
        the manifest.

        A file that these edits opened, and that is not `in_use`, loses its record and its first
        backup.
        """
        for folder in sorted(self.manifest.folders, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        self.manifest.folders = [
            f for f in dict.fromkeys(self.manifest.folders) if os.path.isdir(f)
        ]
        for real in self._on_disk.keys() - set(map(os.path.realpath, in_use)):
            if self.manifest.files.pop(real, None):
                manifest.backup_path(real, "first").unlink(missing_ok=True)
        self.manifest.save()

    def _load_file(self, path: Path) -> str:
        """Read a file's content into the cache, if it is not there yet, and return its real path."""
        real = os.path.realpath(path)
        if real not in self._on_disk:
            self._on_disk[real] = path, settings_file.read(path)
        return real

    def _set_whole_file(self, path: Path, content: bytes | None) -> None:
        """Plan to replace a whole file, or with None to delete it. Raise if the file is read-only."""
        real = self._load_file(path)
        if content != self._on_disk[real][1]:
            settings_file.require_writable(path)
        self._whole_files[real] = content

    def _final_content(self, real_path: str) -> bytes | None:
        """Return the content to write for the edited file at this real path, or None if it should
        not exist.

        Once all our edits are undone, that is the original's exact bytes, unless someone else has
        edited it, or None if we created the file.
        """
        file, before = self._drafts[real_path], self._on_disk[real_path][1]
        if file.to_bytes() == (before or b""):
            return before
        original = self.read_original(SettingPath(file.path, file.syntax))
        if original and original.data == file.data:  # all of ours is gone
            edited = self.manifest.files[real_path]
            is_untouched = edited.digest == manifest.hash_content(before)
            if not edited.existed and not file.text.strip("{} \t\r\n"):
                return None
            if is_untouched:
                return original.to_bytes()
        return file.to_bytes()
