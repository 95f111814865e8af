"""Splits a command line into the steps that matter to a failure, so that two lines can be compared."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from recalletta import shell
from recalletta.history.error_lines import split_words

_MAX_COMMAND_LENGTH = 4000
_MAX_COMPARED_WORDS = 40
# Programs that only show something, so that running one fixes nothing.
_VIEWERS = frozenset(
    """[ ag awk cat cd column cut date df diff done du echo env false fd fi file find for grep head
    id jq less ls lsof nl printenv printf ps pwd readlink rg sed sleep sort stat tail tee test tr
    tree true type uname uniq wc whereis which whoami command""".split()  # noqa: SIM905
)
_VIEWING_ARGUMENTS = frozenset(
    """--help -h --version -V blame diff doc grep help info list log ls ls-files ps rev-parse show
    status version view why""".split()  # noqa: SIM905
)
_SUBCOMMAND = re.compile(r"[a-z][a-z:_-]*")


class Step(NamedTuple):
    """One program run by a command line."""

    words: tuple[str, ...]  # with the variables and wrappers before the program
    argv: tuple[str, ...]
    writes: bool  # it redirects its output to a file

    @property
    def name(self) -> tuple[str, ...]:
        """Return the program and up to two subcommands, such as `gh pr diff`."""
        name = [self.argv[0]]
        for word in self.argv[1:3]:
            if not _SUBCOMMAND.fullmatch(word):
                break
            name.append(word)
        return tuple(name)

    @property
    def only_shows(self) -> bool:
        """Return whether the step changes nothing."""
        if self.argv[0] in _VIEWERS:
            edits_in_place = self.argv[0] == "sed" and any(w.startswith("-i") for w in self.argv)
            return not (self.writes or edits_in_place or "-delete" in self.argv)
        return not _VIEWING_ARGUMENTS.isdisjoint(self.argv[1:4])


def list_steps(command: str) -> list[Step]:
    """Return the steps of a command line, without the `cd`, `echo` and `| tail` around them.

    A line that has nothing else keeps those.
    """
    steps = [
        Step(tuple(each.words), tuple(each.argv), any(w != "/dev/null" for w in each.writes))
        for each in shell.parse_commands(command[:_MAX_COMMAND_LENGTH])
        if each.argv[0]
    ]
    main = [step for step in steps if not (step.argv[0] in _VIEWERS and step.only_shows)]
    return main or [step for step in steps if step.argv[0] != "cd"]


def measure_likeness(first: Step, second: Step) -> float:
    """Return from 0 to 1 how much of their programs and arguments two steps share."""
    one, other = (split_words(" ".join(s.argv))[:_MAX_COMPARED_WORDS] for s in (first, second))
    return SequenceMatcher(None, one, other, autojunk=False).ratio()
