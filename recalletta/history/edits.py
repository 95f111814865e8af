"""Reading from a tool call's text which lines it put into a file, and which it took out."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from recalletta.model import Message

TELLING = 8  # characters, squeezed; a shorter line such as `else:` could be anyone's
_FRAGMENTS = 4  # an edit of up to so many lines may have replaced parts of lines

_ARGUMENT = re.compile(r"(?:(old)|(new))_?(?:[sS]tr(?:ing)?|[tT]ext|[sS]ource): |(content): ")
_HUNK = ("@@", "*** Add File", "*** Update File")
_IN_PLACE = re.compile(
    r"\btee\b|\b(?:sed|perl)\b[^|\n]{0,200}\s-(?:[a-zA-Z]*i|-in-place)"
    r"|\.write|\bgit apply\b|\bpatch\s+[-<]"
)
_SED_REPLACEMENT = re.compile(r"\bs([/|#@])(?>\\.|(?!\1).){0,300}+\1((?>\\.|(?!\1).){1,300}+)\1")
_UNSEEN = str.maketrans("", "", " \t\r\f\v\ufeff\"'\\")


def squeezed(line: str) -> str:
    """A line without what a formatter or a shell's quoting would change."""
    return line.translate(_UNSEEN)


@dataclass(frozen=True)
class _Lines:
    added: set[str]
    removed: set[str]
    is_whole: bool


class Edit:
    """A call that may change files: an editing tool's, or a shell command."""

    def __init__(self, call: Message) -> None:
        self.call = call

    def concerns(self, names: set[str]) -> bool:
        """A command's folder is not known, so there the last part of a name must do."""
        if self.call.edits:
            return not names.isdisjoint(self.call.files)
        text = self.call.text
        last_parts = {name.rpartition("/")[2] for name in names}
        return any(part in text and _writes_to(text, part) for part in last_parts)

    @property
    def is_whole(self) -> bool:
        """Whether it gives the file's whole text, so that its lines need not be new."""
        return self._lines.is_whole

    @property
    def telling(self) -> list[str]:
        """The squeezed lines by which an editing tool's work can be known in the file."""
        lines = self._lines.added if self.call.edits else ()
        return [line for line in lines if len(line) >= TELLING]

    def adds(self, line: str) -> bool:
        """`line` is squeezed."""
        if line in self._lines.added:
            return True
        if not self.call.edits and len(line) >= TELLING and line in self._command:
            return True
        return any(fragment in line for fragment in self._fragments)

    def removes(self, line: str) -> bool:
        return line in self._lines.removed

    def alter(self, lines: list[str]) -> list[str]:
        """What these lines become, if the edit puts one piece of text in the place of another."""
        if not len(self._lines.removed) == len(self._lines.added) == 1:
            return []
        (old,), (new,) = self._lines.removed, self._lines.added
        return [line.replace(old, new) for line in lines if old in line]

    @cached_property
    def _command(self) -> str:
        return squeezed(self.call.text)

    @cached_property
    def _fragments(self) -> list[str]:
        if not self.call.edits:
            parts = {squeezed(found[2]) for found in _SED_REPLACEMENT.finditer(self.call.text)}
        elif self._lines.removed and len(self._lines.added) <= _FRAGMENTS:
            parts = self._lines.added
        else:
            parts = set()
        return [part for part in parts if len(part) >= TELLING]

    @cached_property
    def _lines(self) -> _Lines:
        """Tools name old and new text in arguments, or give a diff, or just the new text."""
        old: Counter[str] = Counter()
        new: Counter[str] = Counter()
        side, form = new, "text"
        for line in self.call.text.split("\n")[1:]:
            if form in ("text", "pair") and (label := _ARGUMENT.match(line)):
                side, line = old if label[1] else new, line[label.end() :]
                form = "whole" if label[3] and form == "text" else "pair"
            elif form == "text" and line.startswith(_HUNK):
                form = "diff"
            if form != "diff" or line[:1] not in "+- ":
                side[squeezed(line)] += 1
            elif line[:1] in ("+", "-"):
                (new if line[0] == "+" else old)[squeezed(line[1:])] += 1
        is_whole = form == "whole" or (form == "text" and "<<" in self.call.text[:300])
        is_whole &= self.call.edits or ">>" not in self.call.text[:300]
        return _Lines({*(new - old)} - {""}, {*(old - new)} - {""}, is_whole)


def _writes_to(command: str, name: str) -> bool:
    """Whether the name follows a redirection, or is anywhere in a command that edits in place."""
    before = "" if _IN_PLACE.search(command) else r">\s*[^\s<>|;&]{0,300}"
    return bool(re.search(rf"{before}(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", command))
