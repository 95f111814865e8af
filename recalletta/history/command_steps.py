"""Splits a command line into the steps that matter to a failure, so that two lines can be compared."""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from recalletta import shell
from recalletta.history.error_lines import split_words

_MAX_COMMAND_LENGTH = 4000
_MAX_TERMS = 40
_IN_PLACE = re.compile(r"-[a-z]?i|--in-place")
# Programs that only show something, so that running one fixes nothing.
_VIEWERS = frozenset(
    """[ ag awk cat cd column cut date df diff done du echo env false fd fi file find for grep head
    id jq less ls lsof nl printenv printf ps pwd readlink rg sed sleep sort stat tail tee test tr
    tree true type uname uniq wc whereis which whoami command""".split()  # noqa: SIM905
)
_FILE_CHANGERS = frozenset(("chmod", "chown", "cp", "ln", "mkdir", "mv", "rm", "touch"))
_VIEWING_ARGUMENT = re.compile(
    r"-h|-V|--version|--list|--get|get-url|(?:--)?show(?:-[a-z]+)?"
    r"|(?:blame|describe|diff|doc|grep|help|info|inspect|list|logs?|ls|ps|rev"
    r"|status|version|view|why)(?:-[a-z]+)?"
)
_CHECK = re.compile(r"(?:py|vi|unit)?test|(?:es|golangci-)?lint|(?:type)?check|vet|mypy|jest|tsc")
_MENDING_ARGUMENT = re.compile(r"--(?:write|fix)\b|install$|add$")
_BOOKKEEPING = frozenset(("add", "branch", "commit", "fetch", "push", "stash"))  # of git
_SUBCOMMAND = re.compile(r"[a-z][a-z:_-]*")


class Step(NamedTuple):
    """One program run by a command line."""

    words: tuple[str, ...]  # with the variables and wrappers before the program
    argv: tuple[str, ...]
    writes: bool  # it redirects its output to a file, or runs a here-document

    @property
    def name(self) -> tuple[str, ...]:
        """Return the program and up to two subcommands, such as `gh pr diff`."""
        return (self.argv[0], *takewhile(_SUBCOMMAND.fullmatch, self.argv[1:3]))

    @property
    def terms(self) -> list[str]:
        """Return the step's first runs of letters and digits, in lower case."""
        return split_words(" ".join(self.words))[:_MAX_TERMS]

    @property
    def operands(self) -> tuple[str, ...]:
        """Return the program and its arguments, without flags."""
        return tuple(word for word in self.argv if not word.startswith("-"))

    @property
    def is_edit(self) -> bool:
        """Return whether the step writes text to a file, as an editing tool would."""
        if self.argv[0] in ("sed", "perl") and any(_IN_PLACE.match(word) for word in self.argv):
            return True
        return self.writes and (self.argv[0] in _VIEWERS or self.argv[1:] in ((), ("-",)))

    @property
    def only_shows(self) -> bool:
        """Return whether the step only prints something."""
        if self.argv[0] in _VIEWERS:
            return not (self.is_edit or "-delete" in self.argv)
        if self.argv[0] in _FILE_CHANGERS or not {"install", "add"}.isdisjoint(self.argv[1:2]):
            return False  # whatever the files or packages are called
        is_listing = self.operands == ("git", "remote") or "--help" in self.argv
        return is_listing or any(map(_VIEWING_ARGUMENT.fullmatch, self.argv[1:4]))

    @property
    def is_check(self) -> bool:
        """Return whether the step runs tests, a linter or a type checker."""
        return any(_CHECK.fullmatch(word.partition(":")[0]) for word in self.argv[:3])

    def could_fix(self, failed: list["Step"]) -> bool:
        """Return whether the step changes something that the failed steps may depend on.

        Tests and linters do not, and git's bookkeeping matters only to git.
        """
        if self.only_shows or self in failed:
            return False
        if self.argv[0] in _FILE_CHANGERS or self.is_edit:
            return True
        if self.argv[0] == "git" and not _BOOKKEEPING.isdisjoint(self.argv[1:2]):
            return any(step.argv[0] == "git" for step in failed)
        return not self.is_check or any(map(_MENDING_ARGUMENT.match, self.argv))


def list_steps(command: str) -> list[Step]:
    """Return the steps of a command line, without the `cd`, `echo` and `| tail` around them.

    A line that has nothing else keeps those.
    """
    steps = []
    for each in shell.parse_commands(command[:_MAX_COMMAND_LENGTH]):
        if each.argv[0]:
            writes = any(not path.startswith("/dev/") for path in each.writes)
            writes |= bool(each.stdin) and each.argv[0] not in _VIEWERS
            steps.append(Step(tuple(each.words), tuple(each.argv), writes))
    main = [step for step in steps if not (step.argv[0] in _VIEWERS and step.only_shows)]
    return main or [step for step in steps if step.argv[0] != "cd"]


def is_viewer(program: str) -> bool:
    """Return whether a program only prints something, unless its output is redirected."""
    return program in _VIEWERS


def cut_to_step(command: str, step: Step) -> str:
    """Return a command line from where one of its steps starts, with its quoting as it was."""
    return command[max(0, command.find(" ".join(step.words[:2]))) :]


def measure_likeness(first: Step, second: Step) -> float:
    """Return from 0 to 1 how much of their programs and arguments two steps share."""
    return SequenceMatcher(None, first.terms, second.terms, autojunk=False).ratio()
