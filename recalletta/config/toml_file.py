"""Reads `config.toml`, and edits one value in its text."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from recalletta import files, paths
from recalletta.config.schema import normalise_name
from recalletta.errors import RecallettaError

_MAX_BYTES = 2**20
_MAX_KEY_PARTS = 100  # tomllib's time and memory grow with the square of it
# One part of a dotted key, with its dot: `.name`, `."name"` or `.'name'`.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""


def path() -> Path:
    """Return the path of `config.toml`, which need not exist."""
    return Path(paths.config_dir(), "config.toml")


def parse_toml(text: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """Parse TOML, with a limit on a dotted key's parts. Raise ValueError or RecursionError."""
    import tomllib  # slow to load, and without a file nothing is parsed

    if re.search(f"(?:{_KEY_PART}){{{_MAX_KEY_PARTS}}}", text):
        raise ValueError(f"a dotted key is over the limit of {_MAX_KEY_PARTS} parts")
    return tomllib.loads(text, parse_float=parse_float)


def read_settings() -> dict[str, object]:
    """Return every raw value in `config.toml` by its standard name, known setting or not.

    A missing file has none. Raise `RecallettaError` if the file cannot be read or parsed.
    """
    found: dict[str, object] = {}
    try:
        with path().open("rb") as file:
            if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                raise ValueError(f"it is over the limit of {_MAX_BYTES // 2**20} MiB")
        for keys, raw in _flatten(parse_toml(files.decode(data))):
            if (name := _setting_name(keys)) in found:
                raise ValueError(f"it sets {name} twice, in two spellings")
            found[name] = raw
    except FileNotFoundError:
        pass
    except (OSError, ValueError, RecursionError) as error:
        raise unusable_error(f"Cannot read {path()}: {error}.") from None
    return found


def edited_bytes(name: str, value: object) -> bytes:
    """Return the bytes of `config.toml` with one value replaced or added. Nothing is written.

    The file's encoding and comments, and the form in which the user wrote the key, are preserved.
    Raise `RecallettaError` if the file uses a part of the name for something else.
    """
    import tomli_w

    from recalletta import toml_editor

    *section, key = name.split(".")
    if not path().exists():
        return tomli_w.dumps({section[0]: {key: value}} if section else {key: value}).encode()
    data = path().read_bytes()
    mark, codec = files.bom_and_codec(data)
    text = files.decode(data)
    document = parse_toml(text)
    section = [written for written in document if [written.lower()] == section][:1] or section
    keys = next((k for k, _ in _flatten(document) if _setting_name(k) == name), (*section, key))
    try:
        edited = toml_editor.put(text, keys, value)
        parse_toml(edited)
    except (ValueError, TypeError, AttributeError):
        raise RecallettaError(
            f"{path()} uses a part of the name {name} for something else. Nothing was changed.",
            fix="correct the file",
        ) from None
    return mark + edited.encode(codec)


def unusable_error(cause: str) -> RecallettaError:
    """Return the error for settings that cannot be used, which says that capture has stopped."""
    return RecallettaError(
        f"{cause} Nothing is captured until this is mended; stored sessions are safe.",
        fix=f"correct it (the settings file is {path()})",
    )


def _flatten(table: dict[str, Any], *parent_keys: str) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yield (path of keys, value) for every value in nested TOML tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, *parent_keys, key)
        else:
            yield (*parent_keys, key), value


def _setting_name(keys: tuple[str, ...]) -> str:
    """Return the standard setting name for a path of TOML keys."""
    return normalise_name(".".join(keys))
