"""Reads a JSON or TOML settings file, and edits it safely in memory. Nothing here writes to disk."""

import os
import stat
from pathlib import Path
from typing import Any, TypeVar

from recalletta import config, files, toml_editor
from recalletta.agents.settings import Keys, Syntax
from recalletta.errors import RecallettaError
from recalletta.install import json_editor

T = TypeVar("T")

_MAX_FILE_BYTES = 64 * 2**20
_KINDS: dict[type, str] = {dict: "a table of keys", list: "a list"}


class UnusableFile(RecallettaError):
    """Raised for a settings file that we leave alone, because it cannot be read or edited safely."""

    def __init__(self, path: Path, why: object, fix: str = "mend that file") -> None:
        """Build the message "PATH was left alone: WHY.", with `fix` as the advice to the user."""
        super().__init__(f"{path} was left alone: {why}.", fix=fix)


def read(path: Path) -> bytes | None:
    """Return a file's bytes, or None if it is missing. Raise `UnusableFile` if it cannot be read."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnusableFile(path, "it is not a regular file")
        if status.st_size > _MAX_FILE_BYTES:
            raise UnusableFile(path, f"it is larger than {_MAX_FILE_BYTES // 2**20} MiB")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UnusableFile(path, f"it cannot be read ({error.strerror})") from None


def require_writable(path: Path) -> None:
    """Raise `UnusableFile` if a file or its folder is read-only.

    Our atomic rename would replace a read-only file, which its owner did not want changed.
    """
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in target.parents if parent.exists())
    for part in (target, folder):
        if part.exists() and not (part.stat().st_mode & 0o222 and os.access(part, os.W_OK)):
            raise UnusableFile(
                path, f"{'it' if part == target else part} is read-only", "make it writable"
            )


class Draft:
    """The text of a settings file, edited in memory.

    Every edit is parsed again, and must have changed the one value and nothing else.
    """

    def __init__(self, path: Path, syntax: Syntax, content: bytes | None) -> None:
        """Decode and parse a file's `content`, noting its encoding. None, a missing file, is an
        empty table.

        Raise `UnusableFile` if it is not valid in its syntax, or is not a table.
        """
        self.path, self.syntax = path, syntax
        self._bom, self._codec = files.bom_and_codec(content or b"")
        try:
            self.text = files.decode(content or b"")
            self.data = self._parse(self.text)
        except (ValueError, RecursionError) as error:
            language = syntax[:4].upper()
            raise UnusableFile(path, f"it is not valid {language} ({error})") from None
        self.get_container((), dict)

    def to_bytes(self) -> bytes:
        """Return the text as bytes, in the file's original encoding."""
        return self._bom + self.text.encode(self._codec)

    def get(self, keys: Keys) -> Any:
        """Return the value at `keys`, or None if it is missing or lies below something of another shape."""
        value = self.data
        for key in keys:
            if isinstance(value, list) and isinstance(key, int) and key < len(value):
                value = value[key]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return value

    def get_container(self, keys: Keys, kind: type[T]) -> T:
        """Return the table or list at `keys`, empty if missing. Raise `UnusableFile` if it is
        another type.
        """
        if keys:
            self.get_container(keys[:-1], dict if isinstance(keys[-1], str) else list)
        value = self.get(keys)
        if value is None and keys:
            return kind()
        if not isinstance(value, kind):
            name = ".".join(map(str, keys)) or "it"
            raise UnusableFile(self.path, f"{name} is not {_KINDS[kind]}")
        return value

    def put(self, keys: Keys, value: object) -> None:
        """Set a value in the draft, creating the tables and lists above it. A list's length as the
        key appends.

        Raise `UnusableFile` if the file is read-only, or cannot be edited safely.
        """
        if self.get(keys) == value:
            return
        self.get_container(keys[:-1], dict if isinstance(keys[-1], str) else list)
        while self.get(keys[:-1]) is None:
            keys, value = keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value]
        self._edit_and_verify(keys, value)

    def drop(self, keys: Keys) -> None:
        """Remove the value at `keys` from the draft, if there is one. Raise `UnusableFile` if that
        is unsafe.
        """
        if self.get(keys) is not None:
            self._edit_and_verify(keys, None)

    def _edit_and_verify(self, keys: Keys, value: object) -> None:
        """Set one value in the draft's text and data, or for None remove it.

        Raise `UnusableFile`, changing nothing, if the file is read-only or any other value would
        change.
        """
        require_writable(self.path)
        editor = toml_editor if self.syntax == "toml" else json_editor
        try:
            text = (
                editor.drop(self.text, keys)
                if value is None
                else editor.put(self.text, keys, value)
            )
            text.encode()
            data = self._parse(text)
            if _without_empty_tables(data) != _without_empty_tables(
                _copy_with_value(self.data, keys, value)
            ):
                raise ValueError("other settings would change")
        except (ValueError, RecursionError) as error:
            name = ".".join(map(str, keys))
            raise UnusableFile(self.path, f"{name} cannot be edited safely ({error})") from None
        self.text, self.data = text, data

    def _parse(self, text: str) -> Any:
        """Parse a text in this file's syntax."""
        if self.syntax == "toml":
            return config.parse_toml(text, parse_float=str)  # nan is not equal to itself
        return json_editor.parse(text, self.syntax != "json", self.syntax == "jsonc-commas")


def _copy_with_value(data: Any, keys: Keys, value: object) -> Any:
    """Return a copy of the data with the value at `keys` set, or for None removed."""
    key, copy = keys[0], data.copy()
    if len(keys) > 1:
        copy[key] = _copy_with_value(data[key], keys[1:], value)
    elif value is None:
        del copy[key]
    elif key == len(copy):
        copy.append(value)
    else:
        copy[key] = value
    return copy


def _without_empty_tables(data: Any) -> Any:
    """Return the data without empty tables: in TOML, one with no header vanishes with its last member."""
    if not isinstance(data, dict):
        return data
    members = ((key, _without_empty_tables(value)) for key, value in data.items())
    return {key: value for key, value in members if value != {}}
