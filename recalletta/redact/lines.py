"""Reads lines as tools print them: after line numbers, grep prefixes or diff marks, or in JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from recalletta.redact.detector import LOOKAHEAD, LazyPattern

# A line break, real or escaped up to four times over, as in JSON inside JSON.
NEWLINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
# What a tool puts before a line: a number (`12:`, `12→`), or grep's `path:12:`.
_PREFIX = (
    r"(?: {0,8}(?:L?\d+(?:\t|\\+t|\xe2\x86\x92| ?\||[:-])|\d+ [ +-])"
    r"|[\w./-]+[:-]\d+[:-]|[\w./-]+\.(?:ya?ml|json|tf|md)[:-])?"
)
# Indentation, with the marks of diffs, quotations, comments and lists.
_INDENT = r"(?:[ \t+>#-]|\\+t)*"
MARGIN = _PREFIX + _INDENT
# Nothing but spaces or a comment until the end of the line.
LINE_END = LazyPattern(r"[ \t]*(?:$|[\r\n#]|\\+[nr])")
# One line. Group 1 is its indentation, and group 2 its text.
_LINE = LazyPattern(rf"{_PREFIX}{_PREFIX}({_INDENT})((?>[^\r\n\\]++|\\++[^nr\r\n]|\\++(?![nr]))*+)")
_BREAK = LazyPattern(r"\r*\n|(?:\\++r)?\\++n|\r|\\++r")


class Line(NamedTuple):
    """A line without its margin. `marks` is the indentation, with diff marks and list dashes."""

    start: int
    text: bytes
    marks: bytes

    @property
    def end(self) -> int:
        """Return the offset just after the line's text."""
        return self.start + len(self.text)


def line_start(data: bytes, position: int) -> int:
    """Return where the line that holds `position` starts, looking back a limited way."""
    first = max(0, position - LOOKAHEAD)
    real = data.rfind(b"\n", first, position)
    escaped = data.rfind(b"\\n", first, position)
    return max(first, real + 1, escaped + 2 if escaped >= 0 else 0)


def lines_from(data: bytes, position: int, limit: int) -> Iterator[Line]:
    """Yield the line that holds `position`, and those after it, up to the offset `limit`."""
    position = line_start(data, position)
    while True:
        line = _LINE.match(data, position, limit)
        yield Line(line.start(2), line[2].rstrip(), line[1])
        if not (newline := _BREAK.match(data, line.end(), limit)):
            return
        position = newline.end()


def nested_lines(data: bytes, position: int, limit: int) -> Iterator[Line]:
    """Yield the lines that are indented under the one that holds `position`, but no blank one."""
    lines = lines_from(data, position, limit)
    parent = next(lines)
    for line in lines:
        if line.text:
            if len(line.marks) <= len(parent.marks):
                return
            yield line
