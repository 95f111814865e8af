"""Finds how an error that a command has just printed was fixed in an earlier session."""

from collections.abc import Iterator

import tantivy

from recalletta import times
from recalletta.history import error_lines, repairs, tool_results
from recalletta.history.error_lines import Error
from recalletta.history.recalled import format_names
from recalletta.history.repairs import Repair
from recalletta.history.tool_hint import ToolHint
from recalletta.model import Session, stable_id
from recalletta.search import queries, tokenizer
from recalletta.search.index import Index, translate_tantivy_errors
from recalletta.store import failures, search_queries, sessions
from recalletta.store.database import Store
from recalletta.store.message_positions import Positioned
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_MAX_BLOCKS = 40  # the latest that have an error's words
_MAX_FAILURES = 8  # the latest with one of the errors
_MAX_REPAIR_DISTANCE = 60  # messages, from a failure to the run that passes


def find(store: Store, index: Index, scope: Scope, command: str, output: str) -> ToolHint | None:
    """Return the latest fix of an error in a failed command's output, or None.

    The hint quotes only stored text, since `command` and `output` are not redacted.
    """
    errors = {error.words: error for error in error_lines.list_errors(output)}
    examined = 0
    for key, session, (position, failure) in _iter_failures(
        store, index, scope, [*errors.values()]
    ):
        shared = [e for e in error_lines.list_errors(failure.text) if e.words in errors]
        if not shared:
            continue
        first, last = position - tool_results.MAX_DISTANCE, position + _MAX_REPAIR_DISTANCE
        work = [message for _, message in failures.list_work(store, key, first, last)]
        for error in shared:
            if repair := repairs.find_repair(work, failure, error):
                lines = _describe(session, error, repair)
                return ToolHint(f"fix{stable_id(*error.words)[:16]}", session, position, lines)
        examined += 1
        if examined == _MAX_FAILURES:
            break
    return None


def _iter_failures(
    store: Store, index: Index, scope: Scope, errors: list[Error]
) -> Iterator[tuple[int, Session, Positioned]]:
    """Yield (session's row key, session, result) for the failed results in scope that lie near all
    the words of one of these errors, the latest first.
    """
    if not errors or not (searcher := index.searcher()):
        return
    options = []
    for error in errors:
        terms = tokenizer.WORDS.analyze(tokenizer.prepare_text(" ".join(error.words)))
        if terms:
            options.append(queries.with_filters(*(queries.term_query("tools", t) for t in terms)))
    query = queries.limit_to_scope(store, scope, queries.any_of(options))
    with translate_tantivy_errors():
        hits = searcher.search(
            query, _MAX_BLOCKS, count=False, order_by_field="at", order=tantivy.Order.Desc
        ).hits
        addresses = [address for _, address in hits]
        keys, firsts = (
            [int(value or 0) for value in searcher.fast_field_values(name, addresses)]
            for name in ("session", "first")
        )
    ids = search_queries.get_session_ids(store, set(keys))
    for key, first in zip(keys, firsts, strict=True):
        results = failures.list_in_block(store, key, first)
        session = sessions.get(store, ids.get(key, "")) if results else None
        if session and all(
            map(scope.is_visible, (session, sessions.top_level_session(store, session)))
        ):
            yield from ((key, session, result) for result in results)


def _describe(session: Session, error: Error, repair: Repair) -> list[str]:
    """Return the lines that say who met the error and when, and what fixed it."""
    who = one_line(session.agent, 30)
    if session.owner:
        who = f"teammate {one_line(session.owner, 60)}'s {who}"
    day = times.format_day(repair.failed.result.at)
    met = f"On {day}, {who} ran `{one_line(repair.failed.command, 140)}` and got: "
    actions = [f"running `{one_line(command, 160)}`" for command in repair.commands]
    if files := list(dict.fromkeys(path for edit in repair.edits for path in edit.files)):
        actions.append(f"editing {format_names(files, 2)}")
    if repair.is_variant:
        after = f", after {' and '.join(actions)}" if actions else ""
        fix = f"This worked instead{after}: `{one_line(repair.passed.command, 240)}`"
    else:
        fix = f"The same command passed after {' and '.join(actions)}."
    return [met + one_line(error.text, 160), fix]
