"""Settings: `RECALLETTA_<NAME>` in the environment, then `config.toml`, then the default."""

from recalletta.config.loader import load, origins, unknown_keys
from recalletta.config.schema import SETTINGS, Config, Value, find, is_false, is_list, variable
from recalletta.config.toml_file import parse_toml, path
from recalletta.config.writer import checked, in_file, save, update

__all__ = [
    "SETTINGS",
    "Config",
    "Value",
    "checked",
    "find",
    "in_file",
    "is_false",
    "is_list",
    "load",
    "origins",
    "parse_toml",
    "path",
    "save",
    "unknown_keys",
    "update",
    "variable",
]
