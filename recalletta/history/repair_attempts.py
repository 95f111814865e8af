"""Reads what an agent ran and edited after a failure, and tells whether each command passed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from recalletta.history import command_steps, error_lines, tool_results
from recalletta.history.command_steps import Step
from recalletta.history.error_lines import Error
from recalletta.history.shell_calls import is_still_running, read_shell_call
from recalletta.model import Message

_FILTER = re.compile(r"\|\s*(?:grep|rg|wc)\b")


class Run(NamedTuple):
    """A shell command with its result."""

    command: str
    folder: str
    steps: list[Step]
    result: Message

    @property
    def may_hide_failure(self) -> bool:
        """Return whether the status may be that of a `| tail` or an `|| true`, and not the run's."""
        has_more = "|" in self.command or ";" in self.command
        return has_more and not all(step.only_shows for step in self.steps)

    @property
    def is_inconclusive(self) -> bool:
        """Return whether the output proves nothing, because it was filtered or is not all there."""
        return bool(_FILTER.search(self.command)) or is_still_running(self.result)

    @property
    def has_passed(self) -> bool:
        """Return whether the run succeeded, by its status and, if that may mislead, its output."""
        if self.result.failed or not self.may_hide_failure:
            return not self.result.failed
        text = self.result.text
        return not (error_lines.find_headline(text) or error_lines.has_failed_test(text))

    def has_own_error(self, error: Error) -> bool:
        """Return whether an error comes from the run's steps, and is no mere line of its output."""
        first = error.words[0]
        if command_steps.is_viewer(first) and error.text.startswith(f"{first}:"):
            return self.result.failed and any(step.argv[0] == first for step in self.steps)
        is_unmistakable = bool(error.rule or error_lines.find_headline(error.text))
        return self.result.failed or (is_unmistakable and self.may_hide_failure)

    def shows(self, error: Error) -> bool:
        """Return whether the output has this error."""
        text = self.result.text
        others = error_lines.list_errors(text) if error_lines.may_contain(text, [error]) else []
        return any(other.words == error.words for other in others)


def iter_actions(work: list[Message], failure: Message) -> Iterator[Run | Message]:
    """Yield the run whose result is `failure`, then in order the later runs and the calls that
    edited files. Yield nothing if no shell command gave that result.

    An empty result is not stored, so a call without one succeeded if the agent went on after it.
    """
    results = {call.id: result for call, result in tool_results.pair_with_calls(work)}
    went_on = max((m.ordinal for m in work if m.type == "reply" or m.id in results), default=0)
    has_begun = False
    for call in (message for message in work if message.type == "call"):
        result = results.get(call.id)
        if not result and call.ordinal < went_on:
            result = replace(call, type="output", text="")
        if not result or result.stopped:
            continue
        if result.id == failure.id:
            if not (run := _read_run(call, result)):
                return
            has_begun = True
            yield run
        elif not has_begun or call.ordinal < failure.ordinal:
            continue
        elif call.edits:
            if not result.failed:
                yield call
        elif run := _read_run(call, result):
            yield run


def _read_run(call: Message, result: Message) -> Run | None:
    """Return a call and its result as a run, or None if the call ran no shell command."""
    shell_call = read_shell_call(call)
    steps = command_steps.list_steps(shell_call.command) if shell_call else []
    return Run(*shell_call, steps, result) if shell_call and steps else None
