"""Printing: data on stdout, everything else on stderr, and styles only on a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TextIO

from recalletta import times
from recalletta.errors import RecallettaError, UsageError
from recalletta.text import printable

if TYPE_CHECKING:
    from rich.console import Console

Piece = str | tuple[str, str]  # text, or text and its style

_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@cache
def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, highlight=False, soft_wrap=True)


def _write(stream: TextIO, pieces: Sequence[Piece]) -> None:
    styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    styled = [(printable(text), style) for text, style in styled]
    if stream.isatty() and any(style for _, style in styled):
        from rich.text import Text

        _console(stream).print(Text.assemble(*styled))
    else:
        print("".join(text for text, _ in styled), file=stream)


def say(*pieces: Piece) -> None:
    _write(sys.stdout, pieces)


def note(*pieces: Piece) -> None:
    _write(sys.stderr, pieces)


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def as_json(value: object) -> None:
    print(_json(value))


def as_json_ending_with(value: dict[str, object], name: str, items: Iterable[object]) -> None:
    """An object whose last member is a list that need not fit in memory."""
    head, _, tail = _json(value | {name: []}).rpartition("]")
    print(head, end="")
    for number, item in enumerate(items):
        print("," * bool(number) + f"\n{_json(item)}".replace("\n", "\n    "), end="")
    print(f"\n  ]{tail}")


def result(json_wanted: bool, value: object, *lines: str) -> None:
    """Print a value for programs, or its description for people."""
    if json_wanted:
        as_json(value)
    else:
        for line in lines:
            say(line)


def table(rows: Sequence[Sequence[str]], styles: Sequence[str] = ()) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *leading, last in rows:
        cells = [
            *(cell.ljust(width + 2) for cell, width in zip(leading, widths, strict=False)),
            last,
        ]
        say(*zip(cells, [*styles, *[""] * len(cells)], strict=False))


def of(owner: str | None, what: str) -> str:
    """`what`, with its owner if that is a teammate."""
    return f"{owner}'s {what}" if owner else what


def ago(moment: str | None) -> str:
    """For a time as our JSON has it."""
    return times.ago(times.from_iso(moment) or 0) if moment else "never"


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def has_terminal() -> bool:
    """Whether any standard stream is a terminal, as one is in the middle of a typed pipeline."""
    return any(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):  # Ctrl-D is not Enter, which may mean yes
        raise RecallettaError("There was no answer. Nothing was changed.")
    return answer.strip()


def agrees(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees, now or with `--yes`."""
    if yes:
        return
    if not is_interactive():
        raise UsageError("There is no terminal to ask on. Nothing was changed.", fix="add --yes")
    if not agrees(question):
        raise RecallettaError("Nothing was changed.")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. Call what it yields with how much is done, and of how much."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.progress import Progress

    with Progress(console=_console(sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
