"""Printing and asking: data goes to stdout, all else to stderr, and styles only to a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, repeat
from typing import TYPE_CHECKING, TextIO

from recalletta import times
from recalletta.errors import RecallettaError, UsageError
from recalletta.text import to_printable

if TYPE_CHECKING:
    from rich.console import Console

Piece = str | tuple[str, str]  # text, or text and its style

_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@lru_cache(maxsize=2)
def _get_console(stream: TextIO) -> "Console":
    """Return the rich console for a stream. rich is loaded on first use, since it is slow to
    import.
    """
    from rich.console import Console

    return Console(file=stream, highlight=False, soft_wrap=True)


def _write_line(stream: TextIO, pieces: Sequence[Piece]) -> None:
    """Print pieces as one line, without control characters, and styled only on a terminal."""
    styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    styled = [(to_printable(text), style) for text, style in styled]
    if stream.isatty() and any(style for _, style in styled):
        from rich.text import Text

        _get_console(stream).print(Text.assemble(*styled))
    else:
        print("".join(text for text, _ in styled), file=stream)


def print_line(*pieces: Piece) -> None:
    """Print a line of the command's output to stdout."""
    _write_line(sys.stdout, pieces)


def print_stderr(*pieces: Piece) -> None:
    """Print a remark, a warning or an error to stderr."""
    _write_line(sys.stderr, pieces)


def _encode_json(value: object) -> str:
    """Return indented JSON in which characters that are unsafe for a terminal are escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_json(value: object) -> None:
    """Print a value to stdout as indented JSON."""
    print(_encode_json(value))


def print_json_streaming(value: dict[str, object], name: str, items: Iterable[object]) -> None:
    """Print `value` as JSON with a last member `name`, whose items are printed one at a time.

    The list therefore need not fit in memory.
    """
    head, _, tail = _encode_json(value | {name: []}).rpartition("]")
    print(head, end="")
    for number, item in enumerate(items):
        separator = "," if number else ""
        print(separator + f"\n{_encode_json(item)}".replace("\n", "\n    "), end="")
    print(f"\n  ]{tail}")


def print_result(json_wanted: bool, value: object, *lines: str) -> None:
    """Print `value` as JSON if that is wanted, and otherwise the lines of text."""
    if json_wanted:
        print_json(value)
    else:
        for line in lines:
            print_line(line)


def print_table(rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
    """Print rows to stdout in aligned columns, with a style for each of the first columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *leading, last in rows:
        cells = [
            *(cell.ljust(width + 2) for cell, width in zip(leading, widths, strict=False)),
            last,
        ]
        print_line(*zip(cells, chain(styles, repeat("")), strict=False))


def format_owned(owner: str | None, label: str) -> str:
    """Return a label with its owner, as in "ann's codex", or the label alone if there is no owner."""
    return f"{owner}'s {label}" if owner else label


def format_ago(moment: str | None) -> str:
    """Return how long ago an ISO time was, in words, or "never" for None."""
    return times.format_ago(times.from_iso(moment) or 0) if moment else "never"


def is_interactive() -> bool:
    """Return whether the user can be asked: both stdin and stderr are terminals."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def has_terminal() -> bool:
    """Return whether any standard stream is a terminal, as stderr is within a typed pipeline."""
    return any(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def ask(question: str) -> str:
    """Print a question to stderr and return the typed answer. Raise at the end of input."""
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):  # Ctrl-D is not Enter, which may mean yes
        raise RecallettaError("There was no answer. Nothing was changed.")
    return answer.strip()


def ask_yes_or_no(question: str) -> bool:
    """Ask a yes-or-no question, and return whether the answer is yes. Enter means no."""
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def confirm(question: str, yes: bool) -> None:
    """Ask a yes-or-no question unless `yes` is set. Raise if the user declines or cannot be asked."""
    if yes:
        return
    if not is_interactive():
        raise UsageError("There is no terminal to ask on. Nothing was changed.", fix="add --yes")
    if not ask_yes_or_no(question):
        raise RecallettaError("Nothing was changed.")


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar on a terminal, and yield a function that takes the done and total counts."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import Progress

    with Progress(console=_get_console(sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
