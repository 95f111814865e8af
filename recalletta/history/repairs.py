"""Works out from the messages after a failed command what made its error go away.

Only a later run of the command, or of a close variant, proves a fix. What merely came next is none.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from recalletta.history import command_steps, error_lines, tool_results
from recalletta.history.command_steps import Step
from recalletta.history.error_lines import Error
from recalletta.history.shell_calls import read_shell_call
from recalletta.model import Message

_MAX_COMMANDS = 2  # with more changes than these, nobody knows which one helped
_MAX_FILES = 2
_MAX_RUNS_TO_VARIANT = 4
_MIN_LIKENESS = 0.6


class Run(NamedTuple):
    """A shell command with its result."""

    command: str
    steps: list[Step]
    result: Message


@dataclass
class Repair:
    """What was done about an error, and the run that then passed."""

    failed: Run
    passed: Run
    commands: list[str] = field(default_factory=list)
    edits: list[Message] = field(default_factory=list)
    is_variant: bool = False  # the command that passed differs from the one that failed


def find_repair(work: list[Message], failure: Message, error: Error) -> Repair | None:
    """Return what fixed an error in the result `failure`, or None if that is not clear.

    `work` holds the messages from the failed call on.
    """
    failed = None
    runs: list[Run] = []
    edits: list[Message] = []
    for call, result in tool_results.pair_with_calls(work):
        run = _read_run(call, result)
        if result.id == failure.id:
            failed = run
        elif not failed or result.stopped:
            continue
        elif call.edits and not result.failed:
            edits.append(call)
        elif run:
            if _shows_error(run, error):
                continue
            if _has_passed(run) and _repeats(run, failed):
                return _explain_rerun(failed, run, runs, edits, error)
            if _has_passed(run) and not edits and _is_variant(run, failed, runs, error):
                return Repair(failed, run, _list_changes(runs, failed), is_variant=True)
            runs.append(run)
    return None


def _read_run(call: Message, result: Message) -> Run | None:
    """Return a call and its result as a run, or None if the call ran no shell command."""
    shell_call = read_shell_call(call)
    steps = command_steps.list_steps(shell_call.command) if shell_call else []
    return Run(shell_call.command, steps, result) if shell_call and steps else None


def _shows_error(run: Run, error: Error) -> bool:
    """Return whether a run's output has this error."""
    return any(other.words == error.words for other in error_lines.list_errors(run.result.text))


def _has_passed(run: Run) -> bool:
    """Return whether a run succeeded. A pipe hides a failure's status, so its output counts too."""
    if run.result.failed:
        return False
    text = run.result.text
    return "|" not in run.command or not (
        error_lines.find_headline(text) or error_lines.has_failed_test(text)
    )


def _repeats(run: Run, failed: Run) -> bool:
    """Return whether a run has every step of the failed one."""
    return {step.words for step in failed.steps} <= {step.words for step in run.steps}


def _is_variant(run: Run, failed: Run, between: list[Run], error: Error) -> bool:
    """Return whether a run does the failed one's job in another way."""
    if error.kind != "tool" or len(between) >= _MAX_RUNS_TO_VARIANT:
        return False
    return any(
        command_steps.measure_likeness(old, new) >= _MIN_LIKENESS
        for old in failed.steps
        for new in run.steps
        if old not in run.steps and new not in failed.steps
    )


def _list_changes(runs: list[Run], failed: Run) -> list[str]:
    """Return the commands of those runs that succeeded and may have changed something."""
    return [
        run.command
        for run in runs
        if not run.result.failed
        and any(not step.only_shows and step not in failed.steps for step in run.steps)
    ]


def _explain_rerun(
    failed: Run, passed: Run, between: list[Run], edits: list[Message], error: Error
) -> Repair | None:
    """Return the changes after which the same command passed, or None if they are none or many."""
    commands = _list_changes([*between, passed], failed)
    files = {path for edit in edits for path in edit.files}
    if not (commands or edits) or len(commands) > _MAX_COMMANDS or len(files) > _MAX_FILES:
        return None
    if edits and error.kind != "tool":
        return None
    return Repair(failed, passed, commands, edits)
