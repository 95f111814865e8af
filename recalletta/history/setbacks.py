"""Finds the changes to files that were refused, reverted or corrected, in a run of messages.

A setback counts only if the user said why, and if the change was not made after all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from recalletta.history import key_sentences, objections, restores
from recalletta.history.edits import MIN_DISTINCTIVE_LENGTH, Edit
from recalletta.history.key_sentences import find_terms
from recalletta.store.message_positions import Positioned
from recalletta.store.setbacks import Kind, Setback
from recalletta.text import one_line, plural

REACH = 160  # messages, to each side of a setback, that can bear on it
_MAX_FILES = 4  # an objection to a turn that changed more is about the work, not about a file
_MOST = 0.6  # of a change's lines
_SOME = 0.2
_MAX_LINE_LENGTH = 110
_TELLING_LENGTH = 40
_WORD_START = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_PATH = re.compile(r"[\w./-]*\w")
# A patch's markers, and the arguments that an editing tool takes beside the text.
_NO_CONTENT = re.compile(r"\*\*\*|@@|(?:replace_?all|instruction|\w+_replacements):", re.I)
_PATCH_SECTION = re.compile(r"^(?=\*\*\* (?:Add|Update|Delete) File: )", re.MULTILINE)


@dataclass(frozen=True)
class _Change:
    """What one call does to one file."""

    position: int
    path: str
    edit: Edit


class _Line(NamedTuple):
    """A line that an edit adds or removes."""

    edit: Edit
    squeezed: str
    is_added: bool

    def is_repeated_by(self, other: Edit) -> bool:
        """Return whether another edit does the same to this line."""
        return other.adds(self.squeezed) if self.is_added else other.removes(self.squeezed)

    def is_reversed_by(self, other: Edit) -> bool:
        """Return whether another edit does the opposite to this line."""
        if not self.is_added:
            return other.adds(self.squeezed)
        return other.removes(self.squeezed) or (other.is_whole and not other.adds(self.squeezed))


@dataclass
class _Turn:
    """A request, and the steps that followed it."""

    request: Positioned | None  # None if it lies before the messages that were read
    changes: list[_Change] = field(default_factory=list)  # that were made
    refused: list[_Change] = field(default_factory=list)  # by its last call
    restored: list[tuple[Positioned, list[str]]] = field(default_factory=list)  # calls, with paths
    replies: list[Positioned] = field(default_factory=list)

    @property
    def is_undone(self) -> bool:
        """Return whether the user rewound this turn."""
        return bool(self.request and self.request.message.undone)


def find_between(steps: list[Positioned], first: int, last: int) -> list[Setback]:
    """Return the setbacks between two positions. `steps` must reach `REACH` beyond both."""
    turns = _split_turns(steps)
    made = [change for turn in turns if not turn.is_undone for change in turn.changes]
    found: list[Setback] = []
    for number, turn in enumerate(turns):
        if not turn.is_undone:
            found += _find_by_user(turns[:number], turn, made)
    return [setback for setback in found if first <= setback.position <= last]


def _split_turns(steps: list[Positioned]) -> list[_Turn]:
    """Group messages into turns, leaving out the calls that failed or were interrupted."""
    unsuccessful = {m.call: m.stopped for _, m in steps if m.type == "output"}
    turns = [_Turn(None)]
    for step in steps:
        message, turn = step.message, turns[-1]
        if message.type in ("prompt", "task"):
            turns.append(_Turn(step))
        elif message.type == "reply":
            turn.replies.append(step)
        elif message.type != "call":
            continue
        elif message.id not in unsuccessful:
            turn.refused = []
            turn.changes += _list_changes(step)
            if not message.edits and (paths := restores.list_restored(message)):
                turn.restored.append((step, paths))
        elif unsuccessful[message.id] == "refused" and not turn.refused:
            turn.refused = _list_changes(step)  # the user saw the first of several
    return turns


def _list_changes(step: Positioned) -> list[_Change]:
    """Return a call's change to each file that it edits. A patch is split by file."""
    position, call = step
    changes = []
    for path in call.files if call.edits else ():
        sections = _PATCH_SECTION.split(call.text) if len(call.files) > 1 else []
        own = [
            part for part in sections if part.partition("\n")[0].endswith((f"/{path}", f" {path}"))
        ]
        text = "\n" + "".join(own) if own else call.text
        changes.append(_Change(position, path, Edit(replace(call, text=text))))
    return changes


def _find_by_user(earlier: list[_Turn], turn: _Turn, made: list[_Change]) -> Iterator[Setback]:
    """Yield the setbacks that a turn's prompt explains: of a refused call, or of earlier turns."""
    if not (turn.request and turn.request.message.type == "prompt"):
        return
    position, prompt = turn.request
    if not any(t.changes or t.refused or t.is_undone for t in earlier[-2:]):
        return
    if not objections.may_be_reason(prompt.text):
        return
    kind, candidates = _list_candidates(earlier, key_sentences.shorten(prompt.text))
    if not (candidates and (reason := objections.read_reason(prompt.text))):  # the slower test
        return
    by_path: dict[str, list[_Change]] = {}
    for change in candidates:
        if change.position >= position - REACH:
            by_path.setdefault(change.path, []).append(change)
    named = [path for path in by_path if names_file(reason, path)]
    takes_back = objections.asks_to_take_back(reason)
    if len(by_path) > _MAX_FILES and not (named or takes_back):
        return
    for path in named or by_path:
        changes, later = by_path[path], _list_later(made, path, position)
        is_restored = kind == "corrected" and _is_restored(turn, path, position)
        if kind != "corrected" or is_restored:
            lost = _list_not_redone(changes, later)
        else:
            answers = [change for change in later if change in turn.changes]
            lost = _list_taken_back(changes, answers, reason)
            if named and not lost:
                lost = _list_lines(changes)
        # A call that deletes or moves a file has no lines to compare.
        if lost or (kind != "corrected" and not (later or _list_lines(changes))):
            yield Setback(
                path=path,
                kind="reverted" if is_restored or (kind == "corrected" and takes_back) else kind,
                start=changes[0].position,
                position=position,
                at=prompt.at,
                tried=_describe(lost, reason),
                said=reason,
                is_lasting=objections.is_lasting(reason),
            )


def _list_candidates(earlier: list[_Turn], reason: str) -> tuple[Kind, list[_Change]]:
    """Return the changes that a prompt after these turns may be about, and what became of them."""
    previous, is_objection = earlier[-1], objections.is_objection(reason)
    if previous.refused:
        # If the agent went on to close its turn, the prompt may well be the next task.
        is_closed = (
            previous.replies and previous.replies[-1].position > previous.refused[0].position
        )
        return "refused", [] if is_closed and not is_objection else previous.refused
    if previous.is_undone:
        rewound = [*takewhile(lambda turn: turn.is_undone, reversed(earlier))]
        return "undone", [change for turn in reversed(rewound) for change in turn.changes]
    if not is_objection:
        return "corrected", []
    if not previous.changes and len(earlier) > 1 and objections.asks_to_take_back(reason):
        return "corrected", earlier[-2].changes  # a question came between
    return "corrected", previous.changes


def _list_later(made: list[_Change], path: str, position: int) -> list[_Change]:
    """Return the changes to a file that soon follow a position."""
    return [c for c in made if c.path == path and 0 < c.position - position <= REACH]


def names_file(text: str, path: str) -> bool:
    """Return whether a text mentions a file, by its name or by the end of its path."""
    return any(_is_same_file(word.removeprefix("./"), path) for word in _PATH.findall(text))


def _is_same_file(typed: str, path: str) -> bool:
    """Return whether a path in a command, which may begin at any folder, can be this file."""
    return f"/{path}".endswith(f"/{typed}") or (
        typed.startswith("/") and typed.endswith(f"/{path}")
    )


def _is_restored(turn: _Turn, path: str, position: int) -> bool:
    """Return whether a turn that began at a position had git restore a file."""
    return any(
        typed == restores.EVERYTHING or _is_same_file(typed, path)
        for call, paths in turn.restored
        if call.position <= position + REACH
        for typed in paths
    )


def _list_lines(changes: list[_Change]) -> list[_Line]:
    """Return the lines that changes add, or if there are none, those that they remove.

    Short lines count only if there are no others.
    """
    edits = [change.edit for change in changes]
    added = [_Line(e, line, True) for e in edits for line in e.added_lines]
    added = [line for line in added if not _NO_CONTENT.match(line.squeezed)]
    removed = [_Line(e, line, False) for e in edits for line in e.removed_lines]
    for lines in (added, removed):
        if long := [line for line in lines if len(line.squeezed) >= MIN_DISTINCTIVE_LENGTH]:
            return long
    return added or removed


def _list_not_redone(changes: list[_Change], later: list[_Change]) -> list[_Line]:
    """Return the lines of changes that no later change makes again, or none if nearly all are."""
    lines = _list_lines(changes)
    lost = [line for line in lines if not any(line.is_repeated_by(c.edit) for c in later)]
    return lost if len(lost) >= _SOME * len(lines) else []


def _list_taken_back(changes: list[_Change], answers: list[_Change], reason: str) -> list[_Line]:
    """Return the lines that the answering changes take back, of each change that loses most of its
    lines or some that the reason speaks of.
    """
    lost, terms = [], _find_code_terms(reason)
    for change in changes:
        lines = _list_lines([change])
        gone = [line for line in lines if any(line.is_reversed_by(c.edit) for c in answers)]
        gone = [line for line in gone if not any(line.is_repeated_by(c.edit) for c in answers)]
        texts = change.edit.spell({line.squeezed for line in gone})
        is_meant = any(len(terms & _find_code_terms(text)) > 1 for text in texts)
        if is_meant or len(gone) >= _MOST * len(lines):
            lost += gone
    return lost


def _find_code_terms(text: str) -> frozenset[str]:
    """Return the terms of a text, with each name in code taken apart into its words."""
    return find_terms(_WORD_START.sub(" ", text))


def _describe(lines: list[_Line], reason: str) -> str:
    """Return what a change did, by the line that best shows it, or "" if it has no lines.

    That is the line that shares most words with the reason; then code before a comment, and a line
    of some length before a scrap.
    """
    if not lines:
        return ""
    terms = _find_code_terms(reason)
    texts = [
        text
        for edit in dict.fromkeys(line.edit for line in lines)
        for text in edit.spell({line.squeezed for line in lines if line.edit is edit})
    ]
    best = max(
        texts,
        key=lambda text: (
            len(terms & _find_code_terms(text)),
            not text.startswith(("//", "#", "/*", "*", "--")),
            min(len(text), _TELLING_LENGTH),
        ),
        default="",
    )
    more = f" and {plural(len(lines) - 1, 'more line')}" if len(lines) > 1 else ""
    verb = "adding" if lines[0].is_added else "removing"
    return f"{verb} `{one_line(best, _MAX_LINE_LENGTH)}`{more}"


def read_added_line(tried: str) -> str:
    """Return the added line, or its beginning, that a setback's `tried` quotes, or ""."""
    verb, _, rest = tried.partition(" `")
    return rest.rpartition("`")[0].removesuffix("…") if verb == "adding" else ""
