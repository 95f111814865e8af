"""Changes one value in TOML text, and no other byte.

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
        """Return whether the statement is a `[table]` header."""
        return bool(self.keys) and self.keys == self.table


def put(text: str, keys: Keys, value: object) -> str:
    """Return the text with the value at `keys` replaced or added. A new table goes at the end."""
    statements = _split_statements(text)
    lines = [statement.text for statement in statements]
    if (holder := _find_assignment(statements, keys)) is not None:
        lines[holder] = _edit_statement(statements[holder], keys, value)
        return "".join(lines)

    parent = keys[:-1]
    siblings = [
        number
        for number, s in enumerate(statements)
        if s.keys and _has_prefix(s.keys, parent) and _has_prefix(parent, s.table)
    ]
    if isinstance(value, dict) or (parent and not siblings):
        for key in reversed(keys):
            value = {key: value}
        assert isinstance(value, dict)
        at = len(lines)
        new = ("\n" if text else "") + tomlkit.dumps(value)
    else:
        at = siblings[-1] + 1 if siblings else _top_level_insert_index(statements)
        name = keys[len(statements[siblings[-1]].table) :] if siblings else keys
        dotted = ".".join(tomlkit.key(str(key)).as_string() for key in name)
        new = f"{dotted} = {tomlkit.item(value).as_string()}\n"
    if at and not lines[at - 1].endswith("\n"):
        new = "\n" + new
    lines.insert(at, new.replace("\n", "\r\n") if "\r\n" in text else new)
    return "".join(lines)


def drop(text: str, keys: Keys) -> str:
    """Return the text without the value or table at `keys`. Comment lines stay."""
    statements = _split_statements(text)
    holder = _find_assignment(statements, keys[:-1])
    lines: list[str] = []
    for number, statement in enumerate(statements):
        if number == holder:
            lines.append(_edit_statement(statement, keys, None))
        elif not _has_prefix(statement.keys, keys):
            lines.append(statement.text)
        elif statement.is_header and lines and not lines[-1].strip():
            lines.pop()
    return "".join(lines)


def _has_prefix(keys: Keys, prefix: Keys) -> bool:
    """Return whether a path of keys begins with another."""
    return keys[: len(prefix)] == prefix


def _find_assignment(statements: list[_Statement], keys: Keys) -> int | None:
    """Return the index of the `key = value` statement that sets or contains `keys`, or None."""
    found = (n for n, s in enumerate(statements) if s.keys and not s.is_header)
    return next((n for n in found if _has_prefix(keys, statements[n].keys)), None)


def _edit_statement(statement: _Statement, keys: Keys, value: object) -> str:
    """Return a statement's text with the value at `keys` replaced, or removed if `value` is None."""
    document = tomlkit.parse(statement.text)
    table: Any = document
    *parents, last = keys[len(statement.table) :]
    for key in parents:
        table = table[key]
    if value is None:
        del table[last]
    elif not _edit_commented_list(table.get(last), value):
        table[last] = _to_inline_table(value)
    return document.as_string()


def _edit_commented_list(old: object, new: object) -> bool:
    """Edit the TOML list `old` in place to hold the items of `new`, keeping its comments.

    Return whether that worked. On False, as for any value that is not a list with comments, the
    caller must replace the whole value.
    """
    if not (isinstance(old, Array) and isinstance(new, list) and "#" in old.as_string()):
        return False
    for number in reversed(range(len(old))):
        if old[number] not in new:
            del old[number]
    old.extend(item for item in new if item not in old)
    return sorted(map(repr, old.unwrap())) == sorted(map(repr, new))


def _to_inline_table(value: object) -> object:
    """Convert a dict, and the dicts inside it, to inline tables. Return any other value as it is."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _to_inline_table(member) for key, member in value.items()})
    return table


def _top_level_insert_index(statements: list[_Statement]) -> int:
    """Return the index at which to insert a top-level key: above the first table and its comment."""
    at = next((n for n, s in enumerate(statements) if s.is_header), len(statements))
    while 0 < at < len(statements) and re.match(r"\s*#(?!:schema)", statements[at - 1].text):
        at -= 1
    return at


def _split_statements(text: str) -> list[_Statement]:
    """Split TOML text into statements, whose texts join up to the original."""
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
                table = _parse_keys(line)
            keys: Keys = ()
            if key:
                keys = table + _parse_keys(f"{key}= 0")
            elif is_header:
                keys = table
            statements.append(_Statement(line, table, keys))
            start = token.end()
            key = ""
    return statements


def _parse_keys(line: str) -> Keys:
    """Return the path of keys in a header or an assignment: `("a", "b")` for `[a.b]`."""
    keys: Keys = ()
    value = tomllib.loads(line)
    while isinstance(value, dict) and value:
        ((key, value),) = value.items()
        keys += (key,)
    return keys
