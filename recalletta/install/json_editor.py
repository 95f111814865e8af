"""Changes one value in JSON text, which may have comments and trailing commas, and no other byte."""

import json
import re
from typing import Any, NamedTuple, NoReturn

from recalletta.agents.settings import Keys

# An unterminated string or comment matches to the end, so that the rest is not searched repeatedly.
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_STRING_OR_COMMENT = re.compile(_STRING + r"|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(_STRING + r"|[\[{]\s*,|(,)(?=\s*[\]}])", re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_DECODER = json.JSONDecoder()


class _Child(NamedTuple):
    """One member of an object or item of a list, and its offsets in the text."""

    key: str | int
    start: int  # of its key, in an object
    value: int
    end: int


class _Container(NamedTuple):
    """An object or list: the offsets of its brackets, and its children."""

    open: int
    close: int
    children: list[_Child]

    def get_child(self, key: str | int) -> _Child | None:
        """Return the child with this key or index, or None. Raise ValueError if the key is there
        twice.
        """
        found = [child for child in self.children if child.key == key]
        if len(found) > 1:
            raise ValueError(f"it has the key {key!r} twice")
        return found[0] if found else None


def parse(text: str, comments: bool, trailing_commas: bool = False) -> Any:
    """Parse JSON text, allowing comments and trailing commas on request. Blank text is `{}`."""

    def refuse(word: str) -> NoReturn:
        """Raise ValueError for NaN and Infinity, which Python's parser would accept."""
        raise ValueError(f"{word} is not JSON")

    bare = _blank_comments(text) if comments else text
    bare = _blank_trailing_commas(bare) if trailing_commas else bare
    return json.loads(bare, parse_constant=refuse) if bare.strip() else {}


def put(text: str, keys: Keys, value: object) -> str:
    """Return the text with the value at `keys` replaced, or added last to its existing object or list."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _blank_comments(text).strip():
        text += (newline if text.strip() and not text.endswith("\n") else "") + "{}" + newline
    bare = _blank_comments(text)
    root, parent = _find_container(bare, ()), _find_container(bare, keys[:-1])
    is_flat = _is_flat(text, parent if parent.children else root)
    unit = (root.children and _get_indent(text, root.children[0].start)) or "  "

    def render(indent: str) -> str:
        """Return the value as JSON in the file's style, with later lines indented."""
        lines = json.dumps(value, ensure_ascii=False, indent=None if is_flat else unit)
        return lines.replace("\n", newline + indent)

    if old := parent.get_child(keys[-1]):
        indent = _get_indent(text, old.start)
        comments = _extract_comments(text[old.value : old.end], newline + indent)
        return text[: old.value] + comments + render(indent) + text[old.end :]

    label = json.dumps(keys[-1], ensure_ascii=False) + ": " if isinstance(keys[-1], str) else ""
    after = len(text[: parent.close].rstrip())  # past any comment that ends the container
    if not parent.children:
        if is_flat:
            return text[: parent.open + 1] + label + render("") + text[parent.open + 1 :]
        outer = _get_indent(text, parent.open)
        closing = "" if "\n" in text[after : parent.close] else newline + outer
        item = newline + outer + unit + label + render(outer + unit)
        return text[:after] + item + closing + text[after:]
    last = parent.children[-1]
    if (comma := bare.find(",", last.end, parent.close)) >= 0:  # the new last one gets its own
        indent = _get_indent(text, last.start)
        at, gap = (comma + 1, " ") if is_flat else (after, newline + indent)
        return f"{text[:at]}{gap}{label}{render(indent)},{text[at:]}"
    if is_flat:
        return f"{text[: last.end]}, {label}{render('')}{text[last.end :]}"
    indent = _get_indent(text, last.start)
    item = newline + indent + label + render(indent)
    return f"{text[: last.end]},{text[last.end : after]}{item}{text[after:]}"


def drop(text: str, keys: Keys) -> str:
    """Return the text without the value at `keys`. Comments in and around the value stay."""
    bare = _blank_comments(text)
    parent = _find_container(bare, keys[:-1])
    if not (child := parent.get_child(keys[-1])):
        return text
    head, tail = text[: child.start], text[child.end :]
    if (comma := bare.find(",", child.end, parent.close)) >= 0:
        tail = text[child.end : comma] + text[comma + 1 :]
    elif len(parent.children) > 1:
        comma = bare.index(",", parent.children[-2].end)
        head = text[:comma] + text[comma + 1 : child.start]
    line_break = ("\r\n" if "\r\n" in text else "\n") + _get_indent(text, child.start)
    tail = _extract_comments(text[child.start : child.end], line_break) + tail
    follows_comment = len(_blank_comments(head).rstrip()) < len(head.rstrip())
    if not follows_comment and head.rstrip()[-1] in "[{" and tail.lstrip()[0] in "]}":
        return head.rstrip() + tail.lstrip()
    if tail.lstrip(" \t")[0] in ("\r\n" if follows_comment else "\r\n]}"):
        return head.rstrip() + tail
    return head + tail.lstrip(" \t")


def _blank_comments(text: str) -> str:
    """Return the text with each comment replaced by spaces, so that all offsets stay the same."""
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(r"[^\r\n]", " ", m[1]) if m[1] else m[0], text)


def _blank_trailing_commas(bare: str) -> str:
    """Return comment-free text with each trailing comma replaced by a space."""
    return _STRING_OR_LAST_COMMA.sub(lambda found: " " if found[1] else found[0], bare)


def _extract_comments(text: str, line_break: str) -> str:
    """Return the comments in a piece of JSON text, each followed by `line_break`."""
    return "".join(found + line_break for found in _STRING_OR_COMMENT.findall(text) if found)


def _skip_match(pattern: re.Pattern[str], text: str, at: int) -> int:
    """Return the offset after a pattern's match at `at`, or `at` if it does not match there."""
    found = pattern.match(text, at)
    return found.end() if found else at


def _get_indent(text: str, at: int) -> str:
    """Return the leading whitespace of the line that holds the offset `at`."""
    start = text.rfind("\n", 0, at) + 1
    return text[start : _skip_match(_INDENT, text, start)]


def _is_flat(text: str, container: _Container) -> bool:
    """Return whether a container has children, and the first is on the line of its opening bracket."""
    children = container.children
    return bool(children) and "\n" not in text[container.open : children[0].start]


def _find_container(bare: str, keys: Keys) -> _Container:
    """Return the object or list at `keys` in comment-free text. Raise ValueError if it is missing."""
    bare = _blank_trailing_commas(bare)
    container = _scan_container(bare, _skip_match(_BETWEEN, bare, 0))
    for key in keys:
        if not (child := container.get_child(key)):
            raise ValueError(f"it has no {key!r}")
        container = _scan_container(bare, child.value)
    return container


def _scan_container(bare: str, opening: int) -> _Container:
    """Return the object or list whose bracket is at `opening`, with the offsets of its children."""
    children: list[_Child] = []
    at = _skip_match(_BETWEEN, bare, opening + 1)
    while bare[at] not in "]}":
        key, start = len(children), at
        if bare[opening] == "{":
            key, at = _DECODER.raw_decode(bare, at)
            at = _skip_match(_BETWEEN, bare, at)
        end = _DECODER.raw_decode(bare, at)[1]
        children.append(_Child(key, start, at, end))
        at = _skip_match(_BETWEEN, bare, end)
    return _Container(opening, at, children)
