"""Reads from a tool call's text which lines it added to a file, and which it removed.

Lines are compared "squeezed": without spaces, quotes and backslashes.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from recalletta.model import Message

# In characters, after `squeeze`. A shorter line such as `else:` could be anyone's.
MIN_DISTINCTIVE_LENGTH = 8
_MAX_FRAGMENT_LINES = 4  # an edit of up to so many lines may have replaced parts of lines

_ARGUMENT = re.compile(r"(?:(old)|(new))_?(?:[sS]tr(?:ing)?|[tT]ext|[sS]ource): |(content): ")
_HUNK = ("@@", "*** Add File", "*** Update File")
_IN_PLACE = re.compile(
    r"\btee\b|\b(?:sed|perl)\b[^|\n]{0,200}\s-(?:[a-zA-Z]*i|-in-place)"
    r"|\.write|\bgit apply\b|\bpatch\s+[-<]"
)
_SED_REPLACEMENT = re.compile(r"\bs([/|#@])(?>\\.|(?!\1).){0,300}+\1((?>\\.|(?!\1).){1,300}+)\1")
_IGNORED_CHARACTERS = str.maketrans("", "", " \t\r\f\v\ufeff\"'\\")


def squeeze(line: str) -> str:
    """Return a line without spaces, quotes and backslashes, which formatters and shells change."""
    return line.translate(_IGNORED_CHARACTERS)


@dataclass(frozen=True)
class _ChangedLines:
    """The squeezed lines that a call adds and removes, and whether it writes the whole file."""

    added: set[str]
    removed: set[str]
    is_whole: bool


class Edit:
    """A tool call that may change files: an editing tool's, or a shell command."""

    def __init__(self, call: Message) -> None:
        self.call = call

    def touches(self, names: set[str]) -> bool:
        """Return whether the call changes a file that has one of these paths.

        A shell command's folder is not known, so for a command only the file's name is compared.
        """
        if self.call.edits:
            return not names.isdisjoint(self.call.files)
        text = self.call.text
        last_parts = {name.rpartition("/")[2] for name in names}
        return any(part in text and _writes_to(text, part) for part in last_parts)

    @property
    def is_whole(self) -> bool:
        """Return whether the call writes the file's whole text, so that its lines need not be new."""
        return self._lines.is_whole

    @property
    def distinctive_lines(self) -> list[str]:
        """Return the added lines that are long enough to identify, after `squeeze`. A shell command
        has none.
        """
        lines = self._lines.added if self.call.edits else ()
        return [line for line in lines if len(line) >= MIN_DISTINCTIVE_LENGTH]

    @property
    def added_lines(self) -> set[str]:
        """Return the lines that the call adds, after `squeeze`."""
        return self._lines.added

    @property
    def removed_lines(self) -> set[str]:
        """Return the lines that the call removes, after `squeeze`."""
        return self._lines.removed

    def adds(self, line: str) -> bool:
        """Return whether the call writes this line, or a distinctive part of it. The line must come
        from `squeeze`.
        """
        if line in self._lines.added:
            return True
        if (
            not self.call.edits
            and len(line) >= MIN_DISTINCTIVE_LENGTH
            and line in self._squeezed_text
        ):
            return True
        return any(fragment in line for fragment in self._fragments)

    def removes(self, line: str) -> bool:
        """Return whether the call removes this line, which must come from `squeeze`."""
        return line in self._lines.removed

    def spell(self, lines: set[str]) -> list[str]:
        """Return these squeezed lines as the call has them, in its order and without indentation."""
        written: dict[str, str] = {}
        for raw in self.call.text.split("\n")[1:]:
            label = _ARGUMENT.match(raw)
            for text in (raw[label.end() :] if label else raw, raw[1:] if raw[:1] in "+-" else ""):
                if (squeezed := squeeze(text)) in lines:
                    written.setdefault(squeezed, text.strip())
        return [*written.values()]

    def apply_replacement(self, lines: list[str]) -> list[str]:
        """Return the lines that the edit's one replacement of text would change, as they would be
        afterwards.

        If the edit is anything other than one replacement, return no lines.
        """
        if not len(self._lines.removed) == len(self._lines.added) == 1:
            return []
        (old,) = self._lines.removed
        (new,) = self._lines.added
        return [line.replace(old, new) for line in lines if old in line]

    @cached_property
    def _squeezed_text(self) -> str:
        """Return the call's whole text without spaces, quotes and backslashes."""
        return squeeze(self.call.text)

    @cached_property
    def _fragments(self) -> list[str]:
        """Return the new texts that may be only part of a line: of a small edit, or of `sed s///`."""
        if not self.call.edits:
            parts = {squeeze(found[2]) for found in _SED_REPLACEMENT.finditer(self.call.text)}
        elif self._lines.removed and len(self._lines.added) <= _MAX_FRAGMENT_LINES:
            parts = self._lines.added
        else:
            parts = set()
        return [part for part in parts if len(part) >= MIN_DISTINCTIVE_LENGTH]

    @cached_property
    def _lines(self) -> _ChangedLines:
        """Parse the lines that the call adds and removes.

        Tools give the old and new text as arguments, or a diff, or only the new text.
        """
        old: Counter[str] = Counter()
        new: Counter[str] = Counter()
        side = new
        form = "text"
        for line in self.call.text.split("\n")[1:]:
            if form in ("text", "pair") and (label := _ARGUMENT.match(line)):
                side = old if label[1] else new
                line = line[label.end() :]
                form = "whole" if label[3] and form == "text" else "pair"
            elif form == "text" and line.startswith(_HUNK):
                form = "diff"
            if form != "diff" or line[:1] not in "+- ":
                side[squeeze(line)] += 1
            elif line.startswith("+"):
                new[squeeze(line[1:])] += 1
            elif line.startswith("-"):
                old[squeeze(line[1:])] += 1
        is_whole = form == "whole" or (form == "text" and "<<" in self.call.text[:300])
        is_whole &= self.call.edits or ">>" not in self.call.text[:300]
        return _ChangedLines({*(new - old)} - {""}, {*(old - new)} - {""}, is_whole)


def _writes_to(command: str, name: str) -> bool:
    """Return whether a shell command redirects into a file, or names it while editing in place."""
    before = "" if _IN_PLACE.search(command) else r">\s*[^\s<>|;&]{0,300}"
    return bool(re.search(rf"{before}(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", command))
