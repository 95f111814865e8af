"""Detects secrets in tables: Markdown, CSV, and what database clients and other programs print."""

from collections.abc import Iterator

from recalletta.redact.detector import (
    LOOKAHEAD,
    AfterNameDetector,
    Detector,
    LazyPattern,
    Match,
    SecretSpan,
)
from recalletta.redact.lines import NEWLINE, Line, lines_from
from recalletta.redact.names import NAME, label_for_name
from recalletta.redact.values import is_random, looks_like_secret

# `|`, or a box-drawing character like it.
_BAR = r"(?:\||\xe2\x94[\x82\x83])"
_SEPARATORS = [LazyPattern(source) for source in (_BAR, r"\t|\\+t", ",", "  +")]
_TABLE_ROW = LazyPattern(rf"^{_BAR}| {_BAR} ")  # and not the alternatives of a regex
_HEADING = LazyPattern(r"[A-Za-z_ ()/#.-]{0,40}")
# A cell that names a secret: `Password`, `Admin API key`.
_NAMED = LazyPattern(rf"(?:[\w./-]+ ){{0,3}}[\w./-]*{NAME}")
# The line under a header: `|---|---|`.
_RULER = LazyPattern(r"[-+=:| \x80-\xff]*")
_MAX_COLUMNS = 40
_PADDING = b" *`\"'\\"

_Cell = tuple[int, bytes]  # where it starts, and its text


def _split_cells(line: Line, separator: LazyPattern) -> list[_Cell]:
    """Split a line into (offset, text) cells, without their padding, quotes and Markdown."""
    cells = []
    start = 0
    edges = [edge.span() for edge in separator.finditer(line.text)]
    for end, following in [*edges, (len(line.text), 0)]:
        text = line.text[start:end].lstrip(_PADDING)
        cells.append((line.start + end - len(text), text.rstrip(_PADDING)))
        start = following
    return cells


def _is_secret_name(text: bytes) -> bool:
    """Return whether a cell's text names a secret, as "Password" or "Admin API key" does."""
    return len(text) < 60 and bool(_NAMED.fullmatch(text))


def _secret_columns(cells: list[_Cell]) -> dict[int, bytes]:
    """Return the cells of a header row that name a secret, by negative column index.

    Columns count from the right, since a line number may precede a row. The result is empty for a
    row that is not a header.
    """
    if not all(_HEADING.fullmatch(text) for _, text in cells[1:]):
        return {}
    return {
        index - len(cells): text for index, (_, text) in enumerate(cells) if _is_secret_name(text)
    }


def _find_in_row(cells: list[_Cell]) -> Iterator[SecretSpan]:
    """Yield the secrets to the right of a cell that names one.

    Beyond the very next cell, they must look random.
    """
    name = b""
    column = 0
    for index, (start, text) in enumerate(cells):
        if name and looks_like_secret(name, text) and (index == column + 1 or is_random(text, 12)):
            yield start, start + len(text), label_for_name(name)
        elif _is_secret_name(text):
            name = text
            column = index


def _find_in_table(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the secrets in the matched table row and, if it is a header, in the columns below it."""
    first = next(lines_from(data, match.start() + 1, match.start() + LOOKAHEAD))
    separator = next((each for each in _SEPARATORS if each.search(first.text)), None)
    if not separator or len(separator.findall(first.text)) > _MAX_COLUMNS:
        return
    header = _split_cells(first, separator)
    if _TABLE_ROW.search(first.text):
        yield from _find_in_row(header)
    if first.end >= match.start() + LOOKAHEAD or not (columns := _secret_columns(header)):
        return
    rows = lines_from(data, match.start() + 1, len(data))
    next(rows)
    for row in rows:
        if _RULER.fullmatch(row.text) and (row.text or b"--" in row.marks):
            continue
        cells = _split_cells(row, separator)
        is_row = len(cells) > 1 or data.endswith(b"|", 0, row.start - len(row.marks))
        if not is_row or not -min(columns) <= len(cells) <= len(header) or _secret_columns(cells):
            return
        for column, name in columns.items():
            start, text = cells[column]
            if looks_like_secret(name, text):
                yield start, start + len(text), label_for_name(name)


# Each finds a secret's name in a cell.
DETECTORS = [
    # | Password | next cell
    AfterNameDetector(rf"[*`]* *{_BAR}[^|]", _find_in_table),
    # | Password, in the last column
    Detector(rf"{_BAR} (?:\w+[ _])?{NAME} *{NEWLINE}", _find_in_table),
    # user,password,role in CSV, or with tabs
    Detector(rf"""[,\t]"?(?:[A-Za-z]+[ _])?{NAME}"?(?:[,\t]"?\w|{NEWLINE})""", _find_in_table),
    # USER  PASSWORD  ROLE, aligned with spaces
    Detector(
        rf"  (?:[A-Z]+[ _])?(?:PASSWORD|Password|TOKEN|SECRET|KEY)(?:  | *{NEWLINE})",
        _find_in_table,
    ),
]
