"""Changing one value in JSON text, comments and trailing commas allowed, and no other byte."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from recalletta.agents.settings import Keys

# A string or comment that never ends takes the rest, which would else be searched over and over.
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_STRING_OR_COMMENT = re.compile(_STRING + r"|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|[\[{]\s*,|(,)(?=\s*[\]}])", re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_DECODER = json.JSONDecoder()


class _Child(NamedTuple):
    key: str | int
    start: int  # of its key, in an object
    value: int
    end: int


class _Container(NamedTuple):
    open: int
    close: int
    children: list[_Child]

    def child(self, key: str | int) -> _Child | None:
        found = [child for child in self.children if child.key == key]
        if len(found) > 1:
            raise ValueError(f"it has the key {key!r} twice")
        return found[0] if found else None


def load(text: str, comments: bool, trailing_commas: bool = False) -> Any:
    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not JSON")

    bare = _blanked(text) if comments else text
    bare = _untrailed(bare) if trailing_commas else bare
    return json.loads(bare, parse_constant=refuse) if bare.strip() else {}


def put(text: str, keys: Keys, value: object) -> str:
    """Replace a value, or add it as the last of its object or list, which must exist."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _blanked(text).strip():
        text += (newline if text.strip() and not text.endswith("\n") else "") + "{}" + newline
    bare = _blanked(text)
    root, parent = _container(bare, ()), _container(bare, keys[:-1])
    is_flat = _is_flat(text, parent if parent.children else root)
    unit = (root.children and _indent(text, root.children[0].start)) or "  "

    def render(indent: str) -> str:
        lines = json.dumps(value, ensure_ascii=False, indent=None if is_flat else unit)
        return lines.replace("\n", newline + indent)

    if old := parent.child(keys[-1]):
        indent = _indent(text, old.start)
        kept = _comments(text[old.value : old.end], newline + indent)
        return text[: old.value] + kept + render(indent) + text[old.end :]

    label = json.dumps(keys[-1], ensure_ascii=False) + ": " if isinstance(keys[-1], str) else ""
    after = len(text[: parent.close].rstrip())  # past any comment that ends the container
    if not parent.children:
        if is_flat:
            return text[: parent.open + 1] + label + render("") + text[parent.open + 1 :]
        outer = _indent(text, parent.open)
        closing = "" if "\n" in text[after : parent.close] else newline + outer
        item = newline + outer + unit + label + render(outer + unit)
        return text[:after] + item + closing + text[after:]
    last = parent.children[-1]
    if (comma := bare.find(",", last.end, parent.close)) >= 0:  # the new last one gets its own
        indent = _indent(text, last.start)
        at, gap = (comma + 1, " ") if is_flat else (after, newline + indent)
        return f"{text[:at]}{gap}{label}{render(indent)},{text[at:]}"
    if is_flat:
        return f"{text[: last.end]}, {label}{render('')}{text[last.end :]}"
    indent = _indent(text, last.start)
    item = newline + indent + label + render(indent)
    return f"{text[: last.end]},{text[last.end : after]}{item}{text[after:]}"


def drop(text: str, keys: Keys) -> str:
    """Remove a value. Comments in and around it stay."""
    bare = _blanked(text)
    parent = _container(bare, keys[:-1])
    if not (child := parent.child(keys[-1])):
        return text
    head, tail = text[: child.start], text[child.end :]
    if (comma := bare.find(",", child.end, parent.close)) >= 0:
        tail = text[child.end : comma] + text[comma + 1 :]
    elif len(parent.children) > 1:
        comma = bare.index(",", parent.children[-2].end)
        head = text[:comma] + text[comma + 1 : child.start]
    line_break = ("\r\n" if "\r\n" in text else "\n") + _indent(text, child.start)
    tail = _comments(text[child.start : child.end], line_break) + tail
    follows_comment = len(_blanked(head).rstrip()) < len(head.rstrip())
    if not follows_comment and head.rstrip()[-1] in "[{" and tail.lstrip()[0] in "]}":
        return head.rstrip() + tail.lstrip()
    if tail.lstrip(" \t")[0] in ("\r\n" if follows_comment else "\r\n]}"):
        return head.rstrip() + tail
    return head + tail.lstrip(" \t")


def _blanked(text: str) -> str:
    """Plain JSON in which everything is where it was."""
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(r"[^\r\n]", " ", m[1]) if m[1] else m[0], text)


def _untrailed(bare: str) -> str:
    return _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[1] else found[0], bare)


def _comments(text: str, line_break: str) -> str:
    return "".join(found + line_break for found in _STRING_OR_COMMENT.findall(text) if found)


def _end(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _indent(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    return text[start : _end(_INDENT, text, start)]


def _is_flat(text: str, container: _Container) -> bool:
    children = container.children
    return bool(children) and "\n" not in text[container.open : children[0].start]


def _container(bare: str, keys: Keys) -> _Container:
    bare = _untrailed(bare)
    container = _scan(bare, _end(_BETWEEN, bare, 0))
    for key in keys:
        if not (child := container.child(key)):
            raise ValueError(f"it has no {key!r}")
        container = _scan(bare, child.value)
    return container


def _scan(bare: str, opening: int) -> _Container:
    children: list[_Child] = []
    at = _end(_BETWEEN, bare, opening + 1)
    while bare[at] not in "]}":
        key, start = len(children), at
        if bare[opening] == "{":
            key, at = _DECODER.raw_decode(bare, at)
            at = _end(_BETWEEN, bare, at)
        end = _DECODER.raw_decode(bare, at)[1]
        children.append(_Child(key, start, at, end))
        at = _end(_BETWEEN, bare, end)
    return _Container(opening, at, children)
