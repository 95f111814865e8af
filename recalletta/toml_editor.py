"""Changing one value in TOML text, and no other byte.

tomlkit is given one statement at a time. Given the whole file, it counts a comment as part of the
table above it, and so would remove the user's comment along with a table of ours.
"""

import re
import tomllib
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import Array

Keys = tuple[str | int, ...]

# A string, a comment, a bracket, `=`, a line break, or the end of the text.
_TOKEN = re.compile(
    r""""{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[][{}=\n]|\Z""",
    re.DOTALL,
)


class _Statement(NamedTuple):
    """A header, a `key = value`, or a line with neither, which has no keys."""

    text: str
    table: Keys
    keys: Keys

    @property
    def is_header(self) -> bool:
        return bool(self.keys) and self.keys == self.table


def put(text: str, keys: Keys, value: object) -> str:
    """Replace a value, or add it to a table that exists. A new table goes at the end."""
    statements = _split(text)
    lines = [statement.text for statement in statements]
    if (holder := _holder(statements, keys)) is not None:
        lines[holder] = _edit(statements[holder], keys, value)
        return "".join(lines)

    parent = keys[:-1]
    siblings = [
        number
        for number, s in enumerate(statements)
        if s.keys and _starts(s.keys, parent) and _starts(parent, s.table)
    ]
    if isinstance(value, dict) or (parent and not siblings):
        for key in reversed(keys):
            value = {key: value}
        assert isinstance(value, dict)
        at = len(lines)
        new = ("\n" if text else "") + tomlkit.dumps(value)
    else:
        at = siblings[-1] + 1 if siblings else _top(statements)
        name = keys[len(statements[siblings[-1]].table) :] if siblings else keys
        dotted = ".".join(tomlkit.key(str(key)).as_string() for key in name)
        new = f"{dotted} = {tomlkit.item(value).as_string()}\n"
    if at and not lines[at - 1].endswith("\n"):
        new = "\n" + new
    lines.insert(at, new.replace("\n", "\r\n") if "\r\n" in text else new)
    return "".join(lines)


def drop(text: str, keys: Keys) -> str:
    """Remove a value or a table. Lines of comment stay."""
    statements = _split(text)
    holder = _holder(statements, keys[:-1])
    lines: list[str] = []
    for number, statement in enumerate(statements):
        if number == holder:
            lines.append(_edit(statement, keys, None))
        elif not _starts(statement.keys, keys):
            lines.append(statement.text)
        elif statement.is_header and lines and not lines[-1].strip():
            lines.pop()
    return "".join(lines)


def _starts(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def _holder(statements: list[_Statement], keys: Keys) -> int | None:
    """The `key = value` that is this value, or has it inline."""
    found = (n for n, s in enumerate(statements) if s.keys and not s.is_header)
    return next((n for n in found if _starts(keys, statements[n].keys)), None)


def _edit(statement: _Statement, keys: Keys, value: object) -> str:
    """The statement with a value in it replaced, or for None removed."""
    document = tomlkit.parse(statement.text)
    table: Any = document
    *parents, last = keys[len(statement.table) :]
    for key in parents:
        table = table[key]
    if value is None:
        del table[last]
    elif not _edit_commented_list(table.get(last), value):
        table[last] = _inline(value)
    return document.as_string()


def _edit_commented_list(old: object, new: object) -> bool:
    """Change a list item by item, so that the comments inside it stay. False if it has none."""
    if not (isinstance(old, Array) and isinstance(new, list) and "#" in old.as_string()):
        return False
    for number in reversed(range(len(old))):
        if old[number] not in new:
            del old[number]
    old.extend(item for item in new if item not in old)
    return sorted(map(repr, old.unwrap())) == sorted(map(repr, new))


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(member) for key, member in value.items()})
    return table


def _top(statements: list[_Statement]) -> int:
    """Where the first top-level key goes: above the first table and the comment on that table."""
    at = next((n for n, s in enumerate(statements) if s.is_header), len(statements))
    while 0 < at < len(statements) and re.match(r"\s*#(?!:schema)", statements[at - 1].text):
        at -= 1
    return at


def _split(text: str) -> list[_Statement]:
    statements: list[_Statement] = []
    table: Keys = ()
    start = 0
    depth = 0  # of brackets, inside which a statement goes on over several lines
    key = ""
    for token in _TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        elif token[0] == "=" and not key:
            key = text[start : token.start()]
        elif token[0] in ("\n", "") and not depth and (line := text[start : token.end()]):
            if is_header := line.lstrip().startswith("["):
                table = _keys(line)
            keys: Keys = ()
            if key:
                keys = table + _keys(f"{key}= 0")
            elif is_header:
                keys = table
            statements.append(_Statement(line, table, keys))
            start = token.end()
            key = ""
    return statements


def _keys(line: str) -> Keys:
    keys: Keys = ()
    value = tomllib.loads(line)
    while isinstance(value, dict) and value:
        ((key, value),) = value.items()
        keys += (key,)
    return keys
