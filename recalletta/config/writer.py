"""Validates a setting and saves it to `config.toml`, under a lock."""

from collections.abc import Callable

from recalletta import files, paths
from recalletta.config.schema import SETTINGS, Config, Value, convert
from recalletta.config.toml_file import edited_bytes, path, read_settings
from recalletta.errors import RecallettaError, UsageError
from recalletta.locks import Lock
from recalletta.text import to_storable

_LOCK_SECONDS = 30


def save(name: str, raw: object) -> Value:
    """Validate one setting, write it to `config.toml` under a lock, and return the converted value.

    Other settings and all comments stay. Raise `UsageError` for an invalid value.
    """
    return update(name, lambda _: raw)


def update(name: str, change: Callable[[Value | None], object]) -> Value:
    """Set a setting in the file to `change(present value)`, and return the new value.

    The present value is the file's or the default, or None if it is invalid. A lock covers the
    reading and the writing. Raise `UsageError` if the new value is invalid, and `RecallettaError`
    if the lock stays busy for 30 seconds.
    """
    path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Lock(paths.prepare_data_path("config.lock")) as lock:
        if not lock.acquire(_LOCK_SECONDS):
            raise RecallettaError(
                f"Another program is changing {path()}. Nothing was changed.", fix="try again"
            )
        value = validate(name, change(value_in_file(name)))
        files.write_atomically(
            path(), edited_bytes(name, list(value) if isinstance(value, tuple) else value)
        )
    return value


def validate(name: str, raw: object) -> Value:
    """Return a value that is about to be saved in its setting's type, or raise `UsageError`."""
    items = raw if isinstance(raw, list | tuple) else [raw]
    if any(str(item) != to_storable(str(item)) for item in items):
        raise UsageError(f"{name} can hold only UTF-8 text. Nothing was changed.")
    try:
        return convert(name, raw)
    except ValueError as error:
        raise UsageError(f"{error} Nothing was changed.") from None


def value_in_file(name: str) -> Value | None:
    """Return a setting's value in the file or its default, or None if the value is invalid."""
    try:
        return convert(name, read_settings().get(name, getattr(Config(), SETTINGS[name].name)))
    except ValueError:
        return None
