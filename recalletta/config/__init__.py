"""Settings: `RECALLETTA_<NAME>` in the environment, then `config.toml`, then the default."""

from recalletta.config.loader import load, unknown_keys, values_with_origins
from recalletta.config.schema import (
    SETTINGS,
    Config,
    Value,
    env_variable,
    is_false,
    is_list,
    resolve_name,
)
from recalletta.config.toml_file import parse_toml, path
from recalletta.config.writer import save, update, validate, value_in_file

__all__ = [
    "SETTINGS",
    "Config",
    "Value",
    "env_variable",
    "is_false",
    "is_list",
    "load",
    "parse_toml",
    "path",
    "resolve_name",
    "save",
    "unknown_keys",
    "update",
    "validate",
    "value_in_file",
    "values_with_origins",
]
