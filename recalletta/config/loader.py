"""Loads the settings from the environment and the file, and refuses typos in privacy settings."""

import os
import re
from collections.abc import Mapping
from typing import Any

from recalletta.config.schema import SETTINGS, Config, convert, env_variable, is_list
from recalletta.config.toml_file import path, read_settings, unusable_error

_PRIVACY_SECTIONS = ("capture", "redact", "project", "llm", "privacy")
_MIN_SIMILARITY = 0.8  # difflib's ratio


def load(environment: Mapping[str, str] = os.environ) -> Config:
    """Read the settings from the environment and the file, with no cache.

    Raise `RecallettaError` if a value or the file cannot be understood: defaults could expose an
    excluded folder.
    """
    values: dict[str, Any] = {}
    for name, (raw, origin) in values_with_origins(environment).items():
        try:
            values[SETTINGS[name].name] = convert(name, raw)
        except ValueError as error:
            raise unusable_error(f"{origin}: {error}") from None
    return Config(**values)


def values_with_origins(
    environment: Mapping[str, str] = os.environ,
) -> dict[str, tuple[object, str]]:
    """Return the raw value of each setting that is set, with the file or variable that sets it.

    The environment overrides the file, except for lists. Raise `RecallettaError` if the file cannot
    be read, or has an unknown key that may be a misspelt privacy setting.
    """
    written = read_settings()
    for name in written.keys() - SETTINGS.keys():
        _refuse_privacy_typo(name)
    found = {name: (raw, str(path())) for name, raw in written.items() if name in SETTINGS}
    for name in SETTINGS:
        if not is_list(name) and (raw := environment.get(env_variable(name))):
            found[name] = raw, env_variable(name)
    return found


def unknown_keys() -> list[str]:
    """Return the names in `config.toml` that are not settings."""
    return [name for name in read_settings() if name not in SETTINGS]


def _refuse_privacy_typo(name: str) -> None:
    """Raise if an unknown key may have been meant to keep something private.

    That is any key in a privacy section or a misspelling of one, and a privacy setting's own
    name, or a misspelling of it, in any section.
    """
    import difflib  # slow to load, and only needed for a mistake

    privacy_settings = [known for known in SETTINGS if known.partition(".")[0] in _PRIVACY_SECTIONS]
    by_last_part = {known.partition(".")[2]: known for known in privacy_settings}
    words = {*re.split(r"[._]", name), name.rpartition(".")[2], name.partition(".")[2]}
    close = [
        by_last_part[match]
        for word in sorted(words)
        for match in difflib.get_close_matches(word, by_last_part, 1, _MIN_SIMILARITY)
    ]
    section = name.partition(".")[0]
    if close or difflib.get_close_matches(section, _PRIVACY_SECTIONS, 1, _MIN_SIMILARITY):
        meant = close or difflib.get_close_matches(name, privacy_settings, 1)
        hint = f" Did you mean {meant[0]}?" if meant else ""
        raise unusable_error(
            f"{path()} has {name}, which is no setting but may concern privacy.{hint}"
        )
