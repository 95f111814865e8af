"""Finds how an error that a command has just printed was fixed in an earlier session."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import tantivy

from recalletta import times
from recalletta.history import (
    command_steps,
    error_lines,
    key_sentences,
    repair_attempts,
    repairs,
    standing_causes,
    tool_results,
)
from recalletta.history.command_steps import Step
from recalletta.history.error_lines import Error
from recalletta.history.key_sentences import find_terms
from recalletta.history.recalled import format_names
from recalletta.history.repair_attempts import Run
from recalletta.history.repairs import Repair
from recalletta.history.tool_hint import ToolHint
from recalletta.model import Message, Session, stable_id
from recalletta.search import queries, tokenizer
from recalletta.search.index import Index, translate_tantivy_errors
from recalletta.store import failures, search_queries, sessions
from recalletta.store.database import Store
from recalletta.store.message_positions import Positioned
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_MAX_BLOCKS = 40  # the latest that have an error's words
_MAX_FAILURES = 12  # the latest with one of the errors
_MAX_FAILURES_PER_SESSION = 4  # so that one session that failed again and again hides no other
_MAX_REPAIR_DISTANCE = 60  # messages, from a failure to the run that passes
_MIN_LIKENESS = 0.6  # of two steps that count as the same command
_MIN_TELLING_WORDS = 3  # a shorter error means the same only from the same command
_ARGUMENT = re.compile(r"[\w./=:@-]*\w")


class _PastFailure(NamedTuple):
    """An error in an earlier session, and the work that followed it."""

    error: Error
    run: Run
    session: Session
    position: int  # of its result
    work: list[Message]  # the messages around it
    repair: Repair | None


def find(store: Store, index: Index, scope: Scope, command: str, output: str) -> ToolHint | None:
    """Return the latest fix of an error in a failed command's output, else its known cause, or None.

    The hint quotes only stored text, since `command` and `output` are not redacted.
    """
    errors = {error.words: error for error in error_lines.list_errors(output)}
    steps = command_steps.list_steps(command)
    explained = None
    for past in _iter_failures(store, index, scope, errors):
        error = errors[past.error.words]
        if past.repair and _applies(past.repair, steps, error):
            return None if _is_evident(past.repair, output) else _build_fix_hint(past, past.repair)
        if not explained and standing_causes.is_unchanged(past.error, past.run, error, steps):
            explained = _build_cause_hint(past)
    return explained


def _is_evident(repair: Repair, output: str) -> bool:
    """Return whether an output already tells the agent all that a repair would.

    It does if it names the commands to run, or the argument to drop and any that takes its place.
    """
    if repair.edits or repair.remark:
        return False
    if not repair.variant:
        steps = (step for run in repair.commands for step in run.steps if not step.only_shows)
        return all(len(step.argv) > 1 and " ".join(step.argv) in output for step in steps)
    old, new = repair.variant
    dropped, added = set(old.terms) - set(new.terms), set(new.words) - set(old.words)
    is_named = dropped <= set(error_lines.split_words(output))
    return old != new and is_named and added <= set(_ARGUMENT.findall(output))


def _iter_failures(
    store: Store, index: Index, scope: Scope, errors: dict[tuple[str, ...], Error]
) -> Iterator[_PastFailure]:
    """Yield the latest failures with one of these errors, which are keyed by words."""
    examined: Counter[int] = Counter()  # by session
    for key, session, (position, result) in _iter_results(store, index, scope, [*errors.values()]):
        if examined[key] == _MAX_FAILURES_PER_SESSION:
            continue
        if not error_lines.may_contain(result.text, errors.values()):
            continue
        if shared := [e for e in error_lines.list_errors(result.text) if e.words in errors]:
            first, last = position - tool_results.MAX_DISTANCE, position + _MAX_REPAIR_DISTANCE
            work = [message for _, message in failures.list_work(store, key, first, last)]
            actions = list(repair_attempts.iter_actions(work, result))
            for error in shared:
                if actions and isinstance(run := actions[0], Run) and run.has_own_error(error):
                    repair = repairs.find_repair(work, run, actions[1:], error)
                    yield _PastFailure(error, run, session, position, work, repair)
        examined[key] += 1
        if examined.total() == _MAX_FAILURES:
            return


def _iter_results(
    store: Store, index: Index, scope: Scope, errors: list[Error]
) -> Iterator[tuple[int, Session, Positioned]]:
    """Yield (session's row key, session, result) for the results in scope that lie near all
    the words of one of these errors, the latest first.
    """
    if not errors or not (searcher := index.searcher()):
        return
    options = []
    for error in errors:
        terms = tokenizer.WORDS.analyze(tokenizer.prepare_text(" ".join(error.words)))
        if terms:
            options.append(queries.with_filters(*(queries.term_query("tools", t) for t in terms)))
    hidden = queries.in_sessions(failures.list_session_keys(store, scope.hidden_sessions))
    wanted = queries.with_filters(queries.any_of(options), unless=[hidden])
    query = queries.limit_to_scope(store, scope, wanted)
    with translate_tantivy_errors():
        hits = searcher.search(
            query, _MAX_BLOCKS, count=False, order_by_field="at", order=tantivy.Order.Desc
        ).hits
        addresses = [address for _, address in hits]
        keys, firsts, ats = (
            [int(value or 0) for value in searcher.fast_field_values(name, addresses)]
            for name in ("session", "first", "at")
        )
    ids = search_queries.get_session_ids(store, set(keys))
    latest_first = sorted(zip(ats, firsts, keys, strict=True), reverse=True)
    for _, first, key in latest_first:
        results = failures.list_in_block(store, key, first)
        session = sessions.get(store, ids.get(key, "")) if results else None
        if session and all(
            map(scope.is_visible, (session, sessions.top_level_session(store, session)))
        ):
            yield from ((key, session, result) for result in results)


def _applies(repair: Repair, steps: list[Step], error: Error) -> bool:
    """Return whether a past repair also answers this error of a command with these steps."""
    past = repair.error
    if repair.variant:
        is_done = repair.failed.steps != repair.passed.steps and {*repair.passed.steps} <= {*steps}
        return not is_done and any(_can_change(step, *repair.variant, past) for step in steps)
    # A fix that names one file or module does nothing for another.
    done = [repair.added, *(run.command for run in repair.commands)]
    done += (path for call in repair.edits for path in call.files)
    others = (past.subjects | past.names) - error.subjects - error.names
    if any(name in text for name in others for text in done):
        return False
    pairs = [(step, old) for step in steps for old in repair.failed.steps]
    is_same_command = any(step.name == old.name or _is_like(step, old) for step, old in pairs)
    if repair.edits:
        is_named = any(os.path.basename(p) in past.text for e in repair.edits for p in e.files)
        added = find_terms(" ".join(error_lines.split_words(repair.added)))
        is_answered = is_named or bool(added & find_terms(" ".join(past.words)))
        return past.names == error.names and (is_same_command or is_answered)
    is_vague = past.kind == "log" or (past.kind == "tool" and len(past.words) < _MIN_TELLING_WORDS)
    # A command that did not fail may only have shown the error, as in a log.
    return is_same_command or (repair.failed.result.failed and not is_vague)


def _can_change(step: Step, old: Step, new: Step, error: Error) -> bool:
    """Return whether the change from an old step to a new one can be made to this step too."""
    if step.argv[0] != old.argv[0]:
        return False
    has_new_arguments = old.argv[0] == new.argv[0] and old.argv != new.argv
    if has_new_arguments and step.name[: len(old.name)] != old.name[: len(step.name)]:
        return False
    if old.name != new.name:
        return True
    dropped, added = set(old.terms) - set(new.terms), set(new.terms) - set(old.terms)
    if not dropped <= set(error.words) and not _is_like(step, old):
        return False
    return dropped <= set(step.terms) and not (added and added <= set(step.terms))


def _is_like(step: Step, other: Step) -> bool:
    """Return whether two steps share most of their words."""
    return command_steps.measure_likeness(step, other) >= _MIN_LIKENESS


def _build_fix_hint(past: _PastFailure, repair: Repair) -> ToolHint:
    """Return the hint that says what fixed an error and, if known, why."""
    lines = [_describe_fix(repair, past.session)]
    if cause := repairs.find_explanation(past.work, repair):
        lines.append(_quote_cause(cause))
    return _build_hint(past, repair.variant and repair.variant[0], lines)


def _build_cause_hint(past: _PastFailure) -> ToolHint | None:
    """Return the hint that quotes what the agent gave as an error's cause, or None if it gave none."""
    cause = standing_causes.find_cause(past.work, past.run, past.error)
    return _build_hint(past, None, [_quote_cause(cause)]) if cause else None


def _build_hint(past: _PastFailure, step: Step | None, lines: list[str]) -> ToolHint:
    """Return a hint that says who met an error and when, and goes on with these lines."""
    session = past.session
    who = one_line(session.agent, 30)
    if session.owner:
        who = f"teammate {one_line(session.owner, 60)}'s {who}"
    command = _quote_command(past.run.command, step, 140)
    day = times.format_day(past.run.result.at)
    met = f"On {day}, {who} ran {command} and got: {one_line(past.error.text.strip(' ━'), 180)}"
    key = f"fix{stable_id(*past.error.words)[:16]}"
    return ToolHint(key, session, past.position, [met, *lines])


def _quote_cause(sentence: str) -> str:
    """Return an agent's explanation as a quote."""
    return f'The agent said then: "{key_sentences.shorten(sentence)}"'


def _describe_fix(repair: Repair, session: Session) -> str:
    """Return the sentence that says what was done in a session before the command passed."""
    if repair.remark:
        who = "the teammate" if session.owner else "the user"
        return f'The same command passed after {who} said: "{one_line(repair.remark.text, 200)}"'
    files = format_names(list(dict.fromkeys(p for call in repair.edits for p in call.files)), 2)
    added = f"`{one_line(repair.added, 180)}`"
    if repair.variant:
        old, new = repair.variant
        command = _quote_command(repair.passed.command, None if old == new else new, 240)
        return f"This worked instead: {command}"
    actions = [f"running {_quote_command(run.command, None, 160)}" for run in repair.commands]
    if files:
        actions.append(f"editing {files}" + (f" (adding {added})" if repair.added else ""))
    is_same = {*repair.failed.steps} <= {*repair.passed.steps}
    return f"{'The same' if is_same else 'A similar'} command passed after {' and '.join(actions)}."


def _quote_command(command: str, step: Step | None, limit: int) -> str:
    """Return a command line in backticks, starting at the step that matters if the line is too long."""
    if step and len(command) > limit:
        command = command_steps.cut_to_step(command, step)
    return f"`{one_line(command, limit)}`"
