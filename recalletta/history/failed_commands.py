"""Describes a session's commands that failed, and the edits after which they passed."""

from dataclasses import dataclass, field

from recalletta.history import error_lines, key_sentences, tool_results
from recalletta.history.recalled import format_names
from recalletta.store import digest_sources
from recalletta.store.database import Store
from recalletta.text import one_line

_MAX_FAILURES = 12  # the latest
_MAX_LATER_COMMANDS = 2  # after more that passed, the agent has got round a failure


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
        if (
            output.failed
            and command != call.tool
            and (error := error_lines.find_headline(output.text))
        ):
            failing[command] = _Failure(output.ordinal, error)
        if output.failed:
            continue
        for failure in failing.values():
            failure.later_commands += 1
        if earlier and earlier.edited and error_lines.is_real_failure(earlier.error):
            names = format_names(list(dict.fromkeys(earlier.edited)), 2)
            line = f"`{one_line(command, 50)}` failed ({one_line(earlier.error, 90)}) until edits to {names}"
            fixes.append((output.ordinal, key_sentences.shorten(line)))
    failures = [
        (failure.ordinal, key_sentences.shorten(f"`{one_line(command, 80)}`: {failure.error}"))
        for command, failure in failing.items()
        if failure.later_commands <= _MAX_LATER_COMMANDS
    ]
    return failures, fixes
