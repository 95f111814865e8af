"""Describes a session's commands that failed, and the edits after which they passed."""

import re
from dataclasses import dataclass, field

from recalletta.history import key_sentences, tool_results
from recalletta.history.recalled import format_names
from recalletta.model import Message
from recalletta.store import digest_sources
from recalletta.store.database import Store
from recalletta.text import one_line

_MAX_FAILURES = 12  # the latest
_MAX_LATER_COMMANDS = 2  # after more that passed, the agent has got round a failure
# Lines that name what broke, the most telling first.
_REAL_FAILURES = (
    re.compile(r"\w(?:Error|Exception): \S|^panic: \S|^E  +\S"),
    re.compile(r"^\W*FAIL(?:ED)?\b:? +\S"),
)
# A compiler's, a linter's or a shell's complaint. Mending one teaches nothing.
_SLIPS = (
    re.compile(r"^\S+\.\w+[:(]\d+[:,]\d+\)?: \S|^(?:error(?:\[\w+\])?|fatal): \S"),
    re.compile(r"^\S+: .*(?:denied|not found|no such)|^\d+ (?:errors?|failed)\b", re.IGNORECASE),
)


@dataclass
class _Failure:
    """A command's latest failure, and the files that were edited since it first failed."""

    ordinal: int
    error: str
    edited: list[str] = field(default_factory=list)
    later_commands: int = 0  # that passed


def describe(store: Store, session: str) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """Return two lists of (ordinal, sentence): the commands that were left failing, and those that
    passed after edits.

    A failure counts only if its output names an error. A refused or interrupted call is no failure.
    """
    failing: dict[str, _Failure] = {}  # by command
    fixes = []
    steps = digest_sources.list_calls_and_failures(store, session, _MAX_FAILURES)
    for call, output in tool_results.pair_with_calls(steps):
        if output.stopped:
            continue
        if call.files:
            if call.edits and not output.failed:
                for failure in failing.values():
                    failure.edited += call.files
            continue
        command = call.text.partition("\n")[0].removeprefix(f"{call.tool} ")
        earlier = failing.pop(command, None)
        if output.failed and command != call.tool and (error := _find_error_line(output)):
            failing[command] = _Failure(output.ordinal, error)
        if output.failed:
            continue
        for failure in failing.values():
            failure.later_commands += 1
        if earlier and earlier.edited and any(p.search(earlier.error) for p in _REAL_FAILURES):
            names = format_names(list(dict.fromkeys(earlier.edited)), 2)
            line = f"`{one_line(command, 50)}` failed ({one_line(earlier.error, 90)}) until edits to {names}"
            fixes.append((output.ordinal, key_sentences.shorten(line)))
    failures = [
        (failure.ordinal, key_sentences.shorten(f"`{one_line(command, 80)}`: {failure.error}"))
        for command, failure in failing.items()
        if failure.later_commands <= _MAX_LATER_COMMANDS
    ]
    return failures, fixes


def _find_error_line(output: Message) -> str:
    """Return the line near the end of a command's output that best names its error, or ""."""
    lines = [line.strip()[:300] for line in output.text[-4000:].split("\n")]
    return next(
        (line for pattern in (*_REAL_FAILURES, *_SLIPS) for line in lines if pattern.search(line)),
        "",
    )
